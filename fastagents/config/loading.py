"""Joins the config file and the typed flags into the options of a run."""

import re
import shlex
from dataclasses import dataclass, replace

from fastagents.config.behaviors import read_behavior
from fastagents.config.changes import with_changes
from fastagents.config.command_line import CommandLine, Typed
from fastagents.config.curricula import read_parameters, warn_of_unlisted_behaviors
from fastagents.config.durations import read_duration
from fastagents.config.flat_format import is_flat, upgrade
from fastagents.config.lookup import with_flags
from fastagents.config.node import Node
from fastagents.config.obstacles import find_cluster_obstacles, find_obstacles
from fastagents.config.options import EnvSettings, OwnSettings, RunOptions
from fastagents.config.parsing import parse_file
from fastagents.config.scalars import read_str
from fastagents.config.search_space import read_search_space
from fastagents.config.sections import build, check_keys, keys_of
from fastagents.config.starting import resolve_start
from fastagents_comms.errors import UserError
from fastagents_trainers.settings import TrainerSettings
from fastagents_trainers.settings.hints import parse_hints

_LAST_PORT = 65535


@dataclass(frozen=True)
class Loaded:
    options: RunOptions
    warnings: tuple[str, ...]
    obstacles: tuple[str, ...]  # the config is valid, but cannot be trained until these are removed


def load(command: CommandLine) -> Loaded:
    """Loads the options of a run. Raises UserError, and nothing else, for input that it cannot use."""
    warnings = [f"{flag} was removed from ML-Agents and has no effect." for flag in command.removed_flags]
    path = command.config_path
    is_demo = any(typed.keys == ("fastagents", "demo") and typed.value for typed in command.typed)
    if path is None and is_demo:
        from fastagents.demo import CONFIG

        path = str(CONFIG)
    root = Node({}, "the default settings", (), warnings) if path is None else parse_file(path, warnings)
    if is_flat(root):
        root = upgrade(root)
    root = with_changes(root, command)
    check_keys(root, keys_of(RunOptions))
    for typed in command.typed:
        root = _with_flag(root, typed.keys, typed)

    if str(root.at("env_settings", "num_envs").value).lower() == "auto":
        root = _with_flag(root, ("env_settings", "num_envs"), Typed("num_envs", ("env_settings", "num_envs"), 1))
        root = _with_flag(root, ("fastagents", "auto_envs"), Typed("num_envs", ("fastagents", "auto_envs"), True))

    typed_keys = frozenset(typed.keys for typed in command.typed)
    options = replace(_read_options(root), config_path=path, typed=typed_keys, command=command)
    if path is not None and not options.behaviors and options.default_settings is None:
        root.warn("the file has neither behaviors nor default_settings, so no behavior can be trained. Add one.")
    if options.environment_parameters and options.default_settings is None:
        warn_of_unlisted_behaviors(options.environment_parameters, root.at("environment_parameters"), options.behaviors)
    options = replace(
        options,
        env_settings=_resolve_players(options, root.at("env_settings")),
        checkpoint_settings=resolve_start(options, root.at("checkpoint_settings")),
    )
    obstacles = _obstacles(options, root)
    return Loaded(options, tuple(dict.fromkeys(warnings)), obstacles)


def _with_flag(section: Node, keys: tuple[str, ...], typed: Typed) -> Node:
    if keys:
        return section.holding(section.entries() | {keys[0]: _with_flag(section.at(keys[0]), keys[1:], typed)})
    node = Node(typed.value, typed.flag, typed.keys, section.warnings, str(typed.value), typed=True)
    if isinstance(typed.value, list):
        return node.holding([replace(node, value=item, text=item) for item in typed.value])
    return node


def _read_options(root: Node) -> RunOptions:
    defaults = None if root.at("default_settings").value is None else read_behavior(root.at("default_settings"))
    options = build(
        RunOptions,
        root,
        default_settings=lambda _: defaults,
        behaviors=lambda section: _behaviors(section, defaults),
        env_settings=lambda section: build(EnvSettings, section, env_args=_env_args),
        environment_parameters=read_parameters,
        fastagents=lambda section: build(
            OwnSettings,
            section,
            cpu_limit=_cpu_limit,
            max_time=read_duration,
            changes=_changes,
            search_space=read_search_space,
        ),
    )
    options = replace(
        options,
        default_settings=defaults and with_flags(defaults, options),
        behaviors={name: with_flags(settings, options) for name, settings in options.behaviors.items()},
    )
    every = [*options.behaviors.values(), *filter(None, [options.default_settings])]
    is_pinned = any(getattr(settings.hyperparameters, "is_pinned", False) for settings in every)
    if is_pinned and options.env_settings.seed != -1 and options.env_settings.num_envs == 1:
        # Whoever pins the pace and the seed wants the run to repeat, which it does only if the player pauses.
        return replace(options, fastagents=replace(options.fastagents, pacing=options.fastagents.pacing or "sync"))
    return options


def _behaviors(section: Node, defaults: TrainerSettings | None) -> dict[str, TrainerSettings]:
    entries = section.entries()
    for name, node in entries.items():
        if name in keys_of(TrainerSettings) and not isinstance(node.value, dict):
            raise node.error("this is a setting, where a behavior's name is expected. Indent it under the name.")
        if name in keys_of(TrainerSettings) + keys_of(RunOptions):
            node.warn("this is read as the name of a behavior. Check its indentation.")
        if "?team=" in name:
            node.warn("behaviors are matched without their team, so this one is never used. Remove '?team=...'.")
    return {name: read_behavior(node, defaults) for name, node in entries.items()}


def _env_args(node: Node) -> tuple[str, ...] | None:
    if node.value is None:
        return None
    if isinstance(node.value, list | dict):
        return tuple(item.text if item.typed else read_str(item) for item in node.items())
    words = shlex.shlex(read_str(replace(node, value=node.text.strip(), text=node.text.strip())), posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""  # backslashes belong to Windows paths
    try:
        return tuple(words)
    except ValueError:
        raise node.error(f"a quote in {node.shown} is not closed. Close it, or write a list of arguments.") from None


def _changes(node: Node) -> str:
    text = read_str(node)
    try:
        parse_hints(text)
    except UserError as error:
        raise node.error(str(error)) from None
    return text


def _cpu_limit(node: Node) -> str | None:
    if node.value is None:
        return None
    found = re.fullmatch(r"\s*([0-9]*\.?[0-9]+)\s*(%?)\s*", str(node.value))
    if not found or not 0 < float(found[1]) <= (100 if found[2] else 2**16):
        raise node.error(f"{node.shown} is not a share of the machine. Write 50%, or a number of cores such as 4.")
    return found[1] + found[2]


def _resolve_players(options: RunOptions, section: Node) -> EnvSettings:
    env = options.env_settings
    if options.fastagents.demo and env.env_path is not None:
        if section.at("env_path").typed:
            raise section.at("env_path").error("--demo brings its own scene. Leave out one of the two flags.")
        section.at("env_path").warn("--demo brings its own scene, so the build and its arguments are not used.")
        env = replace(env, env_path=None, env_args=None)
    if env.env_path is not None and not env.env_path.strip():
        raise section.at("env_path").error("the path is empty. Name a build, or leave it out to use the editor.")
    if (env.num_envs > 1 or options.fastagents.auto_envs) and options.uses_editor:
        players = "more" if options.fastagents.auto_envs else env.num_envs
        raise section.at("num_envs").error(
            f"{players} players need a build, because the editor is only one. "
            "Give --env (env_path), or set num_envs to 1."
        )
    if env.base_port + env.num_envs - 1 > _LAST_PORT:
        raise section.at("num_envs").error(
            f"{env.num_envs} players from port {env.base_port} would pass the last port, {_LAST_PORT}. "
            "Lower base_port or num_envs."
        )
    return env


def _obstacles(options: RunOptions, root: Node) -> tuple[str, ...]:
    found = [
        root.at("behaviors", name, *keys).describe(problem)
        for name, settings in options.behaviors.items()
        for keys, problem in find_obstacles(settings, options.fastagents)
    ]
    for keys, problem in (
        find_obstacles(options.default_settings, options.fastagents) if options.default_settings else ()
    ):
        # Beside listed behaviors the defaults may never be used; `settings_for` refuses them if they are.
        (root.warnings if options.behaviors else found).append(root.at("default_settings", *keys).describe(problem))
    found += [root.at("fastagents", "ray").describe(problem) for problem in find_cluster_obstacles(options)]
    return tuple(found)
