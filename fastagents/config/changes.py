"""Python values laid over a config, as `fastagents.train` takes them."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from fastagents.config.command_line import CommandLine, Typed
from fastagents.config.fields import fields_of
from fastagents.config.flags import flag_keys
from fastagents.config.hints import did_you_mean
from fastagents.config.node import Node
from fastagents.config.options import RunOptions
from fastagents.config.parsing import MAX_DEPTH
from fastagents.config.sections import keys_of
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.registry import ALGORITHMS
from fastagents_trainers.settings import NetworkSettings, TrainerSettings


def command_for(config: str | os.PathLike[str] | Mapping[str, Any] | None, overrides: Mapping[str, Any]) -> CommandLine:
    """Builds the command line of `train`. An override names a flag, a section, or a setting for every behavior."""
    if not isinstance(config, str | os.PathLike | Mapping | None):
        raise UserError(f"The config has the type {type(config).__name__}. Give the path of a YAML file, or a dict.")
    flags, settings = flag_keys(), _behavior_settings()
    typed, sections = [], [("the config", _plain(config))] if isinstance(config, Mapping) else []
    everywhere = []
    for name, given in overrides.items():
        value, origin = _plain(given), f"the argument {name}"
        if name in flags:
            keys, switch = flags[name]
            if name == "env_args" and isinstance(value, list):
                value = [str(argument) for argument in value]
            if value if switch else value is not None:
                typed.append(Typed(origin, keys, switch or value))
        elif name in keys_of(RunOptions):
            sections.append((origin, {name: value}))
        elif name in settings:
            everywhere.append((origin, {settings[name]: {name: value}} if settings[name] else {name: value}))
        else:
            suggestion = did_you_mean(name, [*flags, *keys_of(RunOptions), *settings])
            raise UserError(f"{name} is not a flag, a section of the config or a behavior's setting.{suggestion}")
    path = None if config is None or isinstance(config, Mapping) else os.fspath(config)
    return CommandLine(path, tuple(typed), sections=tuple(sections), for_every_behavior=tuple(everywhere))


def with_changes(root: Node, command: CommandLine) -> Node:
    for origin, value in command.sections:
        root = _overlay(root, value, origin)
    for origin, value in command.for_every_behavior:
        for keys in list(_behavior_places(root)):
            named = any("trainer_type" in root.at(*place).entries() for place in (keys, ("default_settings",)))
            change = value if named else {"trainer_type": TrainerSettings.trainer_type} | value
            for key in reversed(keys):
                change = {key: change}
            root = _overlay(root, change, origin)
    return root


def _behavior_places(root: Node) -> Iterator[tuple[str, ...]]:
    names = root.at("behaviors").entries()
    yield from (("behaviors", name) for name in names)
    if not names or root.at("default_settings").value is not None:
        yield ("default_settings",)


def _behavior_settings() -> dict[str, str]:
    """Maps each setting of a behavior to the section that holds it, or to "" if none does."""
    hyperparameters = [key for algorithm in ALGORITHMS.values() for key in fields_of(algorithm.hyperparameters)]
    return (
        dict.fromkeys((key for key in hyperparameters if key != "gamma"), "hyperparameters")  # signals have one too
        | dict.fromkeys(keys_of(NetworkSettings), "network_settings")
        | dict.fromkeys(keys_of(TrainerSettings), "")
    )


def _overlay(node: Node, value: Any, origin: str) -> Node:
    """Lays a value over a node. Sections merge key by key, and anything else is replaced."""
    new = Node(value, origin, node.path, node.warnings, str(value))
    if isinstance(value, list):
        return new.holding([_overlay(new.child(str(index)), item, origin) for index, item in enumerate(value)])
    if not isinstance(value, dict):
        return new
    base = node if isinstance(node.value, dict) and node.value else replace(new, value={})
    return base.holding(base.entries() | {key: _overlay(base.at(key), item, origin) for key, item in value.items()})


def _plain(value: Any, depth: int = 0) -> Any:
    """Converts a Python value to the types that YAML would give."""
    if depth > MAX_DEPTH:
        raise UserError("The config is nested too deep, or contains itself.")
    if isinstance(value, Mapping):
        return {str(key): _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, depth + 1) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # sweeps draw their numbers with numpy
        return value.tolist()
    if not isinstance(value, str | int | float | None):
        raise UserError(f"{value!r} cannot be a setting. Give a number, text, a path, a list or a dict.")
    return value
