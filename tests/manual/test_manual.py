"""The manual's commands work, its reference is whole, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack
from itertools import chain, takewhile
from pathlib import Path

import pytest
import servers
from pages import Block, Reader, blocks, prose
from servers import ROOT

README = ROOT / "README.md"
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)

# tests/languages.rs and the doctests build the source code of these.
BUILT_ELSEWHERE = {"rust", "python", "typescript", "go", "c", "library", "testing"}
# A picture of the folders, and a program's Cargo.toml.
NOT_INSTRUCTIONS = {("architecture", ""), ("library", "toml")}


def furnish(folder):
    """Gives a folder the parts of a built checkout, and the files, that examples name."""
    shutil.copytree(ROOT / "examples", folder / "examples", ignore=lambda *_: [".toolcell"])
    copies = {path.parent.relative_to(ROOT): path for path in ROOT.glob("guest-tools/*/*.wasm")}
    for name, plugin in {"cart": "cart", "orders": "fetch"}.items():
        copies[Path(name)] = ROOT / "guest-tools" / plugin / "plugin.wasm"
    for name, plugin in copies.items():
        (folder / name).mkdir(parents=True)
        shutil.copy(plugin, folder / name)
    for name in "data", "notes":
        (folder / name).mkdir()


@each_page
def test_a_reader_can_follow(page, tmp_path):
    folder, private = tmp_path / "reader", tmp_path / "private"
    folder.mkdir()
    private.mkdir()
    (private / "toolcell").symlink_to(os.environ["TOOLCELL"])
    if page.stem not in ("README", "tutorial", "rust"):
        furnish(folder)
    text = page.read_text()
    first, second, registry, database, proxy = servers.free_ports(5)

    with ExitStack() as stack:
        model = stack.enter_context(servers.model(folder))
        env = {
            name: value
            for name, value in os.environ.items()
            if not re.match("OPENAI_|ANTHROPIC_|OTEL_|PG|TOOLCELL_(TOKEN|LOG)", name)
        } | {
            "PATH": f"{private}:{os.environ['PATH']}",
            "OPENAI_BASE_URL": f"http://{model}/v1",
            "ANTHROPIC_BASE_URL": f"http://{model}",
            "DOCKER_CONFIG": str(private),
            "CURL_HOME": str(private),
            "no_proxy": "127.0.0.1,agents.example.com," + os.environ.get("no_proxy", ""),
            **dict.fromkeys(["DEEPSEEK_API_KEY", "SHOP_KEY", "REGION"], "example"),
        }
        if "registry.example.com" in text:
            stack.enter_context(servers.registry(private, registry))
        if page.stem == "deployment":
            servers.certify(private)
            stack.enter_context(servers.postgres(private, database))
            shutil.copy(Path(__file__).with_name("nginx.conf"), folder)
            env["SSL_CERT_FILE"] = str(private / "tls.crt")
            (private / ".curlrc").write_text(
                f"connect-to agents.example.com:443:127.0.0.1:{proxy}\ncacert {private}/tls.crt\n"
            )
        for named, ours in {
            "127.0.0.1:8700": f"127.0.0.1:{first}",
            "10.0.0.1:8700": f"127.0.0.1:{first}",
            "10.0.0.2:8700": f"127.0.0.1:{second}",
            "localhost:8080": model,
            "registry.example.com": f"127.0.0.1:{registry}",
            "db.example.com": f"127.0.0.1:{database}",
            "listen 443": f"listen 127.0.0.1:{proxy}",
            "/etc/toolcell": str(private),
        }.items():
            text = text.replace(named, ours)

        reader = stack.enter_context(Reader(folder, private, env))
        for block in blocks(text):
            if (page.stem, block.language) in NOT_INSTRUCTIONS:
                continue
            try:
                reader.follow(block, page.stem in BUILT_ELSEWHERE)
            except AssertionError as error:
                raise pytest.fail.Exception(
                    f"{page.name}:{block.line}: {error}", pytrace=False
                ) from None


@pytest.mark.parametrize(
    "block",
    [
        Block(1, "sh", "false\ntrue"),
        Block(1, "sh", "false | cat"),
        Block(1, "sh", "true # exit status 3"),
        Block(1, "console", "$ echo one\ntwo\n"),
        Block(1, "console", "$ echo unshown\n"),
        Block(1, "console", "$ seq 2\n1…\n"),
        Block(1, "bash", "true"),
        Block(1, "sh", "true", "not run"),
        Block(1, "rust", "fn main() {}"),
    ],
)
def test_a_wrong_or_unknown_block_fails(block, tmp_path):
    with Reader(tmp_path, tmp_path, dict(os.environ)) as reader, pytest.raises(AssertionError):
        reader.follow(block)


def commands(*words):
    """The program, and each command that has none below it, with their options."""
    usage = subprocess.check_output([os.environ["TOOLCELL"], *words, "--help"], text=True)
    listed = re.search(r"^Commands:\n(.*?)\n\n", usage, re.M | re.S)
    for word in re.findall(r"^  (\S+)", listed[1], re.M) if listed else []:
        if word != "help":
            yield from commands(*words, word)
    if not listed or not words:
        found = re.findall(r"^ {2,6}(?:(-\w), )?(--[\w-]+)", usage, re.M)
        yield " ".join(words), {flag for pair in found for flag in pair if flag}


def test_the_reference_has_every_command_and_option_and_no_other():
    page = (ROOT / "docs/cli.md").read_text()

    def tables(heading):
        found = re.findall(rf"^\| {heading} \|.*?\n\n", page, re.M | re.S)
        return [re.findall(r"^\| `(.*?)` \|", table, re.M) for table in found]

    def flags(*texts):
        return set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", " ".join(texts)))

    common, conversation = (flags(*table) for table in tables("Option"))
    shown = {"": common | flags(page.partition("\n|")[0])}
    for row in chain(*tables("Command")):
        name = " ".join(takewhile(str.isalpha, takewhile(str.islower, row.split())))
        shown[name] = common | flags(row) | (conversation if "[OPTION]" in row else set())
    assert shown == dict(commands())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?://)([^)\s]+)\)", prose(page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_lists_every_page():
    table = README.read_text().partition("\n## Manual\n")[2]
    paths = [page.relative_to(ROOT) for page in PAGES if page != README]
    assert [path for path in paths if f"({path})" not in table] == []
