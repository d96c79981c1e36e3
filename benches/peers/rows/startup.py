"""The cost of a whole process that takes one turn, in a new session of a database that exists."""

from contextlib import ExitStack

from plan import Plan
from report import OURS, Panel, Samples, Section, Target, medians, number, spreads, times_less
from trial import Trial

MOST_MIB = 40


def measure(plan: Plan) -> Section:
    cpu: Samples = {contender.name: [] for contender in plan.contenders}
    peak: Samples = {name: [] for name in cpu}
    with ExitStack() as stack:
        trials = [stack.enter_context(Trial(each, plan.scratch)) for each in plan.contenders]
        for trial in trials:
            # This makes the database, and fills the caches of compiled code.
            trial.run("first")
            trial.check_stored("first")
        for index, trial in enumerate(plan.interleave(trials)):
            ended = trial.run(f"s{index}")
            cpu[trial.contender.name].append(ended.cpu_ms)
            peak[trial.contender.name].append(ended.peak_mib)
    targets = times_less("CPU of a one-turn process", medians(cpu), 50)
    if (mib := medians(peak).get(OURS)) is not None:
        goal, result = f"under {MOST_MIB} MiB", f"{number(mib)} MiB"
        targets.append(Target("Peak memory of a one-turn process", goal, result, mib < MOST_MIB))
    return Section(
        f"A whole one-turn process: the median (and range) of {plan.rounds}",
        spreads({"CPU, ms": cpu, "Peak memory, MiB": peak}),
        targets,
        [
            Panel("CPU of a one-turn process", "ms", medians(cpu)),
            Panel("Peak memory of a one-turn process", "MiB", medians(peak)),
        ],
    )
