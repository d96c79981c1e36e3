"""Tools that run in this process, with no sandbox."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from _toolcell.native import Builder, Invocation

from .._host import active
from .._json import dumps
from .._tool import Tool, tool
from .functions import Function
from .host import CallHost
from .settings import encode_settings


@dataclass(frozen=True)
class Trusted:
    """A trusted tool with terms of its own, for an agent's `tools`.

    Attributes:
        tool: A function, with or without `@tool`.
        approve: Whether each call waits for a person.
        limits: As a plugin's `limits`, such as `{"timeout": "5m"}`.
    """

    tool: Callable[..., Any]
    _: KW_ONLY
    approve: bool = False
    limits: Mapping[str, Any] = field(default_factory=dict)


class ToolFunction(Function):
    """A trusted tool, as the host calls it."""

    def __init__(self, given: Trusted | Callable[..., Any]) -> None:
        self._terms = given if isinstance(given, Trusted) else Trusted(given)
        body = self._terms.tool
        if not (isinstance(body, Tool) or inspect.isroutine(body)):
            raise TypeError(
                f"`tools` takes functions, not {body!r}; "
                "a file goes in `plugins`, and a hook in `hooks`"
            )
        self._tool = body if isinstance(body, Tool) else tool(body)
        super().__init__(f"the tool `{self._tool.name}`", self._tool._function)

    def add_to(self, builder: Builder) -> Builder:
        spec = {
            "name": self._tool.name,
            "description": self._tool.description,
            "input_schema": self._tool.input_schema,
            "output_schema": self._tool.output_schema,
            "reads": [str(pattern) for pattern in self._tool.reads],
            "writes": [str(pattern) for pattern in self._tool.writes],
            "origins": [],  # Nothing holds a trusted tool to any.
            "annotations": self._tool.annotations or None,
        }
        has_effect = self._tool.annotations.get("readOnlyHint") is not True
        limits = encode_settings(self._terms.limits)
        return builder.tool(self.number, has_effect, dumps(spec), limits, self._terms.approve)

    def start(self, invocation: Invocation) -> object:
        active.set(CallHost(invocation))
        return self._tool._start(invocation.argument)
