"""Turns an agent's keywords into something that any process can build it from."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any

from _toolcell import native

from .errors import ConfigError, NotFoundError
from .functions import Function
from .settings import encode_settings
from .values import check_type
from .waiting import wait


class Recipe:
    """An agent's settings and functions. A forked child builds the agent again from these."""

    def __init__(
        self,
        builder: native.Builder,
        /,
        *,
        tools: Iterable[Any] = (),
        hooks: Iterable[Any] | None = (),
        api_key: str | Callable[[], object] | None = None,
        log_requests: str | PathLike[str] | None = None,
        watch: bool = False,
        max_wait: timedelta | None = None,
        **settings: Any,
    ) -> None:
        check_type("`tools`", tools, Iterable, "a list")
        check_type("`hooks`", hooks, Iterable | None, "a list")
        check_type("`max_wait`", max_wait, timedelta | None, "a `datetime.timedelta`")
        # The encoded settings of each plugin that was loaded or unloaded later.
        self.plugin_changes: dict[str, str] = {}
        self._watch = watch
        self._max_wait = max_wait
        self._functions = _tool_functions(tools) if tools else []

        if hooks is None:
            settings["hooks"] = None
        elif hooks:
            tables, functions = _split_hooks(hooks)
            self._functions += functions
            if tables:
                settings["hooks"] = tables

        model = settings.get("model")
        if isinstance(model, str):
            builder = builder.choose_model(settings.pop("model"))
        elif not isinstance(model, Mapping | None):
            from .models import ModelFunction

            self._functions.append(ModelFunction(settings.pop("model")))

        if callable(api_key):
            from .models import KeyFunction

            self._functions.append(KeyFunction(api_key))
        elif api_key is not None:
            builder = builder.api_key(api_key)
        if log_requests is not None:
            builder = builder.log_requests(Path(log_requests).absolute())
        if settings:
            builder = builder.settings(encode_settings(settings))
        for function in self._functions:
            builder = function.add_to(builder)
        self._builder = builder
        self.has_coroutines = any(function.needs_loop for function in self._functions)

    def build(self) -> native.Agent:
        agent: native.Agent = wait(self._builder.build(self._watch, self._max_wait))
        for name, settings in self.plugin_changes.items():
            # A plugin that was loaded and then unloaded is not there.
            with suppress(NotFoundError):
                wait(agent.change_plugin(name, settings))
        return agent


def _tool_functions(tools: Iterable[Any]) -> list[Function]:
    from .trusted import ToolFunction

    functions: list[Function] = [ToolFunction(each) for each in tools]
    for description, count in Counter(each.description for each in functions).items():
        if count > 1:
            raise ConfigError(f"`tools` has {description} twice; use `@tool(name=...)` on one")
    return functions


def _split_hooks(hooks: Iterable[Any]) -> tuple[list[Mapping[str, Any]], Sequence[Function]]:
    """Separates `[[hooks]]` tables from functions. The host runs the tables first."""
    from .hooks import HookFunction

    tables: list[Mapping[str, Any]] = []
    functions: list[HookFunction] = []
    for each in hooks:
        if not isinstance(each, Mapping):
            functions.append(HookFunction(each))
        elif any(function.on == each.get("on") for function in functions):
            raise ConfigError(
                f"at `{each['on']}`, a hook that is a dict runs before those that are functions; "
                "list it before them in `hooks`"
            )
        else:
            tables.append(each)
    return tables, functions
