"""The JSON Schema (draft 7) of the config, made from the option classes.

It accepts what the loader takes without a warning, and refuses keys that the loader would drop. Where a key has several
types, the first is the real one: the others are spellings that YAML 1.1 or 1.2 leaves as text, such as 3e-4 or `yes`.
"""

import json
import math
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from fastagents.config import descriptions
from fastagents.config.fields import Field, fields_of, unwrap
from fastagents.config.options import (
    SAMPLERS,
    Curriculum,
    EnvSettings,
    Flag,
    Lesson,
    OwnSettings,
    RunOptions,
    SearchRange,
    UnityFloat,
)
from fastagents.config.sections import keys_of
from fastagents_trainers.algorithms.registry import ALGORITHMS
from fastagents_trainers.settings import REWARD_SIGNALS, NetworkSettings, TrainerSettings
from fastagents_trainers.settings.rules import Follows, Range, Required

Schema = dict[str, Any]

SHIPPED = Path(__file__).with_name("config.schema.json")

_UNSIGNED = r"(\d[\d_]*\.?[\d_]*|\.\d[\d_]*)([eE][-+]?\d+)?"
_SECTION = ["object", "null"]  # a heading may have nothing under it


def schema_text() -> str:
    return json.dumps(make_schema(), indent=2) + "\n"


def make_schema() -> Schema:
    root = _section(
        RunOptions,
        default_settings={"allOf": [_reference("behavior"), _reference("complete_behavior")]},
        behaviors=_named({"description": descriptions.BEHAVIOR, "type": "object", "allOf": [_reference("behavior")]}),
        env_settings=_section(EnvSettings, env_args={"type": ["array", "string", "null"], "items": _text()}),
        environment_parameters=_named(_parameter()),
        fastagents=_section(OwnSettings, search_space=_named(_searched())),
    )
    definitions = {
        "behavior": _behavior(),
        "complete_behavior": _complete_behavior(),
        **{f"{name}_hyperparameters": _section(entry.hyperparameters) for name, entry in ALGORITHMS.items()},
        "any_hyperparameters": _any_hyperparameters(),
        "network_settings": _section(NetworkSettings),
        "sampler": _sampler(),
    }
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "fastagents-learn config",
        **root,
        "type": "object",
        "if": {"properties": {"default_settings": {"type": "null"}}},
        "then": {"properties": {"behaviors": {"additionalProperties": _reference("complete_behavior")}}},
        "definitions": definitions,
    }


def _behavior() -> Schema:
    signals = {
        name: {"description": descriptions.SIGNALS[name], **_section(cls, inheritable=True)}
        for name, cls in REWARD_SIGNALS.items()
    }
    section = _section(
        TrainerSettings,
        inheritable=True,
        trainer_type={"type": "string", "enum": list(ALGORITHMS)},
        hyperparameters={"type": _SECTION},
        reward_signals=_object(signals) | {"minProperties": 1},
    )
    cases = [_case("trainer_type", name, hyperparameters=_reference(f"{name}_hyperparameters")) for name in ALGORITHMS]
    untyped = {
        "if": {"not": {"required": ["trainer_type"]}},
        "then": {"properties": {"hyperparameters": _reference("any_hyperparameters")}},
    }
    return section | {"allOf": [*cases, untyped]}


def _complete_behavior() -> Schema:
    """Requires the keys that a behavior must have itself when it has no `default_settings` to inherit from."""
    signals = {name: {"required": keys} for name, cls in REWARD_SIGNALS.items() if (keys := _required(cls))}
    sections = {key: _required(field.kind) for key, field in fields_of(TrainerSettings).items() if _is_section(field)}
    return {
        "properties": {"reward_signals": {"properties": signals}}
        | {key: {"required": keys} for key, keys in sections.items() if keys},
        "if": {"required": ["hyperparameters"], "properties": {"hyperparameters": {"type": "object"}}},
        "then": {"required": ["trainer_type"]},
    }


def _any_hyperparameters() -> Schema:
    """Accepts every algorithm's hyperparameters, for a behavior whose trainer type is in `default_settings`."""
    properties: Schema = {}
    for algorithm in ALGORITHMS.values():
        for key, entry in _section(algorithm.hyperparameters)["properties"].items():
            properties.setdefault(key, entry)
    return _object(properties)


def _parameter() -> Schema:
    lesson = _section(Lesson, value=_reference("sampler")) | {"type": "object"}
    curriculum = _section(Curriculum, curriculum={"type": "array", "minItems": 1, "items": lesson})
    return {
        "description": descriptions.PARAMETER,
        "anyOf": [_reference("sampler"), curriculum | {"type": "object", "required": ["curriculum"]}],
    }


def _sampler() -> Schema:
    """Accepts a number, or a sampler that draws one."""
    number = _value(unwrap(UnityFloat))
    properties = {
        "sampler_type": {"description": descriptions.SAMPLER_TYPE, "type": "string", "enum": list(SAMPLERS)},
        "sampler_parameters": {"description": descriptions.SAMPLER_PARAMETERS, "type": _SECTION},
    }
    return {
        **number,
        **_object(properties),
        "type": [*number["type"], "object", "boolean"],
        "required": list(properties),
        "allOf": [_case("sampler_type", name, sampler_parameters=_section(cls)) for name, cls in SAMPLERS.items()],
    }


def _searched() -> Schema:
    """Accepts a range, or a list of choices."""
    choices = {"type": ["object", "array"], "minItems": 1, "items": {"type": ["number", "string", "boolean"]}}
    return {"description": descriptions.SEARCHED} | _section(SearchRange) | choices


def _section(cls: type, inheritable: bool = False, **special: Schema) -> Schema:
    """Describes a class. `special` has keys that need more than their annotation; `inheritable` requires no key."""
    properties = {
        key: {"description": _description(cls, key)}
        | _default(cls, key)
        | (special[key] if key in special else _value(fields_of(cls)[key], inheritable))
        for key in keys_of(cls)
    }
    required = [] if inheritable else _required(cls)
    return _object(properties) | ({"required": required} if required else {})


def _description(cls: type, key: str) -> str:
    field = fields_of(cls)[key]
    tables = (descriptions.DESCRIPTIONS.get(base) or getattr(base, "descriptions", {}) for base in cls.__mro__)
    written = [table[key] for table in tables if key in table]
    helps = "; or ".join(flag.help.replace("%%", "%") for flag in field.marked(Flag) if flag.help)
    text = written[0] if written else helps and f"{helps[0].upper()}{helps[1:]}."
    for rule in field.marked(Follows):
        text += f" Left out, it is {'the same as' if rule.times == 1 else f'{rule.times} times'} {rule.key}."
    return text


def _default(cls: type, key: str) -> Schema:
    """Returns the `default` entry of a key. A section has none, because its keys have their own."""
    [default] = (field.default for field in fields(cls) if field.name == key)
    if default is MISSING or is_dataclass(default) or fields_of(cls)[key].marked(Required):
        return {}
    return {"default": default}


def _value(field: Field, inheritable: bool = False) -> Schema:
    if field.kind is NetworkSettings:
        return {"allOf": [_reference("network_settings")]}  # draft 7 ignores a description beside a $ref
    if _is_section(field):
        return _section(field.kind, inheritable)
    arguments = get_args(field.kind)
    value: Schema
    if get_origin(field.kind) is Literal:
        value = {"type": ["string"], "enum": [*arguments, *([None] if field.optional else [])]}
    elif get_origin(field.kind) is tuple and arguments[-1] is ...:
        value = {"type": ["array"], "items": _value(unwrap(arguments[0]))}
    elif get_origin(field.kind) is tuple:
        items = [_value(unwrap(argument)) for argument in arguments]
        value = {"type": ["array"], "items": items, "minItems": len(items), "maxItems": len(items)}
    elif field.kind is bool:
        value = {"type": ["boolean", "string"], "pattern": "^(yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF)$"}
    elif field.kind is str:
        value = _text()
    else:
        value = _number(field)
    return value | {"type": [*value["type"], "null"]} if field.optional else value


def _number(field: Field) -> Schema:
    [limits] = field.marked(Range) or [Range()]
    words = "".join(f"|{flag.word}" for flag in field.marked(Flag) if flag.word)
    number: Schema = {
        "type": [{int: "integer", float: "number"}[field.kind], "string"],
        "pattern": f"^({'[-+]' if limits.low < 0 else '[+]'}?{_UNSIGNED}{words})$",
        "patternErrorMessage": "Write a number, such as 500000, 0.0003 or 3e-4.",  # read by the YAML language server
    }
    if math.isfinite(limits.low):
        number["exclusiveMinimum" if limits.low_excluded else "minimum"] = limits.low
    if math.isfinite(limits.high):
        number["maximum"] = limits.high
    return number


def _text() -> Schema:
    return {"type": ["string", "number"]}


def _is_section(field: Field) -> bool:
    return isinstance(field.kind, type) and is_dataclass(field.kind)


def _required(cls: type) -> list[str]:
    return [key for key, field in fields_of(cls).items() if field.marked(Required)]


def _object(properties: Schema) -> Schema:
    return {"type": _SECTION, "properties": properties, "additionalProperties": False}


def _named(entry: Schema) -> Schema:
    """Describes a section whose keys the user chooses."""
    return {"type": _SECTION, "additionalProperties": entry}


def _case(key: str, value: str, **properties: Schema) -> Schema:
    return {"if": {"required": [key], "properties": {key: {"const": value}}}, "then": {"properties": properties}}


def _reference(name: str) -> Schema:
    return {"$ref": f"#/definitions/{name}"}
