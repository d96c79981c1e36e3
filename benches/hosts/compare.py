"""The CPU of a turn and of a call, for binaries that take turns."""

import argparse
import asyncio
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from contenders import ADD_APPLE, Toolcell
from entrants import Entrant, built_plugin
from process import Failure, Process
from report import table
from rounds import cell, in_turn, ratio, show
from served import Client, Host, serve
from trial import MESSAGE, SETTLE_S, TURNS, Trial, count_in

CALLS = 2000


class CartTrial(Trial):
    """A trial whose model asks for `calls` apples in each message, one to a call."""

    def __init__(self, entrant: Entrant, scratch: Path, calls: int) -> None:
        self.toolcell = Toolcell(
            name=entrant.name,
            binary=entrant.binary,
            cart=built_plugin(entrant.root / "guest-tools/cart"),
            probe=entrant.root / "tests/guests/probe/plugin.wasm",
        )
        super().__init__(self.toolcell, scratch)
        self.env |= entrant.env
        self.model.calls = [ADD_APPLE] * calls

    def check_reply(self, session: str, reply: str) -> None:
        self.turns[session] += 1
        apples = self.turns[session] * len(self.model.calls)
        if count_in(reply) != apples:
            raise Failure(f"{self.contender.name} should have {apples} apples, but said {reply!r}")


def chat_turn_us(entrant: Entrant, scratch: Path, *, calls: int) -> float:
    with CartTrial(entrant, scratch, calls) as trial, trial.chat("s") as chat:
        chat.timed(1)
        cpu_ms, _ = chat.timed(TURNS)
    return cpu_ms * 1000 / TURNS


def served_turn_us(entrant: Entrant, scratch: Path, *, calls: int) -> float:
    async def take_turns(trial: Trial, host: Host) -> float:
        clock = []
        async with Client(host, "s") as client:
            for turns in (1, TURNS):
                for _ in range(turns):
                    turn = await client.turn(MESSAGE)
                    trial.check_reply("s", turn.run["output"])
                await asyncio.sleep(SETTLE_S)
                clock.append(host.process.cpu_ms())
        return (clock[1] - clock[0]) * 1000 / TURNS

    with CartTrial(entrant, scratch, calls) as trial:
        agent = trial.toolcell.agent_file(trial.folder)
        with serve(entrant.name, entrant.binary, agent, trial.env) as host:
            return asyncio.run(take_turns(trial, host))


def call_us(entrant: Entrant, scratch: Path) -> float:
    """A test file with many calls less one with a single call, so that fixed costs cancel."""
    extra_ms = test_file_ms(entrant, scratch, CALLS + 1) - test_file_ms(entrant, scratch, 1)
    return extra_ms * 1000 / CALLS


def test_file_ms(entrant: Entrant, scratch: Path, calls: int) -> float:
    steps = [
        {"tool": ADD_APPLE.tool, "args": ADD_APPLE.args, "result": {"apple": count + 1}}
        for count in range(calls)
    ]
    cart = built_plugin(entrant.root / "guest-tools/cart")
    file = scratch / "calls.test.json"
    file.write_text(json.dumps({"plugin": str(cart), "test": [{"name": "adds", "call": steps}]}))
    command = [str(entrant.binary), "test", "--no-build", str(file)]
    with Process(entrant.name, command, entrant.env) as process:
        ended = process.finish()
    if ended.status != 0:
        raise Failure(f"{entrant.name} failed its test file:\n{ended.output}{ended.errors}")
    return ended.cpu_ms


ROWS: dict[str, tuple[str, Callable[[Entrant, Path], float]]] = {
    "chat": ("A turn of `chat`", partial(chat_turn_us, calls=1)),
    "chat-3": ("A turn of `chat` with three calls", partial(chat_turn_us, calls=3)),
    "serve": ("A turn of `serve`", partial(served_turn_us, calls=1)),
    "serve-3": ("A turn of `serve` with three calls", partial(served_turn_us, calls=3)),
    "call": ("One call in a test file", call_us),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS), help="all by default")
    add("--seconds", type=float, default=20, help="how long each row is repeated (%(default)s)")


def run(args: argparse.Namespace, entrants: list[Entrant], scratch: Path) -> None:
    for entrant in entrants:
        # This fills the cache of compiled code.
        test_file_ms(entrant, scratch, 1)

    lines = []
    for label, measure in (ROWS[row] for row in args.rows):
        samples: dict[str, list[float]] = {entrant.name: [] for entrant in entrants}
        base = samples[entrants[0].name]
        deadline = time.monotonic() + args.seconds
        while not base or time.monotonic() < deadline:
            for entrant in in_turn(entrants, len(base)):
                samples[entrant.name].append(measure(entrant, scratch))
        for name, cpu in samples.items():
            lines.append([label, name, cell(cpu), ratio(cpu, base), str(len(cpu))])
    head = ["", "", "CPU, µs", f"Times {entrants[0].name}", "Rounds"]
    show("The CPU of a turn and of a call: the median (and range)", table(head, lines))
