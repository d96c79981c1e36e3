"""What a session can be sent, beside a message."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .records import Pending
from .values import check_type, encode


@dataclass(frozen=True)
class Approve:
    """Approves a pending call, or the one with this id, with its own arguments or with `args`."""

    call: Pending | str
    args: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Reject:
    """Rejects a pending call, or the one with this id. The model is told the reason."""

    call: Pending | str
    reason: str = ""


@dataclass(frozen=True)
class Resume:
    """Continues a run that was interrupted."""


Input = str | Approve | Reject | Resume


def encode_input(given: Input) -> str:
    match given:
        case str():
            return encode("the message", {"message": given})
        case Approve():
            approval = {"id": _id_of(given.call), "args": given.args}
            return encode("the arguments", {"approve": approval})
        case Reject():
            check_type("a rejection's `reason`", given.reason, str, "a str")
            rejection = {"id": _id_of(given.call), "reason": given.reason}
            return encode("the reason", {"reject": rejection})
        case Resume():
            return '"resume"'
    raise TypeError(
        f"a run takes a str, `Approve`, `Reject` or `Resume`, not {type(given).__name__}"
    )


def _id_of(call: Pending | str) -> str:
    check_type("the call to answer", call, Pending | str, "an item of `run.pending`, or its id")
    return call.id if isinstance(call, Pending) else call
