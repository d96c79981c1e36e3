"""The caller's values on their way to the host, and the host's on their way back."""

import json
from decimal import Decimal
from types import UnionType
from typing import Any

from .._json import dumps
from .errors import InvalidError


def encode(what: str, value: object) -> str:
    """Gives a value's JSON. An error calls the value `what`."""
    try:
        return dumps(value)
    except RecursionError:
        raise InvalidError(f"cannot send {what}: JSON nests more than 100 deep") from None
    except ValueError as error:
        raise InvalidError(f"cannot send {what}: {error}") from None
    except TypeError as error:
        raise TypeError(f"cannot send {what}: {error}") from None


def decode(text: str) -> Any:
    """Parses the host's JSON. An integer with more digits than `int` takes becomes a `Decimal`."""
    try:
        return json.loads(text)
    except ValueError:
        # Otherwise one such number from a model or a tool would make its session unreadable.
        return json.loads(text, parse_int=_long_integer)


def _long_integer(digits: str) -> int | Decimal:
    try:
        return int(digits)
    except ValueError:
        return Decimal(digits)


def check_type(what: str, value: object, expected: type | UnionType, wanted: str) -> None:
    """Raises unless the value has the `expected` type, which `wanted` gives in words."""
    if not isinstance(value, expected):
        raise TypeError(f"{what} is {wanted}, not {type(value).__name__}")
