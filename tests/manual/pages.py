"""Reads a page's fenced blocks, and does what they say, in order and in one shell.

Block      What is done
sh         Each line is run. It must succeed, unless it ends in `# exit status N`.
console    The same for each `$ ` line, which must also print the lines below it. There, `…`
           stands for any text, or alone for any lines. A run's or call's id stands for the one
           that is printed in its place, in later commands too. A command that ends in `&` is
           waited for until it has printed its lines.
toml       It is an agent file or part of one, and `toolcell check` must accept it.
json       It must parse.
python     It is run, unless the page is one whose code the host's tests build.
Any other fails the check.

A comment on the line above a block changes that:

<!-- file: PATH -->, <!-- append: PATH -->    Writes the block to a file.
<!-- edit: PATH -->                           Applies the block, a diff, to a file.
<!-- part of: plugin -->, or `test`           The TOML belongs in that table.
<!-- not run: WHY -->                         Leaves the block out.

<!-- run: COMMAND --> runs a command that the reader does not see.
"""

import json
import os
import re
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

PATIENCE = 600  # A cold build of a plugin is one command.
UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
ID = rf"{UUID}|\w{{9}}"
# On a page, a call's id is told from a word by its digit and its capital.
SHOWN_ID = rf"{UUID}|\b(?=\w*\d)(?=\w*[A-Z])[a-zA-Z0-9]{{9}}\b"
FENCE = r"^ *```(?P<language>\w*)[^\n]*\n(?P<text>.*?)^ *```$"
STEP = re.compile(
    rf"^<!-- run: (?P<hidden>.*?) -->$|(?:^<!-- (?P<mark>[^\n]*) -->\n)?{FENCE}", re.M | re.S
)

# What goes around a piece of TOML, and the command that checks the whole.
WHOLES = {
    "agent": ('name = "manual"\n{}', "toolcell -a whole.toml check"),
    "plugin": (
        'name = "manual"\n[plugins.fetch]\npath = "guest-tools/fetch/plugin.wasm"\n{}',
        "toolcell -a whole.toml check",
    ),
    "test": (
        'plugin = "guest-tools/fetch/plugin.wasm"\n[[test]]\nname = "stubbed"\n{}[[test.call]]\n'
        'tool = "fetch"\nargs.url = "https://api.example.com/price"\n'
        'requests = ["GET https://api.example.com/price"]\n',
        "cp whole.toml whole.test.toml && toolcell test --no-build whole.test.toml",
    ),
}


@dataclass
class Block:
    line: int
    language: str
    text: str
    mark: str = ""


def blocks(page: str) -> Iterator[Block]:
    for found in STEP.finditer(page):
        line = page.count("\n", 0, found.start()) + 1
        if found["hidden"]:
            yield Block(line, "sh", found["hidden"])
        else:
            yield Block(line, found["language"], found["text"], found["mark"] or "")


def prose(page: str) -> str:
    return re.sub(FENCE, "", page, flags=re.M | re.S)


def wait_until(is_ready: Callable[[], object], seconds: float = 60) -> bool:
    deadline = time.monotonic() + seconds
    while not is_ready():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


class Reader:
    """Somebody at a shell. Use it in `with`, which ends all that they started."""

    def __init__(self, folder: Path, logs: Path, env: dict[str, str]) -> None:
        self.logs = logs
        self.count = 0
        self.ids: dict[str, str] = {}
        self.shell = subprocess.Popen(
            ["bash", "-u", "-o", "pipefail"],
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.shell.pid, signal.SIGKILL)
        self.shell.communicate()

    def follow(self, block: Block, built_elsewhere: bool = False) -> None:
        """With `built_elsewhere`, the block's source code is the business of the host's tests."""
        mark, _, argument = block.mark.partition(": ")
        match mark, block.language:
            case "not run", _ if argument:
                pass
            case "file", _:
                self.path(argument).write_text(block.text)
            case "append", _:
                path = self.path(argument)
                path.write_text(f"{path.read_text()}\n{block.text}")
            case "edit", "diff":
                edit(self.path(argument), block.text)
            case "", "sh":
                for command in re.split(r"(?<!\\)\n", block.text.strip()):
                    self.run(command)
            case "", "console":
                assert block.text.startswith("$ "), "a console block starts with a command"
                for entry in re.split(r"^\$ ", block.text, flags=re.M)[1:]:
                    self.run(*re.split(r"(?<!\\)\n", entry, maxsplit=1))
            case "" | "part of", "toml":
                whole, check = WHOLES[argument or "agent"]
                is_whole = block.text.startswith("name = ")
                self.path("whole.toml").write_text(
                    block.text if is_whole else whole.format(block.text)
                )
                self.run(check)
            case "", "json":
                json.loads(block.text)
            case "", "rust" | "python" | "typescript" | "go" | "c" if built_elsewhere:
                pass
            case "", "python":
                self.path("example.py").write_text(block.text)
                self.run("python3 example.py")
            case _:
                raise AssertionError(f"no way to check this block: {block}")

    def path(self, name: str) -> Path:
        return Path(self.send("pwd")[1].read_text().strip()) / name

    def send(self, command: str) -> tuple[int, Path]:
        """Gives a command's exit status, and the file that it prints to."""
        assert self.shell.stdin
        assert self.shell.stdout
        self.count += 1
        log = self.logs / f"{self.count}.log"
        self.shell.stdin.write(f"{{ {command}\n}} </dev/null >'{log}' 2>&1; echo $?\n")
        self.shell.stdin.flush()
        assert select.select([self.shell.stdout], [], [], PATIENCE)[0], f"{command} did not end"
        status = self.shell.stdout.readline()
        assert status, f"the shell ended at {command}"
        return int(status), log

    def run(self, command: str, shown: str | None = None) -> None:
        command = self.with_real_ids(command)
        status, log = self.send(command)
        if shown is not None and re.search(r"&\s*(#.*)?$", command):
            wait_until(lambda: self.matches(shown, log.read_text()))
        printed = log.read_text()
        report = f"$ {command}\n{printed}\n(exit status {status})"
        wanted = re.search(r"# exit status (\d+)", command)
        if status != (int(wanted[1]) if wanted else 0):
            raise AssertionError(report)
        if shown is not None and not self.matches(shown, printed):
            raise AssertionError(f"{report}\nbut the page shows:\n{shown}")

    def with_real_ids(self, text: str) -> str:
        return re.sub(SHOWN_ID, lambda found: self.ids.get(found[0], found[0]), text)

    def matches(self, shown: str, printed: str) -> bool:
        new: list[str] = []

        def piece(text: str) -> str:
            if not re.fullmatch(SHOWN_ID, text):
                return ".*" if text == "…" else re.escape(text)
            if text in self.ids:
                return self.ids[text]
            if text in new:
                return f"(?P=id{new.index(text)})"
            new.append(text)
            return f"(?P<id{len(new) - 1}>{ID})"

        pattern = "".join(
            r"(?:.*\n)*"
            if line == "…"
            else "".join(map(piece, re.split(f"(…|{SHOWN_ID})", line))) + "\n"
            for line in shown.rstrip().splitlines()
        )
        lines = "".join(f"{line.rstrip()}\n" for line in printed.rstrip().splitlines())
        if found := re.fullmatch(pattern, lines):
            self.ids.update(zip(new, found.groups(), strict=True))
        return bool(found)


def edit(path: Path, diff: str) -> None:
    old, new = (
        "".join(f"{line[1:]}\n" for line in diff.splitlines() if not line.startswith(other))
        for other in "+-"
    )
    text = path.read_text()
    assert text.count(old) == 1, f"{path} does not hold this once:\n{old}"
    path.write_text(text.replace(old, new))
