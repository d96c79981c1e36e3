"""The cost of turns 2 to 10 of a live process that sends the model its whole history."""

from plan import Plan
from report import Panel, Samples, Section, medians, spreads, times_less
from trial import Trial


def measure(plan: Plan) -> Section:
    cpu: Samples = {contender.name: [] for contender in plan.contenders}
    wall: Samples = {name: [] for name in cpu}
    for contender in plan.interleave(plan.contenders):
        with Trial(contender, plan.scratch) as trial:
            with trial.chat("s") as chat:
                # The first turn pays for starting up.
                chat.timed(1)
                cpu_ms, replies = chat.timed(9)
            trial.check_sent_history("s")
            if not cpu[contender.name]:
                trial.check_stored("s")
        cpu[contender.name].append(cpu_ms / len(replies))
        # From reply to reply, since a streamed one is printed before it is stored.
        wall[contender.name].append((replies[-1] - replies[0]) * 1000 / (len(replies) - 1))
    return Section(
        f"A turn: the mean of turns 2 to 10, back to back; the median (and range) of {plan.rounds}",
        spreads({"CPU, ms": cpu, "Wall time, ms": wall}),
        times_less("CPU per turn", medians(cpu), 25),
        [Panel("CPU per turn", "ms", medians(cpu))],
    )
