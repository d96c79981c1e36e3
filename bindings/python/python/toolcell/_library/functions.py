"""Runs the Python functions that the host calls: trusted tools, hooks and models."""

import inspect
import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from contextvars import Context
from itertools import count
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from _toolcell.native import Builder, Invocation

from .._errors import ToolError, explain
from .._json import dumps
from .errors import TooLongError

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop
    from concurrent.futures import Future
    from logging import Logger

# The host knows a function only by its number. The agent that has the function keeps it alive.
_BY_NUMBER: WeakValueDictionary[int, "Function"] = WeakValueDictionary()
_NUMBERS = count()


def logger() -> "Logger":
    import logging

    return logging.getLogger("toolcell")


class Function(ABC):
    """A user's function, with the way to call it and to report its result."""

    def __init__(self, description: str, body: Callable[..., object]) -> None:
        self.description = description
        self.is_async = inspect.iscoroutinefunction(body)
        # A decorator's plain wrapper returns the coroutine of the function that it wraps.
        self.needs_loop = self.is_async or inspect.iscoroutinefunction(inspect.unwrap(body))
        self.number = next(_NUMBERS)
        _BY_NUMBER[self.number] = self

    @abstractmethod
    def add_to(self, builder: Builder) -> Builder:
        """Tells the host of the function."""

    @abstractmethod
    def start(self, invocation: Invocation) -> object:
        """Calls the function, and returns its result or an awaitable of that."""


class FunctionCall:
    """One call of a function.

    A plain function has a thread of its own, so it may block, or run another agent. A coroutine
    runs on the event loop that `find_loop` gives.
    """

    def __init__(
        self, invocation: Invocation, find_loop: Callable[[], "AbstractEventLoop"]
    ) -> None:
        self._invocation = invocation
        self._find_loop = find_loop
        self._task: Future[None] | None = None

    def begin(self, context: Context) -> None:
        function = _BY_NUMBER.get(self._invocation.function)
        if function is None:
            self._invocation.fail("the agent has been closed")
        elif function.is_async:
            context.run(self._call, function)
        else:
            # As a daemon, it cannot keep the process alive after a Ctrl-C.
            thread = threading.Thread(target=context.run, args=(self._call, function), daemon=True)
            thread.start()

    def release(self, was_answered: bool) -> None:
        """Cancels a late coroutine. A thread cannot be stopped, but it gets no more state."""
        if self._task is not None and not was_answered:
            self._task.cancel()

    def _call(self, function: Function) -> None:
        try:
            result = function.start(self._invocation)
            if inspect.isawaitable(result):
                import asyncio

                finishing = self._finish(function, result)
                self._task = asyncio.run_coroutine_threadsafe(finishing, self._find_loop())
            else:
                self._invocation.succeed(dumps(result))
        except BaseException as error:  # The host must get an answer, even to `SystemExit`.
            self._fail(function, error)

    async def _finish(self, function: Function, result: Awaitable[object]) -> None:
        try:
            self._invocation.succeed(dumps(await result))
        except (Exception, SystemExit) as error:
            self._fail(function, error)
        except BaseException as error:
            self._invocation.fail(explain(error))
            raise

    def _fail(self, function: Function, error: BaseException) -> None:
        if isinstance(error, TooLongError):
            self._invocation.fail_as_too_long(explain(error))
            return
        if not isinstance(error, ToolError):
            logger().error("%s raised an exception", function.description, exc_info=error)
        self._invocation.fail(explain(error))
