"""Makes dataclasses of the host's JSON."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cache, partial
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

T = TypeVar("T")
_Loader = Callable[[Any], Any]


def load(cls: type[T], fields: Mapping[str, Any]) -> T:
    """A field that the JSON leaves out has its default, and one that the class lacks is dropped."""
    loaders = _loaders_of(cls)  # type: ignore[arg-type]  # mypy doubts that a class can be hashed.
    arguments = {}
    for name, value in fields.items():
        if name in loaders:
            loader = loaders[name]
            arguments[name] = value if loader is None or value is None else loader(value)
    return cls(**arguments)


@cache
def _loaders_of(cls: Any) -> dict[str, _Loader | None]:
    hints = get_type_hints(cls)
    return {field.name: _loader(hints[field.name]) for field in dataclasses.fields(cls)}


def _loader(hint: Any) -> _Loader | None:
    """Gives `None` for a type that holds no dataclass, since its JSON needs no change."""
    cls = get_origin(hint) or hint
    if cls is UnionType:  # The only unions are `X | None`.
        return _loader(get_args(hint)[0])
    if cls is list and (load_item := _loader(get_args(hint)[0])):
        return lambda items: [load_item(item) for item in items]
    if isinstance(cls, type) and dataclasses.is_dataclass(cls):
        return partial(load, cls)
    return None
