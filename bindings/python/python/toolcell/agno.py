"""An agent's tools, inside Agno.

```python
assistant = agno.agent.Agent(model=model, tools=toolcell.agno.tools(agent))
assistant.run("Add 2 apples.", session_id="s1", user_id="ada")
```
"""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

from . import Agent, CallOutcome, InvalidError, Session, ToolInfo
from ._adapters import (
    NOBODY_TO_ASK,
    Answer,
    Media,
    Option,
    Options,
    Request,
    digest,
    joined_id,
    new_id,
    open_session,
    schema_of,
)
from ._extras import importing

with importing("agno"):
    from agno.agent import Agent as Assistant
    from agno.exceptions import AgentRunException
    from agno.media import File, Image
    from agno.models.message import Message
    from agno.run import RunContext
    from agno.team import Team
    from agno.tools import Toolkit
    from agno.tools.function import Function, FunctionCall, ToolResult

__all__ = ["tools"]

_ADVICE = (
    "run the tool in an Agno agent with a `session_id`, or give `session` to toolcell.agno.tools"
)

_CHANGED = Answer(reject="a hook changed this call's arguments, and nobody has approved those")

_WORDS = {"true": True, "false": False, "none": None, "null": None}
"""Agno replaces an argument that is one of these strings with the value."""


_SCRIPT_TOOL = "run_python"

_CONTINUE_TOOL = ToolInfo(
    name="continue_python",
    description=(
        f"Ask a person to approve the call at which a script of `{_SCRIPT_TOOL}` waits, and then "
        "run the rest of the script. Use it only with the arguments that the script's result gave."
    ),
    input_schema={
        "type": "object",
        "properties": {
            "tool": {"type": "string"},
            "args": {"type": "object"},
            "ticket": {"type": "string"},
        },
        "required": ["tool", "args", "ticket"],
        "additionalProperties": False,
    },
    output_schema=None,
    reads=[],
    writes=[],
    origins=[],
    annotations=None,
    approve=True,
)


def tools(
    agent: Agent,
    *,
    session: Option[str, RunContext] = None,
    user: Option[str, RunContext] = None,
    context: Option[Mapping[str, Any], RunContext] = None,
    secrets: Option[Mapping[str, str], RunContext] = None,
    attachments: bool = False,
    script_approvals: bool = True,
) -> list[Toolkit]:
    """Gives the agent's tools, for an Agno `Agent` or `Team`.

    Each is a toolkit with its name, because only a toolkit can serve both `run` and `arun`. Each of
    the first four options is a value, or a function of the call's `RunContext`.

    Args:
        agent: Whose tools, grants, hooks and database are used.
        session: By default, the run's `session_id`.
        user: By default, the run's `user_id`.
        context: The values of the agent's `context` scope.
        secrets: The values of its `{secret:NAME}` placeholders.
        attachments: Whether the model is sent a tool's images and PDFs.
        script_approvals: Whether a script's call can wait for approval. The model is then shown
            its arguments, and asks for it with the tool `continue_python`. If not, it is rejected.
    """
    options: Options[RunContext] = Options(session, user, context, secrets)
    toolkits = []
    for info in agent.tools:
        toolkit = Toolkit(name=info.name)
        may_wait = script_approvals and info.name == _SCRIPT_TOOL
        _Tool(agent, info, options, attachments, may_wait).add_to(toolkit)
        if may_wait:
            _ContinueTool(agent, _CONTINUE_TOOL, options, attachments, may_wait).add_to(toolkit)
        toolkits.append(toolkit)
    return toolkits


class _Call(NamedTuple):
    """A request, and what answers it when it waits for approval."""

    request: Request
    ask: Callable[[CallOutcome], Answer | None]


@dataclass(frozen=True, eq=False)
class _Tool:
    agent: Agent
    info: ToolInfo
    options: Options[RunContext]
    sends_media: bool
    may_wait: bool
    """Whether it is a script whose calls can be left waiting for `_ContinueTool`."""

    def add_to(self, toolkit: Toolkit) -> None:
        toolkit.functions[self.info.name] = self._function(self._run)
        toolkit.async_functions[self.info.name] = self._function(self._arun)

    def _function(self, entrypoint: Callable[..., Any]) -> Function:
        return Function(
            name=self.info.name,
            description=self.info.description,
            parameters=schema_of(self.info),
            entrypoint=entrypoint,
            requires_confirmation=self.info.approve,
            # Without these two, Agno rewrites the schema's `required` and `additionalProperties`.
            skip_entrypoint_processing=True,
            strict=False,
        )

    # Agno injects by a parameter's name or by its type. These use the types, so an argument named
    # `agent`, `team`, `images`, `files` or `run_context` stays the model's.
    def _run(self, /, toolcell_run: RunContext | None, fc: Any, **args: Any) -> str | ToolResult:
        run = toolcell_run or _no_run()
        request, ask = self._prepare(args, run, fc, run.messages or [])
        outcome = request.call(ask)
        return _response(request, outcome, request.media(outcome) if self.sends_media else [])

    async def _arun(
        self,
        /,
        toolcell_run: RunContext | None,
        toolcell_owner: Assistant | Team | None,
        fc: Any,
        **args: Any,
    ) -> str | ToolResult:
        run = toolcell_run or _no_run()
        messages = run.messages or await _paused_messages(toolcell_owner, run, fc)
        request, ask = self._prepare(args, run, fc, messages)
        outcome = await request.acall(ask)
        media = await request.amedia(outcome) if self.sends_media else []
        return _response(request, outcome, media)

    def _session(self, run: RunContext) -> Session:
        defaults = {"session": run.session_id, "user": run.user_id}
        return open_session(self.agent, defaults | self.options.resolve(run), _ADVICE)

    def _prepare(
        self, args: dict[str, Any], run: RunContext, fc: object, messages: list[Message]
    ) -> _Call:
        session, name, run_id = self._session(run), self.info.name, joined_id(run.run_id)
        if not isinstance(fc, FunctionCall):
            # The tool has an argument of this name, and Agno gave that in place of the call.
            request = Request(session, name, args | {"fc": fc}, new_id(), run_id)
            return _Call(request, _nobody_to_ask)

        message = _message_that_called(messages, fc)
        if message is not None:
            args = _with_words_restored(args, message, fc)
        request = Request(session, name, args, _lasting_id(run, message, fc), run_id)
        # A run that `acontinue_run` continued has no messages.
        is_from_loop = message is not None or (run.messages is None and fc.call_id is not None)
        if not is_from_loop:
            return _Call(request, _nobody_to_ask)

        # Agno's loop runs a function that requires confirmation only after it has been given.
        is_confirmed = bool(fc.function.requires_confirmation)
        return _Call(request, partial(self._ask, request, is_confirmed))

    def _ask(self, request: Request, is_confirmed: bool, waiting: CallOutcome) -> Answer | None:
        """Agno can ask only before a tool starts, so its confirmation is all that there is."""
        pending = waiting.pending[0]
        if pending.tool != request.tool:
            return None if self.may_wait else NOBODY_TO_ASK
        if not is_confirmed:
            return NOBODY_TO_ASK
        return Answer(approve=True) if pending.args == request.args else _CHANGED


class _ContinueTool(_Tool):
    """Approves the call at which a script waits, and so continues the script.

    Agno cannot pause a tool that has started. So a script that waits tells the model to call this
    tool, which needs confirmation, with the waiting call as its arguments. Only what the person
    then confirms is run, whatever the model copied.
    """

    def _prepare(
        self, args: dict[str, Any], run: RunContext, fc: object, messages: list[Message]
    ) -> _Call:
        match args:
            case {"tool": str(tool), "args": dict(confirmed_args), "ticket": str(text)}:
                ticket = _Ticket.parse(text)
            case _:
                raise InvalidError("give `tool`, `args` and `ticket` as the script's result did")
        script = ticket.find_script(messages)
        session, run_id = self._session(run), joined_id(run.run_id)
        request = Request(session, _SCRIPT_TOOL, script, ticket.call_id, run_id)
        if not (isinstance(fc, FunctionCall) and fc.function.requires_confirmation):
            return _Call(request, _nobody_to_ask)

        def ask(waiting: CallOutcome) -> Answer | None:
            pending = waiting.pending[0]
            if ticket != _Ticket.of(request, waiting) or tool != pending.tool:
                return None
            return Answer(approve=True if pending.args == confirmed_args else confirmed_args)

        return _Call(request, ask)


class _Ticket(NamedTuple):
    """Names one question of one script, in a text that is short enough for a model to copy."""

    call_id: str
    script_digest: str
    question_digest: str

    @classmethod
    def of(cls, request: Request, waiting: CallOutcome) -> Self:
        script_digest = _short_digest(request.id, request.args)
        return cls(request.id, script_digest, _short_digest(waiting.pending[0].id))

    @classmethod
    def parse(cls, text: str) -> Self:
        parts = text.rsplit("#", 2)
        if len(parts) != 3:
            raise InvalidError("give `ticket` exactly as the script's result did")
        return cls(*parts)

    def __str__(self) -> str:
        return "#".join(self)

    def find_script(self, messages: list[Message]) -> dict[str, Any]:
        """Gives the arguments with which the model began the script."""
        for message in reversed(messages):
            for call in message.tool_calls or []:
                args = _arguments_of(call)
                if _short_digest(self.call_id, args) == self.script_digest:
                    return args
        raise InvalidError(
            "no script in this conversation has that `ticket`; either it was not copied exactly, "
            "or the program called `acontinue_run` on an Agno agent that has no `db`"
        )


def _short_digest(*values: object) -> str:
    return digest(values)[:8]


def _nobody_to_ask(waiting: CallOutcome) -> Answer:
    return NOBODY_TO_ASK


def _no_run() -> RunContext:
    """Stands in for the run, when a program executes the function itself."""
    return RunContext(run_id=new_id(), session_id="", messages=[])


async def _paused_messages(
    owner: Assistant | Team | None, run: RunContext, fc: object
) -> list[Message]:
    """`acontinue_run` gives `run` no messages, but the stored run has a confirmed call's."""
    if run.messages is not None or owner is None or owner.db is None:
        return []
    if not isinstance(fc, FunctionCall) or not fc.function.requires_confirmation:
        return []
    stored = await owner.aget_run_output(run.run_id, session_id=run.session_id)
    return [] if stored is None else stored.messages or []


def _message_that_called(messages: list[Message], fc: FunctionCall) -> Message | None:
    """Gives the latest message that made a call with this id and tool, if there is one."""
    callers = [each for each in reversed(messages) if _as_sent(each, fc)]
    if fc.function.requires_confirmation:
        # A confirmation may be sent again after the run has gone on, and the model has reused the
        # call's id. Only the arguments then tell which call it was for.
        for message in callers:
            args = _with_words_restored(fc.arguments or {}, message, fc)
            if not message.from_history and args == _arguments_of(_as_sent(message, fc)):
                return message
    return next(iter(callers), None)


def _as_sent(message: Message, fc: FunctionCall) -> dict[str, Any]:
    """Gives the call as the model sent it, or nothing if this message did not make it."""
    if message.role != "assistant":
        return {}
    for call in message.tool_calls or []:
        name = call.get("function", {}).get("name")
        if call.get("id") == fc.call_id and name == fc.function.name:
            return call
    return {}


def _arguments_of(call: dict[str, Any]) -> dict[str, Any]:
    """Agno also accepts arguments that are empty, or are not a JSON object. Those give `{}`."""
    with suppress(KeyError, TypeError, ValueError):
        arguments = json.loads(call["function"]["arguments"])
        if isinstance(arguments, dict):
            return arguments
    return {}


def _lasting_id(run: RunContext, message: Message | None, fc: FunctionCall) -> str:
    """Gives an id that a retry keeps, and that a later `call_0` does not share.

    The message's id is not quite enough. When asynchronous tool hooks overlap, Agno leaves an old
    copy of the messages in `run`, so a later call can be traced to an earlier message. The run
    therefore keeps the id that each of its calls was given, and gives none twice.
    """
    given: dict[str, FunctionCall] = vars(run).setdefault("_toolcell_calls", {})
    for call_id, call in given.copy().items():
        if call is fc:
            return call_id
    call_id = new_id() if message is None else joined_id(message.id, fc.call_id)
    if call_id in given:
        call_id = new_id()
    given[call_id] = fc
    return call_id


def _with_words_restored(
    args: dict[str, Any], message: Message, fc: FunctionCall
) -> dict[str, Any]:
    """Puts back each string, such as "None", that Agno replaced with a value."""
    restored = dict(args)
    for name, value in _arguments_of(_as_sent(message, fc)).items():
        word = value.strip().lower() if isinstance(value, str) else None
        if word in _WORDS and name in args and args[name] is _WORDS[word]:
            restored[name] = value
    return restored


def _response(request: Request, outcome: CallOutcome, media: list[Media]) -> str | ToolResult:
    if outcome.status == "waiting":
        pending, ticket = outcome.pending[0], _Ticket.of(request, outcome)
        question = {"tool": pending.tool, "args": pending.args, "ticket": str(ticket)}
        return (
            f"{outcome.text}\n\nTo ask the person and continue the script, call "
            f"`{_CONTINUE_TOOL.name}` with exactly these arguments:\n"
            f"{json.dumps(question, ensure_ascii=False)}"
        )
    if not outcome.ok:
        # Agno gives this to the model as a failed call, and logs no traceback for it.
        raise AgentRunException(outcome.text)
    if not media:
        return outcome.text
    images, files = [], []
    for each in media:
        if each.is_image:
            kind = each.media_type.removeprefix("image/")
            images.append(Image(content=each.data, mime_type=each.media_type, format=kind))
        else:
            files.append(File(content=each.data, mime_type=each.media_type, filename=each.name))
    return ToolResult(content=outcome.text, images=images, files=files)
