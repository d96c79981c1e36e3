"""A handle on one conversation."""

from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from dataclasses import is_dataclass
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, Unpack, overload

from _toolcell import native

from .inputs import Approve, Input, Reject, Resume, encode_input
from .loading import load
from .output import OutputType
from .process import Turn
from .records import CallOutcome, Pending, Replayed, Run, Transcript
from .stored import StoredState
from .values import check_type, decode, encode
from .waiting import Message, afollow, async_wait, follow, wait, wait_for_json

if TYPE_CHECKING:
    from ..events import Event
    from .agent import Agent

T = TypeVar("T")

_Attachment = str | PathLike[str] | bytes | tuple[str, bytes]


class RunOptions(TypedDict, total=False):
    attachments: Sequence[_Attachment]
    """Images and PDFs for the message. Each is a path, bytes, or a name and bytes."""
    idempotency_key: str | None
    """The same message, sent again with this key, gives the earlier run."""


class SessionOptions:
    """What a session's runs are given, checked and encoded once."""

    def __init__(
        self,
        user: str | None,
        context: object,
        state: Mapping[str, object] | None,
        secrets: Mapping[str, str] | None,
    ) -> None:
        check_type("a session's `user`", user, str | None, "a str")
        check_type("a session's `state`", state, Mapping | None, "a dict")
        check_type("a session's `secrets`", secrets, Mapping | None, "a dict")
        if not (is_dataclass(context) or hasattr(context, "model_dump")):
            check_type("a session's `context`", context, Mapping | None, "a dict or a dataclass")
        for name, secret in (secrets or {}).items():
            check_type(f"the secret `{name}`", secret, str, "a str")
        options = {
            "user": user,
            "context": context or {},
            "state": state or {},
            "secrets": secrets or {},
        }
        self.user = user
        self.encoded = encode("the session's context and state", options)


class Session:
    """One conversation, and the user, context, state and secrets that its runs are given.

    `Agent.session` makes one. Runs on a session take turns, in any number of processes. Each method
    whose name starts with `a`, as `arun` does, is the `async` form of the one without.

    Attributes:
        id: The session's id.
        stored: Its stored keys, and those of its user and the app.
    """

    def __init__(self, agent: "Agent", id: str, options: SessionOptions) -> None:
        self.id = id
        self._agent = agent
        self._options = options
        self._turn: Turn = (agent, id) if agent._recipe.has_coroutines else None
        self.stored = StoredState(lambda: agent._native().stored(id, options.user), self._turn)

    def __repr__(self) -> str:
        return f"Session({self.id!r})"

    @overload
    def run(self, input: Input, *, output: type[T], **options: Unpack[RunOptions]) -> Run[T]: ...
    @overload
    def run(
        self, input: Input, *, output: Any = None, **options: Unpack[RunOptions]
    ) -> Run[Any]: ...
    def run(self, input: Input, *, output: Any = None, **options: Unpack[RunOptions]) -> Run[Any]:
        """Runs until there is an answer, a failure or a call that needs approval; see `status`.

        It raises only if the run was refused or the database failed. Ctrl-C cancels the run.

        Args:
            input: A message, or `Approve`, `Reject` or `Resume` to continue the open run.
            output: The type of the answer, such as a dataclass or a pydantic model.
            **options: `attachments` and `idempotency_key`. See `RunOptions`.
        """
        typed = OutputType(output)
        return typed.load_run(wait(self._run(input, typed, options, events=False), self._turn))

    @overload
    async def arun(
        self, input: Input, *, output: type[T], **options: Unpack[RunOptions]
    ) -> Run[T]: ...
    @overload
    async def arun(
        self, input: Input, *, output: Any = None, **options: Unpack[RunOptions]
    ) -> Run[Any]: ...
    async def arun(
        self, input: Input, *, output: Any = None, **options: Unpack[RunOptions]
    ) -> Run[Any]:
        typed = OutputType(output)
        operation = self._run(input, typed, options, events=False)
        return typed.load_run(await async_wait(operation, self._turn))

    def stream(
        self, input: Input, *, output: Any = None, **options: Unpack[RunOptions]
    ) -> Generator["Event", None, None]:
        """As `run`, with each event as it happens, and last `Done`. Closing it cancels the run."""
        typed = OutputType(output)
        operation = self._run(input, typed, options, events=True)
        return follow(operation, self._turn, partial(self._event, typed))

    def astream(
        self, input: Input, *, output: Any = None, **options: Unpack[RunOptions]
    ) -> AsyncGenerator["Event", None]:
        typed = OutputType(output)
        operation = self._run(input, typed, options, events=True)
        return afollow(operation, self._turn, partial(self._event, typed))

    def approve(
        self, call: Pending | str, args: Mapping[str, Any] | None = None, *, output: Any = None
    ) -> Run[Any]:
        """Short for `run(Approve(call, args))`."""
        return self.run(Approve(call, args), output=output)

    def reject(self, call: Pending | str, reason: str = "", *, output: Any = None) -> Run[Any]:
        """Short for `run(Reject(call, reason))`."""
        return self.run(Reject(call, reason), output=output)

    def resume(self, *, output: Any = None) -> Run[Any]:
        """Short for `run(Resume())`. A call that had begun an outside effect is not run again."""
        return self.run(Resume(), output=output)

    def cancel(self) -> bool:
        """Ends a run that waits for approval or was interrupted, and says whether there was one.

        A run in progress is waited for. To stop that, close its stream or cancel its task.
        """
        return bool(wait_for_json(self._native().cancel(), self._turn))

    def call(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        *,
        id: str | None = None,
        run: str | None = None,
        approve: bool | Mapping[str, Any] = False,
        reject: str | None = None,
        answering: str | None = None,
    ) -> CallOutcome:
        """Calls one tool, with no model. A call that has begun goes on even if its caller leaves.

        Args:
            tool: The tool's name.
            args: Its arguments.
            id: Makes the call happen once. Repeating it gives the recorded outcome.
            run: Calls that give the same `run` share the `run` scope.
            approve: Approves the call that waits under this `id`: `True`, or other arguments.
            reject: Rejects that call, for this reason.
            answering: The `Pending.id` that the answer is to. By default, the call's first.
        """
        request = _call_request(tool, args, id, run, approve, reject, answering)
        return _outcome(*wait(self._native().call(request), self._turn))

    async def acall(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        *,
        id: str | None = None,
        run: str | None = None,
        approve: bool | Mapping[str, Any] = False,
        reject: str | None = None,
        answering: str | None = None,
    ) -> CallOutcome:
        request = _call_request(tool, args, id, run, approve, reject, answering)
        return _outcome(*await async_wait(self._native().call(request), self._turn))

    def get(self, key: str, default: Any = None) -> Any:
        """Short for `stored.get`."""
        return self.stored.get(key, default)

    async def aget(self, key: str, default: Any = None) -> Any:
        return await self.stored.aget(key, default)

    def set(self, key: str, value: object) -> None:
        """Short for `stored.set`."""
        self.stored.set(key, value)

    async def aset(self, key: str, value: object) -> None:
        await self.stored.aset(key, value)

    def attachment(self, id: str) -> bytes:
        """The bytes of an attachment of one of its messages or calls."""
        return bytes(wait(self._native().attachment(id)) or b"")

    def exists(self) -> bool:
        """Whether a session with this id is stored."""
        return bool(wait_for_json(self._native().exists()))

    def transcript(self) -> Transcript:
        """Every run, with its calls."""
        return load(Transcript, wait_for_json(self._native().transcript()))

    def export(self) -> str:
        """The session's history and keys, as text for `Agent.import_session`."""
        return str(wait(self._native().export()))

    def fork(self, at: str, id: str) -> "Session":
        """Copies the session, as it was at the end of the run with the id `at`, to a new one."""
        wait(self._native().fork(at, id))
        return Session(self._agent, id, self._options)

    def replay(self) -> list[Replayed]:
        """Runs each recorded call of a plugin again, offline. It changes nothing."""
        return [load(Replayed, call) for call in wait_for_json(self._native().replay())]

    def delete(self) -> None:
        """Deletes the session's history and keys. Its user's keys stay."""
        wait(self._native().delete(), self._turn)

    def _native(self) -> native.Session:
        return self._agent._native().session(self.id, self._options.encoded)

    def _run(
        self, input: Input, typed: OutputType, options: RunOptions, *, events: bool
    ) -> native.Operation:
        if unknown := options.keys() - RunOptions.__optional_keys__:
            known = "output, attachments or idempotency_key"
            raise TypeError(f"a run has no option `{min(unknown)}`; use {known}")
        attachments = _attachments(options.get("attachments") or [])
        key = options.get("idempotency_key")
        return self._native().run(encode_input(input), typed.schema, key, attachments, events)

    def _event(self, typed: OutputType, message: Message) -> "Event":
        from .. import events

        subject, payload = message
        if subject == "done":
            return events.Done(typed.load_run(payload))
        kind, fields = payload
        return load(events._BY_KIND[kind], {"session": self.id, **decode(fields)})


def _attachments(given: Sequence[_Attachment]) -> list[_Attachment]:
    if isinstance(given, str | bytes | PathLike):
        raise TypeError("`attachments` is a list; put the file in one")
    attachments = list(given)
    for each in attachments:
        match each:
            case str() | PathLike() | bytes() | bytearray() | tuple([str(), bytes() | bytearray()]):
                pass
            case _:
                wanted = "a path, bytes, or a tuple of a name and bytes"
                raise TypeError(f"an attachment is {wanted}, not {type(each).__name__}")
    return attachments


def _call_request(
    tool: str,
    args: Mapping[str, Any] | None,
    id: str | None,
    run: str | None,
    approve: bool | Mapping[str, Any],
    reject: str | None,
    answering: str | None,
) -> str:
    check_type("a call's `tool`", tool, str, "the tool's name")
    check_type("a call's `approve`", approve, bool | Mapping, "a bool, or a dict of arguments")
    for name, text in {"id": id, "run": run, "reject": reject, "answering": answering}.items():
        check_type(f"a call's `{name}`", text, str | None, "a str")
    approved_args = approve if isinstance(approve, Mapping) else None
    if reject is not None and approve is not False:
        raise TypeError("a call is approved or rejected; give `approve` or `reject`, not both")
    request = {
        "tool": tool,
        "args": {} if args is None else args,
        "id": id,
        "run": run,
        "approve": approved_args is not None or approve,
        "approved_args": approved_args,
        "reject": reject,
        "answering": answering,
    }
    return encode("the arguments", request)


def _outcome(outcome: str, text: str) -> CallOutcome:
    fields = decode(outcome)
    call = None if fields["status"] == "waiting" else fields
    return load(CallOutcome, {**fields, "call": call, "text": text})
