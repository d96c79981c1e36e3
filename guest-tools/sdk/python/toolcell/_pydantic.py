"""Models of pydantic 2, which a trusted tool can use. Nothing here imports pydantic."""

import json
from collections.abc import Mapping
from typing import Any

from ._shape import Mismatch, Shape


def is_model_class(cls: object) -> bool:
    return hasattr(cls, "model_json_schema")


def model_shape(cls: Any, is_result: bool) -> Shape:
    # Aliases, and excluded or computed fields, make what a model writes differ from what it reads.
    schema = cls.model_json_schema(mode="serialization" if is_result else "validation")
    definitions = {f"#/$defs/{name}": each for name, each in schema.pop("$defs", {}).items()}
    return Shape(_inlined(schema, definitions, ()), lambda value: load_model(cls, value))


def load_model(cls: Any, value: object) -> object:
    try:
        # A strict model takes dates and the like from JSON, but not from strings.
        return cls.model_validate_json(json.dumps(value))
    except ValueError as error:
        raise Mismatch(str(error)) from None


def _inlined(schema: Any, definitions: Mapping[str, Any], parents: tuple[str, ...]) -> Any:
    """Replaces each reference, which would lead nowhere once the schema is part of a larger one."""
    if isinstance(schema, list):
        return [_inlined(item, definitions, parents) for item in schema]
    if not isinstance(schema, dict):
        return schema
    reference = schema.get("$ref")
    if not isinstance(reference, str) or reference not in definitions:
        return {key: _inlined(value, definitions, parents) for key, value in schema.items()}
    if reference in parents:
        name = reference.rpartition("/")[2]
        raise TypeError(f"`{name}` contains itself; use `Any` where it recurs")
    beside = {key: value for key, value in schema.items() if key != "$ref"}
    return _inlined(definitions[reference], definitions, (*parents, reference)) | beside
