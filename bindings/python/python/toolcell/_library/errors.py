"""What the library raises. A run or a call that fails is reported in its result, and not raised."""


class Error(Exception):
    """Says what happened, where, and what to do about it."""


class ConfigError(Error):
    """The agent's settings, or a file or database that they name, cannot be used."""


class InvalidError(Error, ValueError):
    """The caller's input is malformed, too large, or does not fit its schema."""


class NotFoundError(Error, LookupError):
    """There is no such session, run, call or plugin."""


class ConflictError(Error):
    """The session already exists, or is in the wrong state for this."""


class DeniedError(Error):
    """The session belongs to another user."""


class PluginError(Error):
    """A plugin could not be fetched, built, compiled or linked."""


class StoreError(Error):
    """The database is locked, full or unreachable. Trying again may work."""


class BusyError(Error):
    """A session stayed in use for longer than `max_wait`."""


class ModelError(Error):
    """The model cannot be used."""


class TooLongError(ModelError):
    """A model of your own raises this if a request does not fit it, which starts a compaction."""


class RunError(Error):
    """A run ended without the output that was asked for."""


# Tracebacks and pickles name each class as it is imported.
for _class in (Error, *Error.__subclasses__(), TooLongError):
    _class.__module__ = "toolcell"

_BY_KIND: dict[str, type[Error]] = {
    "config": ConfigError,
    "invalid": InvalidError,
    "not-found": NotFoundError,
    "conflict": ConflictError,
    "denied": DeniedError,
    "plugin": PluginError,
    "build": PluginError,
    "store": StoreError,
    "busy": BusyError,
    "model": ModelError,
    "run": RunError,
}


def of_kind(kind: str, text: str) -> Error:
    """The native half calls this with each of the host's errors."""
    return _BY_KIND.get(kind, Error)(text)
