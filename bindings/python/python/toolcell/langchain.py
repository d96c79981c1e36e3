"""An agent's tools, inside LangChain and LangGraph.

```python
graph = create_agent(model, tools=toolcell.langchain.tools(agent), checkpointer=saver)
graph.invoke({"messages": "Add 2 apples."}, {"configurable": {"thread_id": "s1"}})
```
"""

import asyncio
import logging
from base64 import b64encode
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias
from weakref import WeakValueDictionary

from . import Agent, CallOutcome, ToolInfo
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

with importing("langchain"):
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
    from langchain_core.runnables import RunnableConfig, ensure_config
    from langchain_core.tools import BaseTool, ToolException

    # LangGraph has no public way to read the answer to an interrupt by its id. See `_Call.ask`.
    from langgraph._internal._constants import CONFIG_KEY_RESUME_MAP, CONFIG_KEY_SCRATCHPAD
    from langgraph.constants import CONFIG_KEY_CHECKPOINTER
    from langgraph.errors import GraphInterrupt
    from langgraph.prebuilt import ToolRuntime
    from langgraph.runtime import Runtime, get_runtime
    from langgraph.types import Interrupt
    from pydantic import PrivateAttr

__all__ = ["tools"]

_log = logging.getLogger(__name__)

_Runtime: TypeAlias = ToolRuntime[Any, Any]
# A `ToolMessage`'s content and artifact.
_Response: TypeAlias = tuple[str | list[dict[str, Any]], Any]

_ADVICE = (
    'invoke with the config {"configurable": {"thread_id": ID}}, '
    "or give `session` to toolcell.langchain.tools"
)


def tools(
    agent: Agent,
    *,
    session: Option[str, _Runtime] = None,
    user: Option[str, _Runtime] = None,
    context: Option[Mapping[str, Any], _Runtime] = None,
    secrets: Option[Mapping[str, str], _Runtime] = None,
    attachments: bool = False,
) -> list[BaseTool]:
    """Gives the agent's tools, for `create_agent`, `ToolNode` or `bind_tools`.

    Each of the first four options is a value, or a function of the call's `ToolRuntime`.

    Args:
        agent: Whose tools, grants, hooks and database are used.
        session: By default, the config's `thread_id`.
        user: By default, `user_id` in the graph's context.
        context: The values of the agent's `context` scope.
        secrets: The values of its `{secret:NAME}` placeholders.
        attachments: Whether a tool's images and PDFs go in its `ToolMessage`. OpenAI's Chat
            Completions API refuses a request that has them there.
    """
    options: Options[_Runtime] = Options(session, user, context, secrets)
    return [_Tool(agent, info, options, attachments) for info in agent.tools]


class _Tool(BaseTool):
    handle_tool_error: bool = True
    response_format: Literal["content_and_artifact"] = "content_and_artifact"

    _agent: Agent = PrivateAttr()
    _options: Options[_Runtime] = PrivateAttr()
    _sends_media: bool = PrivateAttr()

    def __init__(
        self, agent: Agent, info: ToolInfo, options: Options[_Runtime], sends_media: bool
    ) -> None:
        super().__init__(name=info.name, description=info.description, args_schema=schema_of(info))
        self._agent = agent
        self._options = options
        self._sends_media = sends_media

    @property
    def func(self) -> Callable[..., Any]:
        """`ToolNode` reads this function's annotations to learn what to inject."""
        return self._run

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        """Raises only once the node's other calls have ended, as in a synchronous `ToolNode`.

        An asynchronous one ends at its first exception, and an interrupt is one. The graph could
        then be resumed before another call had stored its answer, and that call would ask again.
        """
        node = _NodeCalls.of(config)
        try:
            with node:
                return await super().ainvoke(input, config, **kwargs)
        except Exception:
            await node.all_ended.wait()
            raise

    def _to_args_and_kwargs(
        self, tool_input: str | dict[str, Any], tool_call_id: str | None
    ) -> tuple[tuple[str, ...], dict[str, Any]]:
        # The model's arguments travel as one value, so that LangChain cannot take one that is
        # named `config`, `runtime` or `run_manager` for its own.
        _, args = super()._to_args_and_kwargs(tool_input, tool_call_id)
        runtime = args.pop("toolcell_runtime", None)
        if not isinstance(runtime, ToolRuntime):
            runtime = None
        return (), {"toolcell_args": args, "toolcell_id": tool_call_id, "toolcell_runtime": runtime}

    def _run(
        self, toolcell_args: dict[str, Any], toolcell_id: str | None, toolcell_runtime: _Runtime
    ) -> _Response:
        call = self._prepare(toolcell_args, toolcell_runtime or _runtime_by_hand(toolcell_id))
        outcome = call.request.call(call.ask)
        return _response(outcome, call.request.media(outcome) if self._sends_media else [])

    async def _arun(
        self, toolcell_args: dict[str, Any], toolcell_id: str | None, toolcell_runtime: _Runtime
    ) -> _Response:
        call = self._prepare(toolcell_args, toolcell_runtime or _runtime_by_hand(toolcell_id))
        outcome = await call.request.acall(call.ask)
        return _response(outcome, await call.request.amedia(outcome) if self._sends_media else [])

    def _prepare(self, args: dict[str, Any], runtime: _Runtime) -> "_Call":
        defaults = {
            "session": runtime.config.get("configurable", {}).get("thread_id"),
            "user": _field(runtime.context, "user_id"),
        }
        session = open_session(self._agent, defaults | self._options.resolve(runtime), _ADVICE)
        messages = _messages(runtime.state)
        message = _message_that_called(messages, runtime.tool_call_id)
        lasting_id = _lasting_id(runtime, message)
        request = Request(session, self.name, args, lasting_id or new_id(), _run_id(messages))
        return _Call(request, runtime, can_resume=lasting_id is not None)


class _NodeCalls:
    """Counts the asynchronous calls that one run of a node has in flight. Each is a `with`."""

    def __init__(self) -> None:
        self.all_ended = asyncio.Event()
        self._count = 0

    @staticmethod
    def of(config: RunnableConfig | None) -> "_NodeCalls":
        node_run = getattr(ensure_config(config).get("callbacks"), "parent_run_id", None)
        if node_run is None:
            return _NodeCalls()
        return _calls_by_node.setdefault((asyncio.get_running_loop(), node_run), _NodeCalls())

    def __enter__(self) -> None:
        self._count += 1
        self.all_ended.clear()

    def __exit__(self, *_: object) -> None:
        self._count -= 1
        if self._count == 0:
            self.all_ended.set()


_calls_by_node: WeakValueDictionary[Hashable, _NodeCalls] = WeakValueDictionary()


@dataclass(frozen=True)
class _Call:
    """A request, and what is needed to ask a person about it."""

    request: Request
    runtime: _Runtime
    can_resume: bool

    def ask(self, waiting: CallOutcome) -> Answer:
        """Gives the answer that the graph was resumed with, or else interrupts the graph.

        LangGraph's `interrupt()` pairs answers with questions by their order within a node. The
        calls of a `ToolNode` run in no fixed order, and a finished one does not ask again, so that
        would let one call's approval go to another. Here each question has an id of its own.

        An answer without an id never counts. The checkpoint keeps such an answer and offers it each
        time the graph goes on, so it may be older than the question.
        """
        configurable = self.runtime.config.get("configurable", {})
        if not self.can_resume or not configurable.get(CONFIG_KEY_CHECKPOINTER):
            return NOBODY_TO_ASK

        pending = waiting.pending[0]
        question = {"id": pending.id, "tool": pending.tool, "args": pending.args}
        # LangGraph knows an interrupt's id by its form, which is 32 hexadecimal digits.
        interrupt_id = digest((self.request.tool, question))
        answers = configurable.get(CONFIG_KEY_RESUME_MAP) or {}
        scratchpad = configurable[CONFIG_KEY_SCRATCHPAD]
        if interrupt_id in answers:
            # An ignored answer without an id must not pass to the node's own `interrupt()`.
            scratchpad.get_null_resume(True)
            return Answer.parse(answers[interrupt_id])

        if waiting.repeated and not answers and scratchpad.get_null_resume(False) is not None:
            _log.warning(
                "an answer without an id may be meant for another question, so `%s` is still "
                "waiting; resume with Command(resume={interrupt.id: answer})",
                pending.tool,
            )
        raise GraphInterrupt([Interrupt(question, id=interrupt_id)])


def _runtime_by_hand(call_id: str | None) -> _Runtime:
    """Stands in for what `ToolNode` injects, when a program invokes the tool itself."""
    config = ensure_config()
    graph: Runtime[Any] = get_runtime() or Runtime()
    return ToolRuntime(
        state={},
        context=graph.context,
        config=config,
        stream_writer=graph.stream_writer,
        tool_call_id=call_id,
        store=graph.store,
        execution_info=graph.execution_info,
        server_info=graph.server_info,
    )


def _field(holder: object, name: str) -> Any:
    """A graph's state and context can each be a dict or an object."""
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def _messages(state: object) -> list[Any]:
    return state if isinstance(state, list) else _field(state, "messages") or []


def _message_that_called(messages: list[Any], call_id: str | None) -> AIMessage | None:
    """Gives the model's latest message, if it made this call and the call has no result yet."""
    for message in reversed(messages):
        if isinstance(message, ToolMessage) and message.tool_call_id == call_id:
            return None
        if isinstance(message, AIMessage):
            return message if any(call["id"] == call_id for call in message.tool_calls) else None
    return None


def _lasting_id(runtime: _Runtime, message: AIMessage | None) -> str | None:
    """Gives an id that a retry keeps, and that a later `call_0` does not share, if there is one."""
    if runtime.tool_call_id is None:
        return None
    if message is not None and message.id:
        return joined_id(message.id, runtime.tool_call_id)
    if runtime.execution_info is not None:
        return joined_id(runtime.execution_info.task_id, runtime.tool_call_id)
    return None


def _run_id(messages: list[Any]) -> str | None:
    """A run is all that comes of one user message."""
    for message in reversed(messages):
        if isinstance(message, HumanMessage):
            return joined_id(message.id) if message.id else None
    return None


def _response(outcome: CallOutcome, media: list[Media]) -> _Response:
    if not outcome.ok:
        raise ToolException(outcome.text)
    if not media:
        return outcome.text, outcome.result
    return [{"type": "text", "text": outcome.text}, *map(_block, media)], outcome.result


def _block(media: Media) -> dict[str, Any]:
    content = {"base64": b64encode(media.data).decode(), "mime_type": media.media_type}
    if media.is_image:
        return {"type": "image", **content}
    return {"type": "file", **content, "extras": {"filename": media.name}}
