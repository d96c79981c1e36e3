"""One contender with a database and a model of its own. Every turn's answer is checked."""

import os
import re
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from contenders import ADD_APPLE, INSTRUCTIONS, MODEL, Contender
from model import REPLY, Model
from process import Exit, Failure, Process

MESSAGE = "Add an apple to my cart."
TURNS = 9
"""Turns 2 to 10 are timed, since the first pays for starting up."""
SETTLE_S = 0.01
"""How long after a reply the CPU clock is read, so that what follows the reply is counted."""


def count_in(text: str) -> int | None:
    """The number of apples in a tool's result, or in a reply that quotes one."""
    found = re.fullmatch(rf'(?:{re.escape(REPLY)} )?(?:{{"apple": ?)?(\d+)}}?', text.strip())
    return int(found[1]) if found else None


class Trial:
    def __init__(self, contender: Contender, scratch: Path) -> None:
        self.contender = contender
        self.folder = Path(tempfile.mkdtemp(dir=scratch))
        self.data = self.folder / "data"
        self.data.mkdir()
        self.turns = Counter[str]()
        self.model = Model()
        self.model.calls = [ADD_APPLE]
        # Nothing else is inherited, so no key, proxy or tracing endpoint reaches a contender.
        inherited = {"PATH", "LD_LIBRARY_PATH"} & os.environ.keys()
        self.env = {key: os.environ[key] for key in inherited} | {
            "HOME": str(scratch),
            "INSTRUCTIONS": INSTRUCTIONS,
            "MODEL": MODEL,
            "OPENAI_API_KEY": "unused",
            "OPENAI_BASE_URL": self.model.url,
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.model.server_close()

    def start(self, session: str, *settings: str, once: bool) -> Process:
        command = self.contender.using(*settings).command(self.folder, session, once=once)
        return Process(self.contender.name, command, self.env)

    def attempt(self, session: str, *settings: str) -> Exit:
        """A whole process that is given one message, whatever comes of it."""
        with self.start(session, *settings, once=True) as process:
            process.send(MESSAGE)
            return process.finish()

    def run(self, session: str, *settings: str) -> Exit:
        """A whole process that adds one apple."""
        ended = self.succeeded(self.attempt(session, *settings))
        self.check_reply(session, ended.output)
        return ended

    @contextmanager
    def chat(self, session: str, *settings: str) -> Iterator["Chat"]:
        with self.start(session, *settings, once=False) as process:
            yield Chat(self, session, process)
            self.succeeded(process.finish())

    def succeeded(self, ended: Exit) -> Exit:
        if ended.status != 0:
            raise Failure(f"{self.contender.name} exited with {ended.status}:\n{ended.errors}")
        return ended

    def check_reply(self, session: str, reply: str) -> None:
        self.turns[session] += 1
        if count_in(reply) != (turn := self.turns[session]):
            raise Failure(f"{self.contender.name} should have {turn} apples, but said {reply!r}")

    def check_sent_history(self, session: str) -> None:
        """The latest request held every message, call and result of the session, in order."""
        turns = self.turns[session]
        sent = [each for each in self.model.sent if each["role"] not in ("system", "developer")]
        roles = (["user", "assistant", "tool", "assistant"] * turns)[:-1]
        counts = [count_in(each["content"]) for each in sent if each["role"] == "tool"]
        if [each["role"] for each in sent] != roles or counts != list(range(1, turns + 1)):
            raise Failure(
                f"{self.contender.name} did not send its whole history, in order: "
                f"the model got {len(sent)} messages, and there are {len(roles)}"
            )

    def check_stored(self, session: str) -> None:
        """A new process continues the count, and sends the model all that came before."""
        self.run(session)
        self.check_sent_history(session)


@dataclass(frozen=True)
class Chat:
    trial: Trial
    session: str
    process: Process

    def advance(self, turns: int) -> list[float]:
        """Takes turns back to back, and gives the time of each reply."""
        times = []
        for _ in range(turns):
            self.process.send(MESSAGE)
            self.trial.check_reply(self.session, self.process.receive())
            times.append(time.perf_counter())
        return times

    def timed(self, turns: int) -> tuple[float, list[float]]:
        """Like `advance`, but first gives the CPU in ms that the process used until it settled."""
        before = self.process.cpu_ms()
        times = self.advance(turns)
        time.sleep(SETTLE_S)
        return self.process.cpu_ms() - before, times
