"""The `tool` decorator."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, update_wrapper
from types import CoroutineType, ModuleType
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar, overload

from . import _arguments, _docstring
from ._errors import InvalidArguments
from ._hints import hints_of, shape_of_result
from ._json import dumps
from ._keys import READ_ONLY_SCOPES, Pattern
from ._shape import Mismatch, Shape

P = ParamSpec("P")
R = TypeVar("R")


class Tool(Generic[P, R]):
    """A function, and what the host is told about it. Calling it calls the function."""

    # A source plugin defines all of its tools again in every call, so its interpreter turns this
    # off. A tool is then checked only when it is listed.
    _checks_when_defined: ClassVar[bool] = True

    def __init__(
        self,
        function: Callable[P, R],
        *,
        name: str,
        reads: Sequence[str],
        writes: Sequence[str],
        origins: Sequence[str],
        annotations: Mapping[str, object],
        input_schema: Mapping[str, Any] | None = None,
    ) -> None:
        update_wrapper(self, function, updated=())
        self.name = name
        self.annotations = annotations
        self._function = function
        self._given_reads = reads
        self._given_writes = writes
        self._given_origins = origins
        self._given_schema = input_schema
        self._is_checked = False
        if self._checks_when_defined:
            self._check()

    @cached_property
    def description(self) -> str:
        return self._docs.description

    @cached_property
    def input_schema(self) -> dict[str, Any]:
        return self._parameters.schema

    @cached_property
    def output_schema(self) -> dict[str, Any] | None:
        hint = self._hints.get("return", Any)
        try:
            return shape_of_result(hint).schema or None
        except TypeError as error:
            raise TypeError(f"the result: {error}") from None

    @cached_property
    def reads(self) -> list[Pattern]:
        return [Pattern.parse(text) for text in _strings("reads", self._given_reads)]

    @cached_property
    def writes(self) -> list[Pattern]:
        patterns = [Pattern.parse(text) for text in _strings("writes", self._given_writes)]
        for pattern in patterns:
            if pattern.scope in READ_ONLY_SCOPES:
                raise ValueError(f"`{pattern}` is read-only; move it to `reads`")
        return patterns

    @cached_property
    def origins(self) -> list[str]:
        return _strings("origins", self._given_origins)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def invoke(self, args: str) -> str:
        """Runs the function as the host does, from JSON text to JSON text."""
        result = self._start(args)
        if isinstance(result, CoroutineType):
            import asyncio  # It is slow to import, and most tools do not need it.

            result = asyncio.run(result)
        return dumps(result)

    def _start(self, args: str) -> object:
        """Calls the function on JSON arguments. An `async` one has yet to be awaited."""
        function: Callable[..., object] = self._function
        given = json.loads(args)
        shape = None if self._is_checked else _arguments.for_one_call(function, given)
        if shape is None:
            shape = self._parameters
        try:
            arguments = shape.load(given)
        except Mismatch as error:
            raise InvalidArguments(f"invalid arguments: {error}") from None
        return function(**arguments)

    def _check(self) -> None:
        """Works out all that the host is told, and raises if any of it is wrong."""
        try:
            if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", self.name):
                raise ValueError("a name is 1 to 64 of `a-z A-Z 0-9 _ -`; give one with `name=`")
            for part in ("input_schema", "output_schema", "reads", "writes", "origins"):
                getattr(self, part)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"tool `{self.name}`: {error}") from None
        self._is_checked = True

    @cached_property
    def _docs(self) -> _docstring.Docstring:
        return _docstring.parse(self._function.__doc__)

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return hints_of(self._function)

    @cached_property
    def _parameters(self) -> Shape:
        if self._given_schema is not None:
            return _arguments.from_schema(self._function, self._hints, self._given_schema)
        return _arguments.from_hints(self._function, self._hints, self._docs.members)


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
    input_schema: Mapping[str, Any] | None = None,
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
    input_schema: Mapping[str, Any] | None = None,
) -> object:
    """Makes a function a tool. A plugin offers those that `tools.py` defines or imports.

    The function may be `async`. Its hints give the schemas, and its docstring the descriptions.
    An exception fails the call: its text goes to the model, and its traceback to the logs.

    Args:
        function: The function, when the decorator is used with no parentheses.
        name: What the model calls the tool. By default, the function's name.
        reads: Keys to read, such as `user:name` or `user:facts/*`. A bare key is a session key.
        writes: Keys to write, and so to read.
        origins: Origins to reach, such as `https://api.example.com`; `*` for whichever are granted.
        read_only: Sets the `readOnlyHint` annotation.
        annotations: MCP tool annotations.
        input_schema: A JSON Schema of the arguments, in place of the one that the hints give.

    Raises:
        TypeError: A hint is missing or has no JSON form.
        ValueError: A name or a key is malformed.
    """

    def define(function: Callable[P, R]) -> Tool[P, R]:
        all_annotations = dict(annotations or {})
        if read_only:
            all_annotations["readOnlyHint"] = True
        return Tool(
            function,
            name=function.__name__ if name is None else name,
            reads=reads,
            writes=writes,
            origins=origins,
            annotations=all_annotations,
            input_schema=input_schema,
        )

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


def _strings(option: str, values: Sequence[str]) -> list[str]:
    if isinstance(values, str):
        raise TypeError(f"`{option}` is a list; write `{option}=[{values!r}]`")
    return list(values)
