"""What `Session.stream` yields. A later release may add kinds, so pass over any that you lack."""

from dataclasses import dataclass
from typing import Any, ClassVar

from ._library import records
from ._library.records import Call, Run

__all__ = [
    "CallFinished",
    "CallStarted",
    "Compaction",
    "Done",
    "Event",
    "Reminder",
    "Started",
    "Step",
    "Text",
    "Thinking",
]


@dataclass(frozen=True)
class Event:
    """Something that happened in a run. `kind` is its name in the HTTP API."""

    kind: ClassVar[str]


@dataclass(frozen=True)
class Started(Event):
    """The run has its session's turn. If it is `repeated`, its idempotency key named an old run."""

    kind = "started"
    session: str
    run: str
    repeated: bool


@dataclass(frozen=True)
class Text(Event):
    """More of the model's text. None comes if the output must first pass a schema or a hook."""

    kind = "text"
    text: str


@dataclass(frozen=True)
class Thinking(Event):
    """More of the model's thinking, which is no part of its answer."""

    kind = "thinking"
    text: str


class Step(records.Step, Event):
    """A model request finished."""

    kind = "step"


class Reminder(records.Reminder, Event):
    """The agent's reminder was added to the conversation."""

    kind = "reminder"


class Compaction(records.Compaction, Event):
    """The conversation was made smaller for the model."""

    kind = "compaction"


@dataclass(frozen=True)
class CallStarted(Event):
    """A call is about to run."""

    kind = "call_started"
    id: str
    tool: str
    args: dict[str, Any]


@dataclass(frozen=True)
class CallFinished(Event):
    """A call has been committed."""

    kind = "call_finished"
    call: Call


@dataclass(frozen=True)
class Done(Event):
    """The last event. The run has ended, or waits for approval."""

    kind = "done"
    run: Run[Any]


_BY_KIND = {event.kind: event for event in Event.__subclasses__()}
