"""An agent's tools, inside LlamaIndex.

```python
workflow = FunctionAgent(llm=llm, tools=toolcell.llamaindex.tools(agent))
ctx = Context(workflow)
await ctx.store.set("toolcell_session", "s1")
await workflow.run("Add 2 apples.", ctx=ctx)
```
"""

import asyncio
import copy
import inspect
import logging
from collections.abc import Awaitable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

from . import Agent, CallOutcome, InvalidError, ToolInfo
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

with importing("llamaindex"):
    from llama_index.core.agent.workflow import ToolCall
    from llama_index.core.async_utils import asyncio_run
    from llama_index.core.base.llms.types import (
        ChatMessage,
        DocumentBlock,
        ImageBlock,
        TextBlock,
        ToolCallBlock,
    )
    from llama_index.core.tools import FunctionTool, ToolMetadata, ToolOutput
    from pydantic import BaseModel
    from workflows import Context
    from workflows.events import HumanResponseEvent, InputRequiredEvent

    # LlamaIndex has no public way for a tool to learn which call it is running.
    from workflows.runtime.types.results import (
        AddWaiter,
        StepWorkerStateContextVar,
        WaitingForEvent,
    )

__all__ = ["tools"]

_log = logging.getLogger(__name__)

_Value = TypeVar("_Value")
_Context: TypeAlias = Context[Any]
# The store can only be read with `await`, so a function may be asynchronous.
_Option: TypeAlias = Option[_Value | Awaitable[_Value | None], _Context]

# The keys of `ctx.store`. The last tells this Context's calls from another's in the same session.
_SESSION = "toolcell_session"
_USER = "toolcell_user"
_CONTEXT_ID = "toolcell_context_id"

_store_locks: WeakKeyDictionary[object, asyncio.Lock] = WeakKeyDictionary()

_ADVICE = (
    f'run with a Context after `await ctx.store.set("{_SESSION}", ID)`, '
    "or give `session` to toolcell.llamaindex.tools"
)


def tools(
    agent: Agent,
    *,
    session: _Option[str] = None,
    user: _Option[str] = None,
    context: _Option[Mapping[str, Any]] = None,
    secrets: _Option[Mapping[str, str]] = None,
    attachments: bool = False,
    approval_timeout: float | None = None,
) -> list[Any]:
    """Gives the agent's tools, each a `FunctionTool`, for an agent or an `AgentWorkflow`.

    Each of the first four options is a value, or a function of the workflow's `Context`, which may
    be asynchronous. Outside a workflow it is given `None`.

    Args:
        agent: Whose tools, grants, hooks and database are used.
        session: By default, `toolcell_session` in `ctx.store`. A new conversation that has none is
            given one there.
        user: By default, `toolcell_user` in `ctx.store`.
        context: The values of the agent's `context` scope.
        secrets: The values of its `{secret:NAME}` placeholders.
        attachments: Whether a tool's images and PDFs are blocks of its output. LlamaIndex leaves
            a memory that has one out of a saved Context.
        approval_timeout: A call that nobody has answered after this many seconds is rejected.
    """
    options: Options[Any] = Options(session, user, context, secrets)
    return [_Tool(agent, info, options, attachments, approval_timeout) for info in agent.tools]


class _Tool(FunctionTool):
    def __init__(
        self,
        agent: Agent,
        info: ToolInfo,
        options: Options[Any],
        sends_media: bool,
        approval_timeout: float | None,
    ) -> None:
        super().__init__(async_fn=self._text, metadata=_metadata(info))
        # Agents pass their Context under this name, so an argument named `ctx` stays the model's.
        self.requires_context = True
        self.ctx_param_name = "toolcell_ctx"
        self._agent = agent
        self._options = options
        self._sends_media = sends_media
        self._approval_timeout = approval_timeout

    def __call__(self, /, *args: Any, **kwargs: Any) -> ToolOutput:
        return self.call(*args, **kwargs)

    def call(self, /, *args: Any, **kwargs: Any) -> ToolOutput:
        output: ToolOutput = asyncio_run(self.acall(*args, **kwargs))
        return output

    async def acall(self, /, *args: Any, **kwargs: Any) -> ToolOutput:
        name = self.metadata.get_name()
        if args:
            raise TypeError(f"the tool `{name}` takes its arguments by keyword")
        ctx = kwargs.pop("toolcell_ctx", None)
        if ctx is not None:
            _keep_waiting_unless_answered()
        try:
            lasting_id = await _lasting_id(ctx)
            values = await self._values(ctx)
            session = open_session(self._agent, values, _ADVICE)
            request = Request(session, name, kwargs, lasting_id or new_id(), await _run_id(ctx))
            outcome = await request.acall(partial(self._ask, ctx if lasting_id else None))
            media = await request.amedia(outcome) if self._sends_media else []
        except WaitingForEvent:
            raise
        except Exception as error:
            # LlamaIndex tells only the model of an exception, and this one is the program's to fix.
            _log.error("could not call `%s`: %s", name, error)
            raise
        return ToolOutput(
            tool_name=name,
            blocks=[TextBlock(text=outcome.text), *map(_block, media)],
            raw_input={"args": (), "kwargs": kwargs},
            raw_output=outcome.result,
            is_error=not outcome.ok,
        )

    async def _text(self, /, **kwargs: Any) -> str:
        return (await self.acall(**kwargs)).content

    async def _values(self, ctx: _Context | None) -> dict[str, Any]:
        """Gives the options' values for one call, with their defaults."""
        values = {}
        for name, value in self._options.resolve(ctx).items():
            values[name] = await value if inspect.isawaitable(value) else value
        if ctx is not None and "session" not in values:
            values["session"] = await self._session_of(ctx)
        if ctx is not None and "user" not in values:
            values["user"] = await ctx.store.get(_USER, default=None)
        return values

    async def _session_of(self, ctx: _Context) -> Any:
        """A Context is a conversation, unless the program carries its history from run to run."""
        if (session := await ctx.store.get(_SESSION, default=None)) is not None:
            return session
        history = await _history(ctx)
        names = {info.name for info in self._agent.tools}
        blocks = (block for message in history for block in message.blocks)
        was_used = any(
            isinstance(each, ToolCallBlock) and each.tool_name in names for each in blocks
        )
        was_answered = any(message.role == "assistant" for message in history)
        # An agent sets this key when a step's calls are done, and when a run is.
        is_new = await ctx.store.get("current_tool_calls", default=None) is None
        if was_used or (was_answered and is_new):
            # The calls that follow in this run must not start a session either.
            await ctx.store.set(_SESSION, "")
            raise InvalidError(
                "this conversation began before its Context did, so its Toolcell session is "
                f"unknown; {_ADVICE}"
            )
        return await _kept_id(ctx, _SESSION)

    async def _ask(self, ctx: _Context | None, waiting: CallOutcome) -> Answer:
        if ctx is None:
            return NOBODY_TO_ASK
        pending = waiting.pending[0]
        question = {
            "prefix": f"Allow {pending.tool} with {pending.args!r}? ",
            "id": pending.id,
            "tool": pending.tool,
            "args": pending.args,
        }
        try:
            response = await ctx.wait_for_event(
                HumanResponseEvent,
                waiter_event=InputRequiredEvent(**question),
                waiter_id=pending.id,
                requirements={"id": pending.id},
                timeout=self._approval_timeout,
            )
        except TimeoutError:
            return Answer(reject="nobody approved this call in time")
        return Answer.parse(response.to_dict())


def _block(media: Media) -> ImageBlock | DocumentBlock:
    if media.is_image:
        return ImageBlock(image=media.data, image_mimetype=media.media_type)
    return DocumentBlock(data=media.data, document_mimetype=media.media_type, title=media.name)


def _keep_waiting_unless_answered() -> None:
    """Pauses this step again if it has asked a question, and was woken without the answer to it.

    A restored Context runs each waiting step once more to learn which answer it wants, and until
    then gives it any. Only the run that has the right answer may go on, or else the call could take
    another's approval, or be reported to the model twice.
    """
    step = StepWorkerStateContextVar.get(None)
    if step is None or not isinstance(step.event, ToolCall):
        return
    for waiter in step.state.collected_waiters:
        if waiter.work_item_id != step.state.work_item_id or waiter.timed_out:
            continue
        if waiter.resolved_event is None or waiter.resolved_event.get("id") != waiter.waiter_id:
            again: AddWaiter[HumanResponseEvent] = AddWaiter(
                waiter_id=waiter.waiter_id,
                event_type=HumanResponseEvent,
                requirements={"id": waiter.waiter_id},
            )
            raise WaitingForEvent(again)


@dataclass
class _Metadata(ToolMetadata):
    def get_parameters_dict(self) -> dict[str, Any]:
        """LlamaIndex's own version keeps only five of the schema's keywords."""
        assert self.fn_schema is not None
        return self.fn_schema.model_json_schema()


def _metadata(info: ToolInfo) -> ToolMetadata:
    schema = schema_of(info)

    class Arguments(BaseModel, extra="allow"):
        """LlamaIndex needs a pydantic model. This one shows the schema, which the host checks."""

        @classmethod
        def model_json_schema(cls, *args: Any, **kwargs: Any) -> dict[str, Any]:
            return copy.deepcopy(schema)

    return _Metadata(name=info.name, description=info.description, fn_schema=Arguments)


async def _kept_id(ctx: _Context, key: str) -> str:
    """Gives the id that the store holds under `key`. The first of any parallel calls makes it."""
    kept = await ctx.store.get(key, default=None)
    if kept is None:
        # The store's own `edit_state` would replace the program's `memory` with a copy.
        async with _store_locks.setdefault(ctx.store, asyncio.Lock()):
            kept = await ctx.store.get(key, default=new_id())
            await ctx.store.set(key, kept)
    return str(kept)


async def _history(ctx: _Context) -> list[ChatMessage]:
    memory = await ctx.store.get("memory", default=None)
    return [] if memory is None else await memory.aget_all()


async def _lasting_id(ctx: _Context | None) -> str | None:
    """Gives an id that stays the same when the workflow runs this call's step again, if any.

    LlamaIndex gives a tool no id. Its agents run each call as a step of its own, however, and a
    Context numbers its steps across all of its runs. Two copies of a saved Context give the same
    numbers, so the id also depends on the user's message.
    """
    step = StepWorkerStateContextVar.get(None)
    if ctx is None or step is None or not isinstance(step.event, ToolCall):
        return None
    message = await ctx.store.get("user_msg_str", default=None)
    run = digest((await _kept_id(ctx, _CONTEXT_ID), message))
    return joined_id(run, step.state.work_item_id, step.event.tool_id)


async def _run_id(ctx: _Context | None) -> str | None:
    """A run is all that comes of one user message. The workflow's own id changes on a restore."""
    if ctx is None:
        return None
    said = [message.content for message in await _history(ctx) if message.role == "user"]
    if not said:
        return None
    return digest((await _kept_id(ctx, _CONTEXT_ID), said))
