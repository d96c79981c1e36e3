"""What the adapters share: finding the session, naming a call, and seeing it through approval."""

import asyncio
import copy
import hashlib
import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeAlias, TypeVar
from uuid import UUID, uuid4

from . import Agent, CallOutcome, InvalidError, Session, ToolInfo

Source = TypeVar("Source")
Value = TypeVar("Value")

Option: TypeAlias = Value | Callable[[Source], Value | None] | None
"""A value, or a function that finds it for each call in the framework's own object for the run."""

MAX_ID_BYTES = 200
"""Leaves room within the host's 256 for what it adds to the id of a call that waits again."""


@dataclass(frozen=True)
class Options(Generic[Source]):
    """The options of `tools`, which say whom each call is made for."""

    session: Option[Any, Source]
    user: Option[Any, Source]
    context: Option[Any, Source]
    secrets: Option[Any, Source]

    def __deepcopy__(self, memo: object) -> Self:
        """A framework may copy its tools, but must not copy a secrets store along with them."""
        return self

    def resolve(self, source: Source) -> dict[str, Any]:
        """Gives the value of each option that was set."""
        return {
            name: option(source) if callable(option) else option
            for name, option in vars(self).items()
            if option is not None
        }


def open_session(agent: Agent, values: Mapping[str, Any], advice: str) -> Session:
    """Opens the session that `values` describes. `advice` says how to name one in the framework."""
    session, user = values.get("session"), values.get("user")
    if session is None or session == "":
        raise InvalidError(f"cannot tell which Toolcell session this call belongs to; {advice}")
    return agent.session(
        _id_text("session", session),
        user=None if user is None else _id_text("user", user),
        context=values.get("context"),
        secrets=values.get("secrets"),
    )


def _id_text(what: str, value: object) -> str:
    """Frameworks also allow numbers and UUIDs. Any other object's text may differ on each run."""
    if not isinstance(value, str | int | UUID):
        raise InvalidError(f"the {what} must be a str, int or UUID, not {type(value).__name__}")
    return str(value)


def joined_id(*parts: object) -> str:
    """Makes one id of several. If the host would not accept it, its digest is used instead."""
    text = "/".join(map(str, parts))
    if text and text.isprintable() and len(text.encode()) <= MAX_ID_BYTES:
        return text
    return digest(text)


def digest(value: object) -> str:
    """Gives 32 hexadecimal digits that depend on the value's `repr`."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def new_id() -> str:
    return uuid4().hex


def schema_of(info: ToolInfo) -> dict[str, Any]:
    """Gives a copy, since frameworks edit schemas in place. They also expect `properties`."""
    return {"properties": {}} | copy.deepcopy(info.input_schema)


@dataclass(frozen=True)
class Answer:
    """What becomes of a call that waits for approval."""

    approve: bool | dict[str, Any] = False
    reject: str | None = None

    @staticmethod
    def parse(given: object) -> "Answer":
        """Reads a person's answer. Nothing is taken for a yes merely because it is truthy."""
        match given:
            case {"approve": _, "reject": _}:
                pass
            case True | {"approve": True}:
                return Answer(approve=True)
            case False | {"approve": False}:
                return Answer(reject="")
            case {"approve": dict(args)}:
                return Answer(approve=args)
            case {"reject": str(reason)}:
                return Answer(reject=reason)
        raise InvalidError(
            f"{given!r:.200} does not answer a Toolcell approval; give either `approve`, as True, "
            "False or a dict of arguments, or `reject`, as the reason"
        )


NOBODY_TO_ASK = Answer(reject="this call needs a person's approval, and nobody can be asked here")


@dataclass(frozen=True)
class Media:
    """An image or a PDF that a tool returned."""

    name: str
    media_type: str
    data: bytes

    @property
    def is_image(self) -> bool:
        return self.media_type.startswith("image/")


@dataclass(frozen=True)
class Request:
    """One call that a framework's model asked for."""

    session: Session
    tool: str
    args: dict[str, Any]
    id: str
    run: str | None

    def call(self, ask: Callable[[CallOutcome], Answer | None]) -> CallOutcome:
        """Makes the call. Each time that it waits for approval, `ask` is given its outcome so far.

        `ask` may raise, or give `None`, to leave it waiting. The same request continues it later.
        """
        outcome = self.session.call(self.tool, self.args, id=self.id, run=self.run)
        while outcome.status == "waiting":
            answer = ask(outcome)
            if answer is None:
                break
            outcome = self.session.call(self.tool, self.args, **self._answered(outcome, answer))
        return outcome

    async def acall(
        self, ask: Callable[[CallOutcome], Answer | Awaitable[Answer] | None]
    ) -> CallOutcome:
        outcome = await self.session.acall(self.tool, self.args, id=self.id, run=self.run)
        while outcome.status == "waiting":
            answer = ask(outcome)
            if inspect.isawaitable(answer):
                answer = await answer
            if answer is None:
                break
            answered = self._answered(outcome, answer)
            outcome = await self.session.acall(self.tool, self.args, **answered)
        return outcome

    def media(self, outcome: CallOutcome) -> list[Media]:
        """Gives the call's attachments, without those that no model could use."""
        attachments = [] if outcome.call is None else outcome.call.attachments
        return [
            Media(each.name or each.id, each.media_type, self.session.attachment(each.id))
            for each in attachments
            if each.unusable is None
        ]

    async def amedia(self, outcome: CallOutcome) -> list[Media]:
        if outcome.call is None or not outcome.call.attachments:
            return []
        return await asyncio.to_thread(self.media, outcome)

    def _answered(self, waiting: CallOutcome, answer: Answer) -> dict[str, Any]:
        return {"id": self.id, "run": self.run, "answering": waiting.pending[0].id, **vars(answer)}
