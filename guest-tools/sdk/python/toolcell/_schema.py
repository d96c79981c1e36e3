"""Constraints that a type hint cannot state by itself."""

from typing import Any, TypedDict, Unpack


class _Keywords(TypedDict, total=False):
    title: str
    description: str
    examples: list[Any]
    minimum: float
    maximum: float
    exclusiveMinimum: float
    exclusiveMaximum: float
    multipleOf: float
    minLength: int
    maxLength: int
    pattern: str
    format: str
    minItems: int
    maxItems: int
    uniqueItems: bool
    minProperties: int
    maxProperties: int


class Schema:
    """JSON Schema keywords for a hint, which the host enforces.

    For example, `Annotated[int, Schema(minimum=1)]`.
    """

    def __init__(self, **keywords: Unpack[_Keywords]) -> None:
        if unknown := keywords.keys() - _Keywords.__optional_keys__:
            known = ", ".join(sorted(_Keywords.__optional_keys__))
            raise TypeError(f"unknown schema keyword `{min(unknown)}`; use one of {known}")
        self._keywords = keywords
