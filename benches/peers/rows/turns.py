"""The cost of turns 2 to 10 of a live process that sends the model its whole history."""

import floor
from plan import Plan
from report import OURS, OURS_IN_PYTHON, Panel, Samples, Section, medians, spreads, times_less
from trial import TURNS, Trial

BARE_COMMITS = f"{floor.COMMITS} bare `fsync`s"
BARE_REQUESTS = "2 bare requests"


def measure(plan: Plan) -> Section:
    cpu: Samples = {contender.name: [] for contender in plan.contenders}
    wall: Samples = {name: [] for name in cpu}
    floors: dict[str, list[tuple[float, float]]] = {}
    for contender in plan.interleave(plan.contenders):
        with Trial(contender, plan.scratch) as trial:
            with trial.chat("s") as chat:
                # The first turn pays for starting up.
                chat.timed(1)
                cpu_ms, replies = chat.timed(TURNS)
            trial.check_sent_history("s")
            if not cpu[contender.name]:
                trial.check_stored("s")
        cpu[contender.name].append(cpu_ms / len(replies))
        wall[contender.name].append((replies[-1] - replies[0]) * 1000 / (len(replies) - 1))
        if contender.name == OURS:
            floors.setdefault(BARE_COMMITS, []).append(floor.bare_commits(plan.scratch))
            requests = floor.bare_requests(contender, plan.scratch)
            floors.setdefault(BARE_REQUESTS, []).append(requests)

    floor_cpu = {name: [ms for ms, _ in rounds] for name, rounds in floors.items()}
    floor_wall = {name: [ms for _, ms in rounds] for name, rounds in floors.items()}
    return Section(
        f"A turn: the mean of turns 2 to 10, back to back; the median (and range) of {plan.rounds}",
        spreads({"CPU, ms": cpu | floor_cpu, "Wall time, ms": wall | floor_wall}),
        times_less("CPU per turn", medians(cpu), 25)
        + times_less("CPU per turn through Python", medians(cpu), 5, OURS_IN_PYTHON),
        [Panel("CPU per turn", "ms", medians(cpu))],
    )
