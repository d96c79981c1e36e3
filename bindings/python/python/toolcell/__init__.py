"""LLM agents whose tools have sealed, transactional state.

```python
from toolcell import Agent, state, tool


@tool(writes=["session:count"])
def count(by: int = 1) -> int:
    '''Add to the counter, and return its total.'''
    return state.session.edit("count", 0, lambda total: total + by)


agent = Agent.from_file("agent.toml", tools=[count])
print(agent.session("s1").run("Add 2.").output)
```

`tool`, `state` and `http` are the SDK, and work in a plugin too. The rest runs an agent.
"""

from importlib import import_module

# Each name is imported when it is first used, so a program that needs only the SDK, or only might
# run an agent, does not wait for the host to load. `__init__.pyi` has the same for type checkers.
_SUBMODULES = ["events", "http", "state"]
_NAMES_BY_MODULE = {
    "_errors": ["Refusal", "RefusalKind", "ToolError"],
    "_library.agent": ["Agent"],
    "_library.errors": [
        "BusyError",
        "ConfigError",
        "ConflictError",
        "DeniedError",
        "Error",
        "InvalidError",
        "ModelError",
        "NotFoundError",
        "PluginError",
        "RunError",
        "StoreError",
        "TooLongError",
    ],
    "_library.hooks": ["Hook", "HookEvent", "HookPoint", "hook"],
    "_library.inputs": ["Approve", "Input", "Reject", "Resume"],
    "_library.models": ["Model", "QueueModel", "Reply", "Request"],
    "_library.options": ["AgentOptions"],
    "_library.records": [
        "Attachment",
        "Call",
        "CallOutcome",
        "Compaction",
        "Failure",
        "LeftOut",
        "Message",
        "Pending",
        "Reminder",
        "Replayed",
        "Run",
        "SessionInfo",
        "Step",
        "ToolCall",
        "ToolInfo",
        "Transcript",
        "Usage",
    ],
    "_library.session": ["RunOptions", "Session"],
    "_library.stored": ["StoredState"],
    "_library.testing": ["TestClient"],
    "_library.trusted": ["Trusted"],
    "_schema": ["Schema"],
    "_tool": ["Tool", "tool"],
}
_MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names}

__all__ = sorted([*_SUBMODULES, *_MODULE_OF])


def __getattr__(name: str) -> object:
    if name in _SUBMODULES:
        return import_module(f".{name}", __name__)
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return __all__
