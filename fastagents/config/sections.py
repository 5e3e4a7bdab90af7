"""Builds a settings class from a section of the config, by the rules in its annotations."""

from collections.abc import Callable, Collection
from dataclasses import is_dataclass
from typing import Any, Literal, TypeVar, get_args, get_origin

from fastagents.config import scalars
from fastagents.config.fields import Field, fields_of, unwrap
from fastagents.config.hints import advice_for_key
from fastagents.config.node import Node
from fastagents.config.options import CompletionCriteria, NoKey, TorchSettings
from fastagents_trainers.settings import CloningSettings, MemorySettings, NetworkSettings, SelfPlaySettings
from fastagents_trainers.settings.rules import Follows, IsPath, Range, Required

Settings = TypeVar("Settings")

# mlagents-learn drops unknown keys in these sections, so working configs have them.
_LENIENT = (NetworkSettings, MemorySettings, SelfPlaySettings, CloningSettings, CompletionCriteria, TorchSettings)
_SCALARS: dict[type, Callable[[Node], Any]] = {
    bool: scalars.read_bool,
    int: scalars.read_int,
    float: scalars.read_float,
    str: scalars.read_str,
}


def build(cls: type[Settings], section: Node, **readers: Callable[[Node], Any]) -> Settings:
    """Builds `cls` from a section. `readers` read the keys that need more than their annotation says."""
    fields = fields_of(cls)
    check_keys(section, keys_of(cls), lenient=cls in _LENIENT)
    entries = section.entries()
    values = {}
    for key, field in fields.items():
        if key in entries and (entries[key].typed or not field.marked(NoKey)):
            values[key] = readers[key](entries[key]) if key in readers else read(field, entries[key])
        elif field.marked(Required):
            raise section.error(f"the key {key} is missing. Add it.")
    for key, field in fields.items():
        for rule in field.marked(Follows):
            if key not in values and rule.key in values:
                values[key] = values[rule.key] * rule.times
    return cls(**values)


def keys_of(cls: type) -> list[str]:
    return [key for key, field in fields_of(cls).items() if not field.marked(NoKey)]


def check_keys(section: Node, known: Collection[str], *, lenient: bool = False) -> None:
    for key, node in section.entries().items():
        if key in known or node.typed:
            continue
        if not lenient:
            raise node.error(f"unknown key. {advice_for_key(key, known)}")
        node.warn(f"unknown key, which has no effect. {advice_for_key(key, known)}")


def read(field: Field, node: Node) -> Any:
    if field.optional and node.value is None:
        return None
    if isinstance(field.kind, type) and is_dataclass(field.kind):
        return build(field.kind, node)
    if get_origin(field.kind) is Literal:
        return scalars.read_choice(node, get_args(field.kind))
    if get_origin(field.kind) is tuple:
        return _read_tuple(get_args(field.kind), node)
    if field.marked(IsPath):
        return scalars.read_path(node)
    value = _SCALARS[field.kind](node)
    for limits in field.marked(Range):
        scalars.check_range(node, value, limits)
    return value


def _read_tuple(hints: tuple[Any, ...], node: Node) -> tuple[Any, ...]:
    items = node.items()
    if hints[-1] is ...:
        hints = hints[:1] * len(items)
    if len(items) != len(hints):
        raise node.error(f"the list has {len(items)} items. Give exactly {len(hints)}.")
    return tuple(read(unwrap(hint), item) for hint, item in zip(hints, items, strict=True))
