"""The failures that a tool raises or catches."""

from contextlib import suppress
from typing import Literal

from ._json import escape_surrogates

RefusalKind = Literal["denied", "invalid", "limit"]


class ToolError(Exception):
    """A failure whose message reaches the model as it is, with no exception name before it."""


class Refusal(ToolError):
    """The host would not read or write a key.

    Attributes:
        kind: `denied` without a grant, `invalid` for a bad key or value, `limit` for too much.
        message: The host's explanation.
    """

    def __init__(self, kind: RefusalKind, message: str) -> None:
        super().__init__(message)
        self.kind = kind
        self.message = message

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.kind, self.message)


class InvalidArguments(ToolError, TypeError):
    """An argument fits the tool's schema but not its hint, as `"tomorrow"` does a `date`."""


class HttpError(ToolError):
    """The URL is not granted, or no response arrived. An error status is not one of these."""


def explain(error: BaseException) -> str:
    """What the model is told. Without its name, `KeyError: 'a'` would say only `'a'`."""
    with suppress(Exception):
        if text := escape_surrogates(str(error)):
            return text if isinstance(error, ToolError) else f"{type(error).__name__}: {text}"
    return type(error).__name__
