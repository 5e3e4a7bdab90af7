"""Lays the schema out as docs/keys.md, so that the manual and an editor's tooltips say the same."""

import json
import re
from collections.abc import Iterator

from fastagents.config.flags import flag_keys
from fastagents.config.schema import Schema, make_schema
from fastagents_trainers.algorithms.registry import ALGORITHMS

_INTRODUCTION = """<!-- Written by `fastagents schema --markdown`. Edit the descriptions in the source. -->
# Keys and flags

[Configuration](configuration.md) says how these are combined. A key that is shown as a flag can be typed as that flag,
or written in the file with underscores: `--num-envs` is `num_envs`."""
_RUN_SECTIONS = ("checkpoint_settings", "env_settings", "engine_settings", "torch_settings", "fastagents")
_IDENTIFIER = re.compile(r"\b[a-z]+(?:_[a-z]+)+(?:\.[a-z_]+)?\b")

Row = tuple[str, ...]


def reference_text() -> str:
    schema = make_schema()
    top, definitions = schema["properties"], schema["definitions"]
    parts = [_INTRODUCTION, _table("The top level", _rows(schema, ()))]
    parts += [_table(f"`{name}`", _rows(top[name], (name,))) for name in _RUN_SECTIONS]
    parts += [*_behavior(definitions), *_parameters(top["environment_parameters"], definitions["sampler"])]
    return "\n\n".join(parts) + "\n"


def _behavior(definitions: Schema) -> Iterator[str]:
    keys = definitions["behavior"]["properties"]
    yield _table("A behavior", _rows(definitions["behavior"]))
    yield _variants("`hyperparameters`", {name: definitions[f"{name}_hyperparameters"] for name in ALGORITHMS})
    network = definitions["network_settings"]
    yield _table("`network_settings`", _rows(network))
    yield _table("`memory`", _rows(network["properties"]["memory"]))
    signals = keys["reward_signals"]
    yield _table("`reward_signals`", _rows(signals))
    yield _variants("A reward signal", signals["properties"])
    yield from _other_defaults(network["properties"])
    for name in ("behavioral_cloning", "self_play"):
        yield _table(f"`{name}`", _rows(keys[name]))


def _other_defaults(network: Schema) -> Iterator[str]:
    """Names the defaults that an algorithm changes outside its hyperparameters."""
    for name, algorithm in ALGORITHMS.items():
        own = algorithm.network
        changed = [
            f"`{key}: {_shown(getattr(own, key))}`"
            for key, entry in network.items()
            if "default" in entry and getattr(own, key) != entry["default"]
        ]
        if changed:
            yield f"With `trainer_type: {name}`, the network defaults to {', '.join(changed)}."


def _parameters(parameters: Schema, sampler: Schema) -> Iterator[str]:
    curriculum = parameters["additionalProperties"]["anyOf"][1]
    lesson = curriculum["properties"]["curriculum"]["items"]
    yield _table("A sampler, or a curriculum", [*_rows(sampler), *_rows(curriculum)])
    samplers = {
        case["if"]["properties"]["sampler_type"]["const"]: case["then"]["properties"]["sampler_parameters"]
        for case in sampler["allOf"]
    }
    yield _variants("`sampler_parameters`", samplers)
    yield _table("A lesson", _rows(lesson))
    yield _table("`completion_criteria`", _rows(lesson["properties"]["completion_criteria"]))


def _rows(section: Schema, path: tuple[str, ...] | None = None) -> list[Row]:
    """Returns the name, default and meaning of each key. `path` is that of a section whose keys have flags."""
    rows: list[Row] = []
    for key, entry in section["properties"].items():
        flags = [flag for flag, (keys, _) in flag_keys().items() if path is not None and keys == (*path, key)]
        name = ", ".join(f"`--{flag.replace('_', '-')}`" for flag in flags)
        if flags != [key]:
            name = f"`{key}` ({name})" if flags else f"`{key}`"
        meaning = entry["description"]
        choices = [choice for choice in entry.get("enum", ()) if choice]
        if not all(re.search(rf"\b{choice}\b", meaning) for choice in choices):
            meaning += f" It is one of {', '.join(f'`{choice}`' for choice in choices)}."
        default = "required" if key in section.get("required", ()) else _shown(entry.get("default"))
        rows.append((name, default, _as_code(meaning)))
    return rows


def _variants(title: str, sections: dict[str, Schema]) -> str:
    """Gives the sections one table, in which those that agree about a key share its row."""
    users: dict[Row, list[str]] = {}
    for name, section in sections.items():
        for row in _rows(section):
            users.setdefault(row, []).append(name)
    rows = [(row[0], "all" if len(who) == len(sections) else ", ".join(who), *row[1:]) for row, who in users.items()]
    return _table(title, rows, ("Key", "For", "Default", "Meaning"))


def _table(title: str, rows: list[Row], heading: Row = ("Key", "Default", "Meaning")) -> str:
    lines = [heading, ("---",) * len(heading), *rows]
    return "\n".join([f"## {title}\n", *(f"| {' | '.join(line)} |" for line in lines)])


def _shown(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


def _as_code(text: str) -> str:
    """Marks the names of keys in a description, which is plain text for the sake of tooltips."""
    return "`".join(part if at % 2 else _IDENTIFIER.sub(r"`\g<0>`", part) for at, part in enumerate(text.split("`")))
