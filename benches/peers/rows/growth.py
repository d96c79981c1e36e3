"""Toolcell's CPU near turn 2,000 beside its CPU near turn 10, with a window of three runs.

One old session alternates turns with new ones, each in a database of its own, so that both meet the
same noise.
"""

from collections.abc import Callable
from statistics import median

from contenders import Contender
from plan import Plan
from report import OURS, Section, Target, spread, table
from trial import Chat, Trial

OLD = 2000
YOUNG = range(8, 13)
"""The turns of a new session that count as turn 10."""
MOST = 1.2

Pair = tuple[float, float]
"""The CPU of a young turn, and of the old one next to it."""


def pair(young: Callable[[], float], old: Callable[[], float], turn: int) -> Pair:
    if turn % 2:
        return young(), old()
    old_ms = old()
    return young(), old_ms


def live(plan: Plan, old: Trial) -> list[Pair]:
    pairs: list[Pair] = []
    with old.chat("s", "window") as old_chat:
        old_chat.advance(OLD)
        for _ in range(2 * plan.rounds):
            with Trial(old.contender, plan.scratch) as young, young.chat("s", "window") as chat:
                costs = live_turn(chat), live_turn(old_chat)
                # The early turns alternate too, so that neither process has been idle for longer.
                pairs += [pair(*costs, turn) for turn in range(1, YOUNG.stop)][-len(YOUNG) :]
    return pairs


def fresh(plan: Plan, old: Trial) -> list[Pair]:
    pairs: list[Pair] = []
    for _ in range(2 * plan.rounds):
        with Trial(old.contender, plan.scratch) as young:
            with young.chat("s", "window") as chat:
                chat.advance(YOUNG.start - 1)
            pairs += [pair(whole_process(young), whole_process(old), turn) for turn in YOUNG]
    return pairs


def live_turn(chat: Chat) -> Callable[[], float]:
    return lambda: chat.timed(1)[0]


def whole_process(trial: Trial) -> Callable[[], float]:
    return lambda: trial.run("s", "window").cpu_ms


def compare(plan: Plan, toolcell: Contender) -> Section:
    with Trial(toolcell, plan.scratch) as old:
        ways = {"in a live process": live(plan, old), "in a new process": fresh(plan, old)}
        last = old.turns["s"]
        old.check_stored("s")
    rows, targets = [], []
    for way, pairs in ways.items():
        young_ms, old_ms = zip(*pairs, strict=True)
        ratio = median(old_ms) / median(young_ms)
        rows.append([f"A turn {way}", spread(young_ms), spread(old_ms), str(len(pairs))])
        name = f"Turn {OLD:,} beside turn 10, {way}"
        targets.append(Target(name, f"at most {MOST} times", f"{ratio:.2f} times", ratio <= MOST))
    head = ["", f"Turns {YOUNG[0]} to {YOUNG[-1]}", f"Turns {OLD + 1:,} to {last:,}", "Pairs"]
    title = "A long session with `runs = 3`: Toolcell's CPU in ms, as the median (and range)"
    return Section(title, table(head, rows), targets)


def measure(plan: Plan) -> Section | None:
    return next((compare(plan, each) for each in plan.contenders if each.name == OURS), None)
