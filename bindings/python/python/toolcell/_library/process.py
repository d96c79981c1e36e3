"""This process's link to the host: its runtime, the thread that reads its messages, and forks."""

import os
import sys
import threading
from collections.abc import Callable, Hashable
from contextvars import Context, copy_context
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from _toolcell import native

from .errors import ConflictError
from .functions import FunctionCall, logger

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Deliver = Callable[[tuple[str, Any]], object]

Turn = Hashable
"""Names the session whose turn an operation needs, if a coroutine may hold it. Else `None`."""


class _Caller(NamedTuple):
    """Whoever started an operation. Its tools and hooks get their loop and context variables."""

    number: int
    work: native.Work
    loop: "AbstractEventLoop | None"
    """The loop that was running on its thread, if one was."""
    is_awaiting: bool
    """Whether that loop goes on meanwhile."""
    context: Context
    turn: Turn
    agents: list[native.Agent]
    """An agent that is closed with work in flight must still be prepared for a fork."""


class Process:
    """All that does not survive a fork. A child makes its own when it first needs the host."""

    def __init__(self) -> None:
        # The native half of each `Agent` that this process has used.
        self.agents: dict[Hashable, native.Agent] = {}
        self.opening = threading.RLock()
        self._runtime = native.Runtime()
        self._numbers = count()
        self._callers: dict[int, _Caller] = {}
        self._inboxes: dict[int, Deliver] = {}
        self._calls: dict[int, FunctionCall] = {}
        self._own_loops: list[AbstractEventLoop] = []
        self._starting_loop = threading.Lock()
        self._last_progress = ""
        threading.Thread(target=self._read_messages, name="toolcell", daemon=True).start()

    def run(self, operation: native.Operation, turn: Turn) -> Any:
        """Blocks until an operation that has no events ends, and gives its result."""
        caller = self._add_caller(turn, is_awaiting=False)
        try:
            return caller.work.run(operation)
        finally:
            self._forget(caller)

    def start(
        self, operation: native.Operation, deliver: Deliver, turn: Turn, is_awaiting: bool
    ) -> native.Work:
        """Starts an operation. `deliver` gets each "event" of it, and then "done" or "failed"."""
        caller = self._add_caller(turn, is_awaiting)
        self._inboxes[caller.number] = deliver
        caller.work.start(operation)
        return caller.work

    def _add_caller(self, turn: Turn, is_awaiting: bool) -> _Caller:
        number = next(self._numbers)
        work = self._runtime.work(number)
        agents = list(self.agents.values())
        caller = _Caller(number, work, _running_loop(), is_awaiting, copy_context(), turn, agents)
        if caller.loop is not None and turn is not None and not is_awaiting:
            self._check_can_block(caller)
        self._callers[number] = caller
        return caller

    def _forget(self, caller: _Caller) -> None:
        if caller.work.can_forget_caller():
            del self._callers[caller.number]

    def agents_in_use(self) -> set[native.Agent]:
        agents = set(self.agents.values())
        for caller in list(self._callers.values()):
            agents.update(caller.agents)
        return agents

    def _check_can_block(self, caller: _Caller) -> None:
        for number, other in list(self._callers.items()):
            is_rival = other.loop is caller.loop and other.turn == caller.turn
            if is_rival and other.is_awaiting and number in self._inboxes:
                raise ConflictError(
                    "this would block the event loop while it waits for a run that needs that "
                    "loop; await `arun`, `acall` or `aset`, or use `asyncio.to_thread`"
                )

    def _read_messages(self) -> None:
        while True:
            try:
                self._handle(*self._runtime.receive())
            except Exception:
                # Every caller depends on this thread, so it goes on.
                logger().exception("a message from the host was lost")

    def _handle(self, subject: str, number: int, payload: Any) -> None:
        match subject:
            case "event":
                self._inboxes[number]((subject, payload))
            case "done" | "failed":
                self._forget(self._callers[number])
                self._inboxes.pop(number)((subject, payload))
            case "forget":
                del self._callers[number]
            case "invoke":
                self._invoke(number, payload)
            case "release":
                if call := self._calls.pop(number, None):
                    call.release(was_answered=payload)
            case "log":
                logger().log(number, "%s", payload)
            case "progress":
                self._show_progress(payload)

    def _invoke(self, number: int, invocation: native.Invocation) -> None:
        caller = None
        if invocation.caller is not None:
            caller = self._callers.get(invocation.caller)
            if caller is None:
                return  # The operation ended before this message was read.

        def find_loop() -> "AbstractEventLoop":
            if caller and caller.loop and caller.is_awaiting:
                return caller.loop
            return self._background_loop(blocked=caller.loop if caller else None)

        call = FunctionCall(invocation, find_loop)
        call.begin(caller.context.copy() if caller else Context())
        self._calls[number] = call

    def _background_loop(self, blocked: "AbstractEventLoop | None") -> "AbstractEventLoop":
        """Runs coroutines for callers that block. It lasts, so a tool can keep a client.

        If one of those coroutines is itself such a caller, it is given the next loop.
        """
        import asyncio

        with self._starting_loop:
            index = self._own_loops.index(blocked) + 1 if blocked in self._own_loops else 0
            if index == len(self._own_loops):
                loop = asyncio.new_event_loop()
                threading.Thread(target=loop.run_forever, daemon=True).start()
                self._own_loops.append(loop)
            return self._own_loops[index]

    def _show_progress(self, doing: str) -> None:
        """Slow work is done only once for a plugin, but a person should not be left to wonder."""
        if doing == self._last_progress:
            return
        self._last_progress = doing
        logger().info("%s", doing)
        if sys.stderr is not None and sys.stderr.isatty():
            print(f"toolcell: {doing}", file=sys.stderr)


def _running_loop() -> "AbstractEventLoop | None":
    if "asyncio" not in sys.modules:
        return None
    import asyncio

    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


_process: Process | None = None
# Held while the process is being made, and from before a fork until after it.
_lock = threading.Lock()
_fork_guards: list[native.ForkGuard] = []


def current() -> Process:
    global _process
    if _process is None:
        with _lock:
            if _process is None:
                native.set_library_file(Path(native.__file__))
                _process = Process()
    return _process


def release_agent(key: Hashable) -> None:
    if _process is not None:
        _process.agents.pop(key, None)


def _before_fork() -> None:
    _lock.acquire()
    if _process is not None:
        _fork_guards.extend(agent.prepare_to_fork() for agent in _process.agents_in_use())


def _after_fork_in_parent() -> None:
    while _fork_guards:
        _fork_guards.pop().in_parent()
    _lock.release()


def _after_fork_in_child() -> None:
    global _process
    while _fork_guards:
        _fork_guards.pop().in_child()
    _process = None
    _lock.release()


os.register_at_fork(
    before=_before_fork, after_in_parent=_after_fork_in_parent, after_in_child=_after_fork_in_child
)
