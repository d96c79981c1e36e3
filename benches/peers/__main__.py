"""Measures Toolcell beside LangGraph, Agno and LlamaIndex, and prints Markdown. It needs Linux.

A turn is one message, one call that reads and writes a cart, and one reply, stored durably. Each
contender is a process, measured from outside. The peers and Toolcell's Python package run in the
Python that runs this, and the databases go under TMPDIR, which should be on a disk.
"""

import argparse
import platform
import sys
import tempfile
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError
from pathlib import Path

import chart
from contenders import PEERS, Contender, Toolcell, ToolcellInPython
from plan import Plan
from process import Failure
from report import OURS, OURS_IN_PYTHON, Section, table, verdicts
from rows import behaviour, cache, compaction, growth, imports, size, startup, turns

ROOT = Path(__file__).resolve().parents[2]
NAMES = [OURS.lower(), "python", *(peer.name.lower() for peer in PEERS)]
ROWS: dict[str, Callable[[Plan], Section | None]] = {
    "turns": turns.measure,
    "startup": startup.measure,
    "imports": imports.measure,
    "growth": growth.measure,
    "cache": cache.measure,
    "compaction": compaction.measure,
    "size": size.measure,
    "behaviour": behaviour.measure,
}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python3 benches/peers", description=__doc__)
    add = parser.add_argument
    add("--toolcell", type=Path, default=ROOT / "target/dist/toolcell", help="its binary")
    add("--cart", type=Path, default=ROOT / "guest-tools/cart/plugin.wasm")
    add("--probe", type=Path, default=ROOT / "tests/guests/probe/plugin.wasm")
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="all by default")
    add("--only", nargs="+", choices=NAMES, default=NAMES, help="the contenders; all by default")
    add("--rounds", type=int, default=5, help="how often to repeat what is timed (%(default)s)")
    add("--chart", type=Path, help="where to write an SVG")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")
    return args


def chosen(args: argparse.Namespace) -> list[Contender]:
    binary, cart, probe = (path.resolve() for path in (args.toolcell, args.cart, args.probe))
    everyone = [
        Toolcell(name=OURS, binary=binary, cart=cart, probe=probe),
        ToolcellInPython(name=OURS_IN_PYTHON, binary=binary, cart=cart, probe=probe),
        *PEERS,
    ]
    return [each for name, each in zip(NAMES, everyone, strict=True) if name in args.only]


def show(title: str, text: str) -> None:
    print(f"### {title}\n\n{text}\n", flush=True)


def main() -> None:
    args = arguments()
    contenders = chosen(args)
    versions = [[each.name, each.version()] for each in contenders]
    show("Versions", table(["", "Version"], [*versions, ["Python", platform.python_version()]]))

    sections = []
    with tempfile.TemporaryDirectory(prefix="toolcell-peers-") as scratch:
        plan = Plan(contenders, args.rounds, Path(scratch))
        for row in args.rows:
            if section := ROWS[row](plan):
                show(section.title, section.table)
                sections.append(section)

    if targets := [target for section in sections for target in section.targets]:
        show("Targets", verdicts(targets))
    if args.chart:
        if not (panels := [panel for section in sections for panel in section.panels]):
            raise Failure("only the rows turns, startup and size have a chart")
        args.chart.write_text(chart.svg(panels))


try:
    main()
except PackageNotFoundError as error:
    sys.exit(f"error: {error.name} is missing; use `scripts/bench peers` or `--only toolcell`")
except (Failure, OSError) as error:
    sys.exit(f"error: {error}")
