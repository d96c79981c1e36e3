"""The shape that each type hint stands for.

A hint is walked once, when its tool is checked. A call then runs only the `load` functions.
"""

import dataclasses
import inspect
import json
import typing
from collections.abc import Hashable, Mapping, Sequence, Set
from contextlib import suppress
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, Required

from . import _docstring, _pydantic, _shape
from ._json import dumps
from ._schema import Schema
from ._shape import Shape
from ._text_types import TEXT_TYPES

_SUPPORTED = (
    "str, int, float, bool, None, list, dict, tuple, set, bytes, datetime, date, time, Decimal, "
    "UUID, a union, Literal, an Enum, a TypedDict, a dataclass or Any"
)
_SCALARS: dict[type, Shape] = {
    str: _shape.scalar("string", (str,)),
    int: _shape.INTEGER,
    float: _shape.scalar("number", (int, float)),
    bool: _shape.scalar("boolean", (bool,)),
    NoneType: _shape.scalar("null", (NoneType,)),
    **TEXT_TYPES,
}

_Parents = tuple[object, ...]
"""The classes and aliases that enclose a hint, by which recursion is noticed."""

_RESULT = object()
"""The first of the parents of each hint in a tool's result."""


class Member(NamedTuple):
    """A parameter or field."""

    hint: Any
    required: bool
    default: object = dataclasses.MISSING


def shape_of(hint: Any, parents: _Parents = ()) -> Shape:
    """Raises `TypeError` for a hint that JSON cannot express."""
    if hint in parents:
        raise TypeError(f"`{_name(hint)}` contains itself; use `Any` where it recurs")
    hint = NoneType if hint is None else hint
    if isinstance(hint, type) and hint in _SCALARS:
        return _SCALARS[hint]
    origin, args = typing.get_origin(hint) or hint, typing.get_args(hint)

    if hint is Any or hint is object:
        return _shape.ANY
    if origin is Annotated:
        return _annotated(shape_of(args[0], parents), args[1:])
    if origin in (Required, NotRequired):
        return shape_of(args[0], parents)
    if origin in (typing.Union, UnionType):
        return _shape.union([shape_of(arg, parents) for arg in args])
    if origin is Literal:
        return _shape.choice(args)
    if origin in (list, Sequence):
        return _shape.array(list, shape_of(args[0] if args else Any, parents))
    if origin in (set, frozenset, Set):
        return _set(hint, frozenset if origin is frozenset else set, parents)
    if origin is tuple and (not args or args[-1] is ...):
        return _shape.array(tuple, shape_of(args[0] if args else Any, parents))
    if origin is tuple:
        return _shape.fixed_tuple([shape_of(arg, parents) for arg in args])
    if origin in (dict, Mapping):
        if args and args[0] not in (str, Any):
            raise TypeError(f"the keys of `{_name(hint)}` must be `str`, as JSON's are")
        return object_shape({}, {}, rest=args[1] if args else Any, parents=parents)
    if isinstance(hint, typing.NewType):
        return shape_of(hint.__supertype__, parents)
    if type(hint).__name__ == "TypeAliasType":  # The `type` statement of Python 3.12.
        return shape_of(hint.__value__, (*parents, hint))
    if isinstance(hint, type):
        return _class(hint, (*parents, hint))
    raise _unsupported(hint)


def shape_of_result(hint: Any) -> Shape:
    return shape_of(hint, (_RESULT,))


def object_shape(
    members: Mapping[str, Member],
    descriptions: Mapping[str, str],
    *,
    rest: Any = None,
    parents: _Parents = (),
) -> Shape:
    """An object that loads as a dict. `rest` is the hint of other members, if any are allowed."""
    shapes = {
        name: _member(name, member, descriptions.get(name), parents)
        for name, member in members.items()
    }
    required = [name for name, member in members.items() if member.required]
    return _shape.record(shapes, required, None if rest is None else shape_of(rest, parents))


def hints_of(owner: object) -> dict[str, Any]:
    """The hints of a function or class, with those written as strings resolved."""
    try:
        return typing.get_type_hints(owner, include_extras=True)
    except NameError as error:
        raise TypeError(f"{error}; define it at module level, above the tool") from None


def _member(name: str, member: Member, description: str | None, parents: _Parents) -> Shape:
    try:
        shape = shape_of(member.hint, parents)
    except TypeError as error:
        raise TypeError(f"`{name}`: {error}") from None
    if description:
        shape = shape.adding({"description": description})
    with suppress(TypeError, ValueError):  # No default, or one that JSON cannot show.
        shape = shape.adding({"default": json.loads(dumps(member.default))})
    return shape


def _set(hint: Any, build: type, parents: _Parents) -> Shape:
    args = typing.get_args(hint)
    item = args[0] if args else Any
    item_class = typing.get_origin(item) or item
    if isinstance(item_class, type) and not issubclass(item_class, Hashable):
        raise TypeError(f"the items of `{_name(hint)}` cannot be hashed; use a list")
    return _shape.unique_array(build, shape_of(item, parents))


def _annotated(shape: Shape, notes: Sequence[object]) -> Shape:
    for note in notes:
        if isinstance(note, Schema):
            shape = shape.adding(note._keywords)
        elif isinstance(note, str):
            shape = shape.adding({"description": note})
        else:
            raise TypeError(f"`Annotated` takes `toolcell.Schema` or a description, not {note!r}")
    return shape


@cache
def _class(cls: type, parents: _Parents) -> Shape:
    if _pydantic.is_model_class(cls):
        return _pydantic.model_shape(cls, is_result=_RESULT in parents)
    docstring = vars(cls).get("__doc__") or ""
    # `dataclass` gives an undocumented class its signature as a docstring.
    docs = _docstring.parse(None if docstring.startswith(f"{cls.__name__}(") else docstring)
    if issubclass(cls, Enum):
        shape = _shape.choice(list(cls))
    elif typing.is_typeddict(cls):
        shape = object_shape(_typed_dict_members(cls), docs.members, parents=parents)
    elif dataclasses.is_dataclass(cls):
        shape = _dataclass(cls, docs.members, parents)
    else:
        raise _unsupported(cls)
    return shape.adding({"description": docs.description}) if docs.description else shape


def _typed_dict_members(cls: Any) -> dict[str, Member]:
    def is_required(name: str, hint: Any) -> bool:
        # `__required_keys__` overlooks these markers in hints that are written as strings.
        marker = typing.get_origin(hint)
        return marker is Required or (marker is not NotRequired and name in cls.__required_keys__)

    return {name: Member(hint, is_required(name, hint)) for name, hint in hints_of(cls).items()}


def _dataclass(cls: Any, descriptions: Mapping[str, str], parents: _Parents) -> Shape:
    hints, fields = hints_of(cls), dataclasses.fields(cls)
    parameters = inspect.signature(cls).parameters
    if strays := parameters.keys() - {field.name for field in fields}:
        raise TypeError(
            f"`{cls.__name__}` takes `{min(strays)}`, which is not a field; make it one"
        )
    required = {name for name, each in parameters.items() if each.default is each.empty}
    members = {
        field.name: Member(hints[field.name], field.name in required, field.default)
        for field in fields
    }
    shape = object_shape(members, descriptions, parents=parents)

    def load(value: object) -> object:
        # A field with `init=False` is written out, but the class computes it again.
        return cls(**{name: item for name, item in shape.load(value).items() if name in parameters})

    return Shape(shape.schema, load)


def _unsupported(hint: object) -> TypeError:
    return TypeError(f"`{_name(hint)}` has no JSON form; use {_SUPPORTED}")


def _name(hint: object) -> str:
    return hint.__name__ if isinstance(hint, type) else str(hint)
