"""Models that are Python objects, and keys that a function supplies."""

import inspect
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol, Self, runtime_checkable

from _toolcell.native import Builder, Invocation

from .._errors import ToolError
from .functions import Function
from .loading import load
from .records import Message, ToolCall, ToolInfo, Usage
from .values import decode


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a model is asked.

    Attributes:
        is_summary: Whether it asks for a compaction's summary.
        attachments: The base64 of each attachment in the messages, by its id.
    """

    instructions: str
    messages: list[Message]
    tools: list[ToolInfo]
    session: str
    is_summary: bool
    attachments: dict[str, str]


@dataclass(frozen=True)
class Reply:
    """A model's answer to one request."""

    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    thinking: str = ""

    @classmethod
    def call(cls, tool: str, args: Mapping[str, Any] | None = None) -> Self:
        """A reply that calls one tool."""
        return cls(calls=[ToolCall(tool, dict(args or {}))])


@runtime_checkable
class Model(Protocol):
    """A model of your own, for an agent's `model`. The journal records its `name`."""

    name: str

    def reply(
        self, request: Request, on_text: Callable[[str], None]
    ) -> Reply | str | Awaitable[Reply | str]:
        """Answers one request, and may be `async`. Text that is given to `on_text` is streamed."""


class QueueModel:
    """A model that gives queued replies in order, and keeps the `requests` that it was sent."""

    name = "queue"

    def __init__(self, *replies: Reply | str) -> None:
        self.requests: list[Request] = []
        self._replies: deque[Reply] = deque()
        self.push(*replies)

    def push(self, *replies: Reply | str) -> None:
        """Queues replies. A str is a reply that only says something."""
        self._replies.extend(Reply(each) if isinstance(each, str) else each for each in replies)

    def reply(self, request: Request, on_text: Callable[[str], None]) -> Reply:
        self.requests.append(request)
        if not self._replies:
            raise ToolError("the model was asked for a reply, and none is queued")
        reply = self._replies.popleft()
        on_text(reply.text)
        return reply


class ModelFunction(Function):
    """A model of the user's own, as the host calls it."""

    def __init__(self, model: object) -> None:
        if not isinstance(model, Model):
            raise TypeError("a model of your own needs a `name` and a method `reply`")
        super().__init__(f"the model `{model.name}`", model.reply)
        self._model = model

    def add_to(self, builder: Builder) -> Builder:
        return builder.custom_model(self.number, self._model.name)

    def start(self, invocation: Invocation) -> object:
        request = load(Request, decode(invocation.argument))
        reply = self._model.reply(request, invocation.send_text)
        return self._awaited(reply) if inspect.isawaitable(reply) else self._checked(reply)

    async def _awaited(self, reply: Awaitable[object]) -> Reply | str:
        return self._checked(await reply)

    def _checked(self, reply: object) -> Reply | str:
        """The host would read a dict with other keys, such as a provider's, as an empty reply."""
        if not isinstance(reply, Reply | str):
            raise ToolError(f"{self.description} must return a `Reply` or a str")
        return reply


class KeyFunction(Function):
    """The function in `api_key`, as the host calls it."""

    def __init__(self, supply: Callable[[], object]) -> None:
        super().__init__("the function in `api_key`", supply)
        self._supply = supply

    def add_to(self, builder: Builder) -> Builder:
        return builder.api_key_with(self.number)

    def start(self, invocation: Invocation) -> object:
        return self._supply()
