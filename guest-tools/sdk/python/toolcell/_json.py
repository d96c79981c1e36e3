"""Python values as JSON text."""

import dataclasses
import json
from collections.abc import Mapping
from enum import Enum


def dumps(value: object) -> str:
    """Compact JSON. A dataclass becomes an object, and an enum member its value."""
    return escape_surrogates(_ENCODER.encode(value))


def escape_surrogates(text: str) -> str:
    """Spells lone surrogates as escapes, since handing one to the host would trap."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _simplify(value: object) -> object:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(
        f"a value of type `{type(value).__name__}` is not JSON; "
        "convert it to a str, number, list, dict or dataclass"
    )


_ENCODER = json.JSONEncoder(
    ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_simplify
)
