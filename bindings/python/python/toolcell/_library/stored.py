"""Stored state, outside any run."""

from collections.abc import Callable, Mapping
from typing import Any

from _toolcell import native

from .process import Turn
from .values import decode, encode
from .waiting import async_wait, wait, wait_for_json


class StoredState:
    """A key is `scope:key`, or bare for the session's. Writes skip reducers, but not schemas."""

    def __init__(self, find: Callable[[], native.Stored], turn: Turn = None) -> None:
        self._native = find
        self._turn = turn

    def get(self, key: str, default: Any = None) -> Any:
        """The stored value, else the key's initial value, else `default`."""
        text = wait(self._native().get(key))
        return default if text is None else decode(text)

    async def aget(self, key: str, default: Any = None) -> Any:
        text = await async_wait(self._native().get(key))
        return default if text is None else decode(text)

    def set(self, key: str, value: object) -> None:
        wait(self._native().set(key, encode(f"the value of `{key}`", value)), self._turn)

    async def aset(self, key: str, value: object) -> None:
        await async_wait(
            self._native().set(key, encode(f"the value of `{key}`", value)), self._turn
        )

    def delete(self, key: str) -> None:
        """Unsets a key, which then shows its initial value."""
        wait(self._native().delete(key), self._turn)

    def list(self, pattern: str) -> dict[str, Any]:
        """Each value under a pattern such as `user:facts/*`, by its key without the scope."""
        values: dict[str, Any] = wait_for_json(self._native().list(pattern))
        return values

    def export(self, pattern: str) -> dict[str, Any]:
        """What is stored under a pattern at one moment, by `scope:key`, without initial values."""
        values: dict[str, Any] = wait_for_json(self._native().export(pattern))
        return values

    def update(self, values: Mapping[str, object]) -> None:
        """Stores all of these values, such as an export's, or none of them."""
        wait(self._native().update(encode("the values", values)), self._turn)
