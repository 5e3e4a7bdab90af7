"""Writes options as plain data, in the layout of `configuration.yaml`."""

from dataclasses import fields, is_dataclass
from typing import Any

from fastagents.config.options import SAMPLERS, RunOptions
from fastagents.config.sections import keys_of

_SAMPLER_TYPES: dict[type, str] = {cls: name for name, cls in SAMPLERS.items()}


def to_document(options: RunOptions) -> dict[str, Any]:
    """Returns the options without the `fastagents:` section, because mlagents-learn refuses unknown keys."""
    return {key: to_plain(getattr(options, key)) for key in keys_of(RunOptions) if key != "fastagents"}


def to_plain(value: object) -> Any:
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    if not is_dataclass(value):
        return value
    plain = {field.name: to_plain(getattr(value, field.name)) for field in fields(value)}
    if type(value) in _SAMPLER_TYPES:
        return {"sampler_type": _SAMPLER_TYPES[type(value)], "sampler_parameters": plain}
    return plain
