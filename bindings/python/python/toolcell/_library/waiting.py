"""Waits for an operation of the host, in a thread or in a coroutine.

A caller who leaves early, by Ctrl-C, by cancellation or by closing a stream, cancels the operation.
"""

from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import aclosing, suppress
from operator import itemgetter
from queue import SimpleQueue
from typing import Any, TypeVar

from _toolcell.native import Operation

from . import process
from .process import Turn
from .values import decode

Message = tuple[str, Any]
T = TypeVar("T")


def follow(
    operation: Operation, turn: Turn, convert: Callable[[Message], T]
) -> Generator[T, None, None]:
    """Converts and yields `("event", event)` for each event, and then `("done", result)`."""
    inbox: SimpleQueue[Message] = SimpleQueue()
    work = process.current().start(operation, inbox.put, turn, is_awaiting=False)
    try:
        while (message := inbox.get())[0] == "event":
            yield convert(message)
    except BaseException:
        work.cancel()
        # The process may be about to exit, and the run's end should be stored first.
        work.join()
        raise
    yield convert(_unless_failed(message))


async def afollow(
    operation: Operation, turn: Turn, convert: Callable[[Message], T]
) -> AsyncGenerator[T, None]:
    """As `follow`. Wrap it in no generator, or a loop's shutdown would close both at once."""
    import asyncio

    loop = asyncio.get_running_loop()
    inbox: asyncio.Queue[Message] = asyncio.Queue()

    def deliver(message: Message) -> None:
        with suppress(RuntimeError):  # The loop has been closed, so nobody is waiting.
            loop.call_soon_threadsafe(inbox.put_nowait, message)

    work = process.current().start(operation, deliver, turn, is_awaiting=True)
    try:
        while (message := await inbox.get())[0] == "event":
            yield convert(message)
    except BaseException:
        work.cancel()
        await asyncio.to_thread(work.join)
        raise
    yield convert(_unless_failed(message))


def wait(operation: Operation, turn: Turn = None) -> Any:
    """The result of an operation that has no events."""
    return process.current().run(operation, turn)


async def async_wait(operation: Operation, turn: Turn = None) -> Any:
    """As `wait`."""
    async with aclosing(afollow(operation, turn, itemgetter(1))) as results:
        return await anext(results)


def wait_for_json(operation: Operation, turn: Turn = None) -> Any:
    return decode(wait(operation, turn))


def _unless_failed(message: Message) -> Message:
    subject, payload = message
    if subject == "failed":
        raise payload
    return message
