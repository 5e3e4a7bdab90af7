"""Lists the settings in which two configs differ."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any, NamedTuple

from fastagents.config.options import ConstantSampler, Curriculum, Sampler


class Difference(NamedTuple):
    keys: tuple[str, ...]
    before: Any
    now: Any

    def describe(self, *section: str) -> str:
        name = ".".join((*section, *self.keys))
        if self.before is None and _is_section(self.now):
            return f"{name} was added"
        if self.now is None and _is_section(self.before):
            return f"{name} was removed"
        return f"{name} was {_shown(self.before)} and is now {_shown(self.now)}"


def differences(before: Any, now: Any, keys: tuple[str, ...] = ()) -> Iterator[Difference]:
    """Compares settings or maps of them key by key. The seeds of samplers do not count: a run draws them."""
    before, now = _as_written(before), _as_written(now)
    if _is_section(before) and _is_section(now):
        old, new = _entries(before), _entries(now)
        for key in old | new:
            yield from differences(old.get(key), new.get(key), (*keys, key))
    elif str(before) != str(now) if isinstance(before, Sampler) else before != now:
        yield Difference(keys, before, now)


def with_value(settings: Any, keys: tuple[str, ...], value: Any) -> Any:
    """Returns a copy of frozen settings in which one value is replaced."""
    if keys[1:]:
        value = with_value(_entries(settings)[keys[0]], keys[1:], value)
    return settings | {keys[0]: value} if isinstance(settings, dict) else replace(settings, **{keys[0]: value})


def _as_written(value: Any) -> Any:
    if isinstance(value, Curriculum):
        lessons = value.curriculum
        value = {f"lesson {at}": one for at, one in enumerate(lessons)} if lessons[1:] else lessons[0].value
    return value.value if isinstance(value, ConstantSampler) else value


def _is_section(value: Any) -> bool:
    return isinstance(value, dict) or (is_dataclass(value) and not isinstance(value, Sampler))


def _entries(section: Any) -> dict[str, Any]:
    if isinstance(section, dict):
        return section
    return {field.name: getattr(section, field.name) for field in fields(section) if field.compare}


def _shown(value: Any) -> str:
    if _is_section(value):
        return "a curriculum"
    if isinstance(value, bool | float):
        return str(value).lower().removesuffix(".0")
    return "not set" if value is None else str(value)
