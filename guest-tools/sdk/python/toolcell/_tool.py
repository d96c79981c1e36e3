"""The `tool` decorator."""

import inspect
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING
from functools import update_wrapper
from types import ModuleType
from typing import Any, Generic, ParamSpec, TypeVar, overload

from . import _docstring
from ._hints import Member, hints_of, object_shape, shape_of
from ._json import dumps
from ._keys import READ_ONLY_SCOPES, Pattern
from ._shape import Shape

P = ParamSpec("P")
R = TypeVar("R")


class Tool(Generic[P, R]):
    """A function, and what the host is told about it. Calling it calls the function."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        name: str,
        reads: Sequence[str],
        writes: Sequence[str],
        origins: Sequence[str],
        annotations: Mapping[str, object],
    ) -> None:
        if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name):
            raise ValueError("a name is 1 to 64 of `a-z A-Z 0-9 _ -`; give one with `name=`")
        if inspect.iscoroutinefunction(function):
            raise TypeError("a cell has no event loop; remove `async`")
        update_wrapper(self, function)
        docs, hints = _docstring.parse(function.__doc__), hints_of(function)
        self._function = function
        self._arguments = _arguments(function, hints, docs.members)
        self.name = name
        self.description = docs.description
        self.input_schema = self._arguments.schema
        self.output_schema = _output_schema(hints.get("return", Any))
        self.reads = [Pattern.parse(text) for text in _strings("reads", reads)]
        self.writes = [Pattern.parse(text) for text in _strings("writes", writes)]
        self.origins = _strings("origins", origins)
        self.annotations = annotations
        for pattern in self.writes:
            if pattern.scope in READ_ONLY_SCOPES:
                raise ValueError(f"`{pattern}` is read-only; move it to `reads`")

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def invoke(self, args: str) -> str:
        """Runs the function as the host does, from JSON text to JSON text."""
        function: Callable[..., R] = self._function
        return dumps(function(**self._arguments.load(json.loads(args))))


@overload
def tool(function: Callable[P, R], /) -> Tool[P, R]: ...
@overload
def tool(
    *,
    name: str | None = None,
    reads: Sequence[str] = (),
    writes: Sequence[str] = (),
    origins: Sequence[str] = (),
    read_only: bool = False,
    annotations: Mapping[str, object] | None = None,
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(
    function: Callable[..., Any] | None = None,
    /,
    *,
    name: str | None = None,
    reads: Sequence[str] = (),
    writes: Sequence[str] = (),
    origins: Sequence[str] = (),
    read_only: bool = False,
    annotations: Mapping[str, object] | None = None,
) -> object:
    """Makes a function a tool. A plugin offers those that `tools.py` defines or imports.

    The type hints give the schemas, and the docstring the descriptions. An exception fails the
    call: its text goes to the model, and its traceback to the logs.

    Args:
        function: The function, when the decorator is used with no parentheses.
        name: What the model calls the tool. By default, the function's name.
        reads: Keys to read, such as `user:name` or `user:facts/*`. A bare key is a session key.
        writes: Keys to write, and so to read.
        origins: Origins to reach, such as `https://api.example.com`; `*` for whichever are granted.
        read_only: Sets the `readOnlyHint` annotation.
        annotations: MCP tool annotations.

    Raises:
        TypeError: A hint is missing or has no JSON form.
        ValueError: A name or a key is malformed.
    """

    def define(function: Callable[P, R]) -> Tool[P, R]:
        tool_name = function.__name__ if name is None else name
        try:
            return Tool(
                function,
                name=tool_name,
                reads=reads,
                writes=writes,
                origins=origins,
                annotations={
                    **(annotations or {}),
                    **({"readOnlyHint": True} if read_only else {}),
                },
            )
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"tool `{tool_name}`: {error}") from None

    if function is None:
        return define
    if not callable(function):
        raise TypeError(f"`tool` takes keywords only, as in `@tool(name={function!r})`")
    return define(function)


def tools_in(module: ModuleType) -> dict[str, Tool[..., Any]]:
    """The tools that a module defines or imports, by name."""
    tools: dict[str, Tool[..., Any]] = {}
    for value in vars(module).values():
        if isinstance(value, Tool) and tools.setdefault(value.name, value) is not value:
            raise ValueError(f"two tools are named `{value.name}`; rename one")
    if not tools:
        raise ValueError(f"`{module.__name__}.py` has no tools; put `@tool` first on a function")
    return tools


def _arguments(
    function: Callable[..., Any], hints: Mapping[str, Any], descriptions: Mapping[str, str]
) -> Shape:
    parameters = inspect.signature(function).parameters
    if strays := descriptions.keys() - parameters.keys():
        raise TypeError(f"the docstring describes `{min(strays)}`, which is not a parameter")
    members, rest = {}, None
    for name, parameter in parameters.items():
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            raise TypeError(f"arguments arrive by name, so `{name}` cannot be positional")
        if name not in hints:
            raise TypeError(f"`{name}` needs a type hint; `Any` takes any JSON")
        if parameter.kind is parameter.VAR_KEYWORD:
            rest = hints[name]
        else:
            required = parameter.default is parameter.empty
            members[name] = Member(
                hints[name], required, MISSING if required else parameter.default
            )
    return object_shape(members, descriptions, rest=rest)


def _output_schema(hint: Any) -> dict[str, Any] | None:
    try:
        return shape_of(hint).schema or None
    except TypeError as error:
        raise TypeError(f"the result: {error}") from None


def _strings(option: str, values: Sequence[str]) -> list[str]:
    if isinstance(values, str):
        raise TypeError(f"`{option}` is a list; write `{option}=[{values!r}]`")
    return list(values)
