"""The runs' `configuration.yaml` files side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

Key = tuple[str, ...]
Settings = dict[Key, str]

_DEEPEST = 12
_MOST_NODES = 50_000  # YAML's aliases can make a small file endless
_BOOKKEEPING = {
    *(("checkpoint_settings", key) for key in ("run_id", "results_dir", "resume", "force")),
    ("env_settings", "base_port"),
}


@dataclass(frozen=True, slots=True)
class SettingRow:
    group: str
    name: str
    values: list[str | None]  # by run; None where the run has no such behavior, or no configuration
    differs: bool


def flatten(document: dict[Any, Any]) -> Settings:
    """Leaves nulls out, so that an unset key equals a missing one. Raises ValueError if the document has no end."""
    settings = {}
    for count, (key, text) in enumerate(_walk((), document)):
        if count > _MOST_NODES or len(key) > _DEEPEST:
            raise ValueError("endless document")
        if text is not None:
            settings[key] = text
    if any(key[0] == "behaviors" for key in settings):  # each of them has the defaults filled in
        return {key: text for key, text in settings.items() if key[0] != "default_settings"}
    return settings


def compare(runs: Sequence[Settings]) -> list[SettingRow]:
    """A behavior's settings are compared among the runs that have that behavior."""
    groups: dict[Key, dict[Key, None]] = {}
    for settings in runs:
        for key in settings:
            groups.setdefault(_group(key), {})[key] = None
    present = [{_group(key) for key in settings} for settings in runs]
    rows = []
    for group in sorted(groups, key=lambda group: not _is_behavior(group)):
        applies = [group in own if _is_behavior(group) else bool(own) for own in present]
        for key in groups[group]:
            values = [run.get(key, "not set") if has else None for run, has in zip(runs, applies, strict=True)]
            differs = len(set(values) - {None}) > 1 and key not in _BOOKKEEPING
            rows.append(SettingRow(group[-1] if group else "general", ".".join(key[len(group) :]), values, differs))
    return rows


def _group(key: Key) -> Key:
    return key[:-1][: 2 if key[0] == "behaviors" else 1]


def _is_behavior(group: Key) -> bool:
    return len(group) == 2


def _walk(key: Key, value: object) -> Iterator[tuple[Key, str | None]]:
    if isinstance(value, list | tuple) and any(isinstance(item, dict | list | tuple) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        yield key, None
        for name, item in value.items():
            yield from _walk((*key, str(name)), item)
    elif isinstance(value, list | tuple):
        yield key, " ".join(map(_text, value)) or None
    else:
        yield key, None if value is None else _text(value)


def _text(value: object) -> str:
    """One trainer writes 20 where the other writes 20.0."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
