"""This module puts the runs' `configuration.yaml` files side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

Key = tuple[str, ...]
Settings = dict[Key, str]

SEED = ("env_settings", "seed")
_DEEPEST = 12
_MOST_NODES = 50_000  # YAML's aliases can make a small file endless
_BOOKKEEPING = {
    *(("checkpoint_settings", key) for key in ("run_id", "results_dir", "resume", "force")),
    ("env_settings", "base_port"),
}


@dataclass(frozen=True, slots=True)
class SettingRow:
    section: str
    name: str
    values: list[str | None]  # by run; None where the run has no such behavior, or no configuration
    differs: bool


def flatten(document: dict[Any, Any]) -> Settings:
    """Returns each value as text, without nulls, so that unset equals missing. An endless document is a ValueError."""
    settings = {}
    for count, (key, text) in enumerate(_walk((), document)):
        if count > _MOST_NODES or len(key) > _DEEPEST:
            raise ValueError("endless document")
        if text is not None:
            settings[key] = text
    if any(key[0] == "behaviors" for key in settings):  # each of them has the defaults filled in
        return {key: text for key, text in settings.items() if key[0] != "default_settings"}
    return settings


def without_seeds(settings: Settings) -> Settings:
    """Returns what runs must share to differ only in their seed. mlagents-learn saves its samplers' seeds as drawn."""
    return {key: text for key, text in settings.items() if key[-1] != "seed" and key not in _BOOKKEEPING}


def compare(runs: Sequence[Settings]) -> list[SettingRow]:
    """Returns a row for each setting. A behavior's settings are compared among the runs that have that behavior."""
    names = [sorted({key[1] for key in settings if _is_behavior(_section(key))}) for settings in runs]
    listed = [", ".join(own) or None for own in names]
    rows = [SettingRow("behaviors", "names", listed, _differ(listed))] if any(listed) else []
    runs = _align_renamed(runs, names)
    sections: dict[Key, dict[Key, None]] = {}
    for settings in runs:
        for key in settings:
            sections.setdefault(_section(key), {})[key] = None
    present = [{_section(key) for key in settings} for settings in runs]
    for section in sorted(sections, key=lambda section: not _is_behavior(section)):
        applies = [section in own if _is_behavior(section) else bool(own) for own in present]
        for key in sections[section]:
            values = [run.get(key, "not set") if has else None for run, has in zip(runs, applies, strict=True)]
            title, name = section[-1] if section else "general", ".".join(key[len(section) :])
            rows.append(SettingRow(title, name, values, _differ(values) and key not in _BOOKKEEPING))
    return rows


def _align_renamed(runs: Sequence[Settings], names: list[list[str]]) -> Sequence[Settings]:
    """If each run has exactly one behavior that another run lacks, gives those behaviors one name, to be compared."""
    known = [own for own in names if own]
    unshared = [[name for name in own if not all(name in other for other in known)] for own in known]
    if any(len(own) != 1 for own in unshared):
        return runs
    renamed = dict.fromkeys(name for (name,) in unshared)
    sections, joint = {("behaviors", name) for name in renamed}, ("behaviors", " / ".join(renamed))
    return [
        {(*joint, *key[2:]) if _section(key) in sections else key: text for key, text in settings.items()}
        for settings in runs
    ]


def _differ(values: list[str | None]) -> bool:
    return len(set(values) - {None}) > 1


def _section(key: Key) -> Key:
    return key[:-1][: 2 if key[0] == "behaviors" else 1]


def _is_behavior(section: Key) -> bool:
    return len(section) == 2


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
    """Spells a value in one way, because one trainer writes 20 where the other writes 20.0."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
