"""Hooks that run in this process."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from _toolcell.native import Builder, Invocation

from .._host import active
from .._json import dumps
from .._tool import _strings
from .functions import Function
from .host import CallHost
from .loading import load
from .records import Attachment, Failure, Message
from .values import decode

HookPoint = Literal["before_run", "before_model", "before_call", "after_call", "after_run"]


@dataclass(frozen=True, kw_only=True)
class HookEvent:
    """What a hook is told. A field is `None` at the points that do not have it."""

    on: HookPoint
    message: str | None = None
    messages: list[Message] | None = None
    id: str | None = None
    tool: str | None = None
    args: dict[str, Any] | None = None
    result: Any = None
    error: Failure | None = None
    output: Any = None
    attachments: list[Attachment] = field(default_factory=list)


@dataclass(frozen=True)
class Hook:
    """A function that `hook` has made a hook. Calling it calls the function."""

    function: Callable[[HookEvent], object]
    on: HookPoint
    reads: list[str]
    writes: list[str]
    only: list[str]
    effect: bool

    def __call__(self, event: HookEvent) -> object:
        return self.function(event)


def hook(
    on: HookPoint,
    *,
    reads: Sequence[str] = (),
    writes: Sequence[str] = (),
    only: Sequence[str] = (),
    effect: bool = False,
) -> Callable[[Callable[[HookEvent], object]], Hook]:
    """Makes a function a hook, for an agent's `hooks`. It may be `async`, and may use `state`.

    It takes a `HookEvent`, and returns `None` to go on, `{"replace": value}` or
    `{"reject": "why"}`. One that raises rejects.

    Args:
        on: When it runs.
        reads: Keys to read, as for `tool`.
        writes: Keys to write, and so to read.
        only: The tools whose calls it runs with. By default, all.
        effect: Says that it changes something outside, so it must not run again after a crash.
    """
    if not isinstance(on, str):
        raise TypeError('`hook` needs a point, as in `@hook("before_call")`')
    if on not in get_args(HookPoint):
        raise ValueError(f"`{on}` is not a hook point; use one of {', '.join(get_args(HookPoint))}")

    def define(function: Callable[[HookEvent], object]) -> Hook:
        return Hook(
            function,
            on,
            reads=_strings("reads", reads),
            writes=_strings("writes", writes),
            only=_strings("only", only),
            effect=effect,
        )

    return define


class HookFunction(Function):
    """A hook, as the host calls it."""

    def __init__(self, given: object) -> None:
        if not isinstance(given, Hook):
            raise TypeError(f"{given!r} is not a hook; put `@hook(POINT)` on the function")
        super().__init__(f"a `{given.on}` hook", given.function)
        self.on = given.on
        self._hook = given

    def add_to(self, builder: Builder) -> Builder:
        given = self._hook
        return builder.hook(
            self.number, given.effect, dumps(given.on), given.reads, given.writes, given.only
        )

    def start(self, invocation: Invocation) -> object:
        active.set(CallHost(invocation))
        return self._hook(load(HookEvent, decode(invocation.argument)))
