"""Reads the annotations of the settings classes."""

from dataclasses import dataclass, fields
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin, get_type_hints

Mark = TypeVar("Mark")


@dataclass(frozen=True)
class Field:
    kind: Any  # the bare type: int, a Literal, a tuple, a settings class, ...
    optional: bool = False
    marks: tuple[object, ...] = ()

    def marked(self, mark_type: type[Mark]) -> list[Mark]:
        return [mark for mark in self.marks if isinstance(mark, mark_type)]


def unwrap(hint: Any) -> Field:
    """Takes `Annotated` and `| None` off a type, however they are nested."""
    arguments = get_args(hint)
    if get_origin(hint) is Annotated:
        inner = unwrap(arguments[0])
        return Field(inner.kind, inner.optional, inner.marks + arguments[1:])
    if get_origin(hint) in (Union, UnionType) and NoneType in arguments:
        [present] = (argument for argument in arguments if argument is not NoneType)
        inner = unwrap(present)
        return Field(inner.kind, True, inner.marks)
    return Field(hint)


@cache
def _fields_of(cls: type) -> dict[str, Field]:
    hints = get_type_hints(cls, include_extras=True)
    return {field.name: unwrap(hints[field.name]) for field in fields(cls)}


def fields_of(cls: type) -> dict[str, Field]:
    """Returns the fields of a settings class, in order."""
    return dict(_fields_of(cls))
