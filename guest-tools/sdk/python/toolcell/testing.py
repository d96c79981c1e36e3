"""Runs tools natively, on in-memory state and stubbed HTTP.

```python
def test_adds_to_what_is_there():
    cell = Harness({"session:count": 2})
    assert cell.call(count, by=3) == 5
    assert cell.state == {"session:count": 5}
```
"""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from json import loads
from typing import Any
from urllib.parse import urlsplit

from . import _libraries
from ._errors import HttpError, Refusal
from ._host import Request, Response, active
from ._json import dumps
from ._keys import READ_ONLY_SCOPES, Pattern
from ._tool import Tool

__all__ = ["Harness"]

_MAX_VALUE_BYTES = 1 << 20
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Harness:
    """A stand-in for the host, which grants each tool exactly what it declares.

    Attributes:
        state: What is stored, by `scope:key`. Read it or change it between calls.
        requests: The HTTP requests that tools have sent, oldest first.
    """

    def __init__(self, state: Mapping[str, object] | None = None) -> None:
        self.state: dict[str, Any] = _decode(_encode(state or {}))
        self.requests: list[Request] = []
        self._stubs: dict[tuple[str, str], Response] = {}

    def stub(
        self,
        method: str,
        url: str,
        *,
        status: int = 200,
        headers: Mapping[str, str] | None = None,
        body: str | bytes = b"",
    ) -> None:
        """Answers each request with this method and exactly this URL, whatever library sends it."""
        self._stubs[method.upper(), _with_path(url)] = Response(
            status=status,
            headers={name.lower(): value for name, value in (headers or {}).items()},
            body=body.encode() if isinstance(body, str) else body,
        )

    def call(self, tool: Tool[..., Any], /, **args: object) -> Any:
        """Calls a tool, and returns its result as the JSON data that the model would get.

        If the tool raises, so does this, and none of its writes are kept.
        """
        if not isinstance(tool, Tool):
            raise TypeError(f"{tool!r} is not a tool; pass a function that has `@tool`")
        _libraries.send_through_host()
        cell = _Cell(tool, _encode(self.state), self._stubs, self.requests)
        token = active.set(cell)
        try:
            result = loads(_invoke(tool, dumps(args)))
        finally:
            active.reset(token)
        self.state.clear()
        self.state.update(_decode(cell.values))
        return result


class _Cell:
    """The host of one call. It works on a copy of the state."""

    def __init__(
        self,
        tool: Tool[..., Any],
        values: dict[Pattern, str],
        stubs: Mapping[tuple[str, str], Response],
        requests: list[Request],
    ) -> None:
        self.values = values
        self._tool = tool
        self._stubs = stubs
        self._requests = requests
        self._writable = [Pattern("call", "*"), *tool.writes]
        self._readable = [Pattern("config", "*"), *tool.reads, *self._writable]

    def get_state(self, scope: str, key: str) -> str | None:
        wanted = Pattern(scope, key)
        if key.endswith("*"):
            found = (at for at in self.values if wanted.covers(*at) and _allows(self._readable, at))
            return dumps(sorted(at.key for at in found))
        if not _allows(self._readable, wanted):
            raise Refusal("denied", self._undeclared("read", wanted))
        return self.values.get(wanted)

    def set_state(self, scope: str, key: str, value: str | None) -> None:
        at = Pattern(scope, key)
        if scope in READ_ONLY_SCOPES:
            raise Refusal("denied", f"`{at}` is read-only")
        if not _allows(self._writable, at):
            raise Refusal("denied", self._undeclared("write", at))
        if value is None:
            self.values.pop(at, None)
        elif len(value.encode()) > _MAX_VALUE_BYTES:
            raise Refusal("limit", f"the value for `{at}` is over 1 MiB")
        elif _has_lone_surrogate(value):
            raise Refusal("invalid", f"the value for `{at}` holds a lone surrogate")
        else:
            self.values[at] = value

    def send(self, request: Request) -> Response:
        if not any(_reaches(origin, request.url) for origin in self._tool.origins):
            raise HttpError(
                f"tool `{self._tool.name}` may not reach `{request.url}`; add it to `origins`"
            )
        self._requests.append(request)
        response = self._stubs.get((request.method, _with_path(request.url)))
        if response is None:
            raise HttpError(f"no stub for {request.method} {request.url}; add one with `stub`")
        return response

    def _undeclared(self, verb: str, at: Pattern) -> str:
        return f"tool `{self._tool.name}` may not {verb} `{at}`; add it to `{verb}s`"


def _invoke(tool: Tool[..., Any], args: str) -> str:
    """A tool may start an event loop, so under an `async` test it needs a thread of its own."""
    if not _is_in_event_loop():
        return tool.invoke(args)
    with ThreadPoolExecutor() as threads:
        return threads.submit(copy_context().run, tool.invoke, args).result()


def _is_in_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _encode(state: Mapping[str, object]) -> dict[Pattern, str]:
    return {Pattern.parse(key): dumps(value) for key, value in state.items()}


def _decode(values: Mapping[Pattern, str]) -> dict[str, Any]:
    return {str(at): loads(text) for at, text in values.items() if at.scope != "call"}


def _allows(patterns: list[Pattern], at: Pattern) -> bool:
    return any(pattern.covers(*at) for pattern in patterns)


def _has_lone_surrogate(text: str) -> bool:
    # Parsing joins the pairs. `dumps` doubles the backslash of a string that only spells one.
    return "\\ud" in dumps(loads(text)).replace("\\\\", "")


def _with_path(url: str) -> str:
    """Spells an empty path as `/`, as the libraries do."""
    parts = urlsplit(url)
    return url if parts.path else parts._replace(path="/").geturl()


def _reaches(origin: str, url: str) -> bool:
    if origin == "*":
        return True
    allowed, target = urlsplit(origin), urlsplit(url)
    port = _DEFAULT_PORTS.get(target.scheme)
    pattern, host = allowed.hostname or "", target.hostname or ""
    return (
        allowed.scheme == target.scheme
        and (allowed.port or port) == (target.port or port)
        and (host.endswith(pattern[1:]) if pattern.startswith("*") else host == pattern)
        and _is_under(target.path or "/", allowed.path)
    )


def _is_under(path: str, base: str) -> bool:
    """Compares whole segments, so `/v2` and `/v2/x` are under `/v2`, but `/v2x` is not."""
    return path == base or path.startswith(base.removesuffix("/") + "/")
