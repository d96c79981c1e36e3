"""A model, its tools, and the database that holds their state."""

import weakref
from collections.abc import Iterator, Mapping
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, Self, Unpack

from _toolcell import native

from . import process
from .errors import ConfigError, Error
from .loading import load
from .recipe import Recipe
from .records import SessionInfo, ToolInfo
from .session import Session, SessionOptions
from .settings import encode_settings
from .stored import StoredState
from .values import check_type, decode
from .waiting import wait, wait_for_json

if TYPE_CHECKING:
    from .options import AgentOptions


class Agent:
    """Build one when the program starts, and share it between threads, tasks and forked workers.

    Everything that it stores is filed under its `name`. `AgentOptions` describes the keywords.
    """

    def __init__(self, name: str, **options: "Unpack[AgentOptions]") -> None:
        if not isinstance(name, str) or name.endswith(".toml"):
            raise TypeError("`Agent` takes the agent's name; to open a file, use `Agent.from_file`")
        # Any settings fix the working folder, which may have changed when a forked child builds.
        builder = native.Builder.named(name).settings("{}")
        self._open(Recipe(builder, **options))

    @classmethod
    def from_file(
        cls, path: str | PathLike[str] = "agent.toml", **options: "Unpack[AgentOptions]"
    ) -> Self:
        """Opens an agent file and any `.env` beside it. Keywords go over the file's settings."""
        file = Path(path).absolute()
        if not file.exists():
            raise ConfigError(f"there is no agent file `{file}`; `toolcell init` writes one")
        agent = cls.__new__(cls)
        agent._open(Recipe(native.Builder.from_file(file), **options))
        return agent

    def _open(self, recipe: Recipe) -> None:
        self._recipe = recipe
        # The process knows the agent by this, so that it does not keep the agent alive.
        self._key = object()
        self._release = weakref.finalize(self, process.release_agent, self._key)
        self._release.atexit = False
        self._name = str(decode(self._native().describe())["agent"])

    def __repr__(self) -> str:
        return f"Agent({self._name!r})"

    # An agent stands for its database and its servers, so a copy of it is the same agent.
    # Frameworks copy their tools, and with them all that those refer to.
    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("an `Agent` cannot be pickled; build it in each process, or before a fork")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Lets go of the database, the plugins and any MCP servers, once the runs in flight end."""
        self._release()

    @property
    def name(self) -> str:
        return self._name

    @property
    def tools(self) -> list[ToolInfo]:
        """The tools that the model is offered now."""
        return [load(ToolInfo, each) for each in decode(self._native().describe())["tools"]]

    def check(self) -> None:
        """Raises if the model lacks its key, or if the database cannot be used."""
        wait(self._native().check())

    def session(
        self,
        id: str | None = None,
        *,
        user: str | None = None,
        context: object = None,
        state: Mapping[str, object] | None = None,
        secrets: Mapping[str, str] | None = None,
    ) -> Session:
        """A handle on a session, which begins with its first run. With no `id`, it has a new one.

        Args:
            id: The session's id.
            user: Who is talking. A session belongs to the user who began it.
            context: A dict or dataclass, whose fields its runs get as `context` keys.
            state: `run` keys, or `session` keys that lie over the stored ones for each run.
            secrets: What each `{secret:NAME}` in a plugin's secrets stands for. None is stored.
        """
        check_type("a session's `id`", id, str | None, "a str")
        options = SessionOptions(user, context, state, secrets)
        return Session(self, self._native().new_session_id() if id is None else id, options)

    def stored(self, user: str | None = None) -> StoredState:
        """Stored state outside any session: `app` keys and, given a user, theirs."""
        return StoredState(lambda: self._native().stored(None, user))

    def sessions(self, user: str | None = None) -> Iterator[SessionInfo]:
        """The stored sessions, or one user's, starting with the one that changed last."""
        after = None
        while True:
            page = wait_for_json(self._native().session_page(user, after))
            yield from (load(SessionInfo, session) for session in page["sessions"])
            after = page["next"]
            if after is None:
                return

    def import_session(self, export: str | bytes, id: str | None = None) -> str:
        """Stores an export as a new session, under its own id or `id`, and returns that id."""
        check_type("`export`", export, str | bytes, "an export's text")
        data = export.encode() if isinstance(export, str) else export
        return str(wait_for_json(self._native().import_session(data, id)))

    def delete_user(self, user: str) -> list[str]:
        """Deletes a user's keys and sessions, and returns the sessions' ids."""
        return list(wait_for_json(self._native().delete_user(user)))

    def prune(self, idle: timedelta) -> list[str]:
        """Deletes the sessions that have not changed for `idle`, and returns their ids."""
        check_type("`idle`", idle, timedelta, "a `datetime.timedelta`")
        return list(wait_for_json(self._native().prune(idle)))

    def reload(self) -> bool:
        """Reads the agent file and its plugins again if any changed, and says whether one did."""
        return bool(wait_for_json(self._native().reload()))

    def load_plugin(self, name: str, **settings: Any) -> None:
        """Adds or replaces a plugin. It takes the keys of `[plugins.NAME]`."""
        if "path" in settings:
            settings["path"] = Path(settings["path"])
        self._change_plugin(name, settings)

    def unload_plugin(self, name: str) -> None:
        """Removes a plugin. The state that it wrote stays."""
        self._change_plugin(name, None)

    def _change_plugin(self, name: str, settings: Mapping[str, Any] | None) -> None:
        encoded = encode_settings(settings)
        wait(self._native().change_plugin(name, encoded))
        self._recipe.plugin_changes[name] = encoded

    def _native(self) -> native.Agent:
        """This process's half of the agent. A forked child builds its own on first use."""
        if not self._release.alive:
            raise Error("the agent has been closed")
        here = process.current()
        if (agent := here.agents.get(self._key)) is not None:
            return agent
        with here.opening:
            if self._key not in here.agents:
                here.agents[self._key] = self._recipe.build()
            return here.agents[self._key]
