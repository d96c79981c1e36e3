"""What becomes of writes that race or fail. Each case is judged by what a later process finds."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from contenders import Contender
from plan import Plan
from process import Exit, Failure
from report import Section, table
from trial import Trial, count_in

UPDATES = 20
SLEEP_MS = 20
MEETING_S = 8
"""How long the model waits for a second run on the session, before it answers the first."""

OTHER_WAYS = {
    "LangGraph": ("reducer", "with a reducer"),
    "Agno": ("arun", "with `arun`"),
    "LlamaIndex": ("edit_state", "with `edit_state`"),
}
"""A second way that each peer's manual gives, which changes how updates meet."""


@dataclass(frozen=True)
class Stored:
    count: int
    turns: int


def stored(trial: Trial, session: str) -> Stored:
    """Has a new process add one more, and works out from its answer what was there before."""
    trial.model.calls, trial.model.meeting = [trial.contender.add_slowly(0)], None
    reply = trial.succeeded(trial.attempt(session)).output
    if (count := count_in(reply)) is None:
        raise Failure(f"{trial.contender.name} gave no count: {reply!r}")
    return Stored(count - 1, sum(message["role"] == "user" for message in trial.model.sent) - 1)


def error_of(trial: Trial, ended: Exit) -> str:
    """The name of the exception that ended a Python process."""
    if not (names := re.findall(r"^[\w.]*?(\w+Error):", ended.errors, re.MULTILINE)):
        raise Failure(f"{trial.contender.name} exited with {ended.status}:\n{ended.errors}")
    return f"`{names[-1]}`"


def parallel_updates(trial: Trial) -> str:
    trial.model.calls = [trial.contender.add_slowly(SLEEP_MS)] * UPDATES
    ended = trial.attempt("parallel")
    if ended.status != 0:
        return f"the run fails with {error_of(trial, ended)}"
    return f"{stored(trial, 'parallel').count} of {UPDATES} kept"


def failure_after_write(trial: Trial) -> str:
    trial.model.calls = [trial.contender.write_then_fail()]
    reply = trial.succeeded(trial.attempt("failure")).output
    if "itfailed" not in reply:
        raise Failure(f"{trial.contender.name} did not tell the model of the failure: {reply!r}")
    return "write kept" if stored(trial, "failure").count else "write not kept"


def two_runs(trial: Trial) -> str:
    # The session exists beforehand, so that the race is not one to create it.
    stored(trial, "race")
    trial.model.calls = [trial.contender.add_slowly(SLEEP_MS)]
    trial.model.meeting = meeting = threading.Barrier(2, timeout=MEETING_S)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(trial.attempt, ["race", "race"]))
    errors = [f"; one fails with {error_of(trial, ended)}" for ended in runs if ended.status != 0]
    after = stored(trial, "race")
    order = "they take turns" if meeting.broken else "they overlap"
    kept = f"{after.turns - 1} of 2 turns and {after.count - 1} of 2 writes kept"
    return f"{order}: {kept}{''.join(errors)}"


def observe(label: str, contender: Contender, plan: Plan) -> list[str]:
    with Trial(contender.using("probe"), plan.scratch) as trial:
        return [label, parallel_updates(trial), failure_after_write(trial), two_runs(trial)]


def measure(plan: Plan) -> Section:
    entrants = {}
    for contender in plan.contenders:
        entrants[contender.name] = contender
        if contender.name in OTHER_WAYS:
            setting, words = OTHER_WAYS[contender.name]
            entrants[f"{contender.name} {words}"] = contender.using(setting)
    # Any more at once, and two runs might start too far apart to meet.
    with ThreadPoolExecutor(2) as pool:
        rows = list(pool.map(lambda label: observe(label, entrants[label], plan), entrants))
    head = [
        "",
        f"{UPDATES} updates in one message",
        "A tool that fails after writing",
        "Two processes at once on one session",
    ]
    return Section("Writes that race or fail: what the next turn finds", table(head, rows))
