"""The command line. Its flags come from the `Flag` marks on the option classes."""

import argparse
from collections.abc import Collection, Iterator, Sequence
from dataclasses import is_dataclass
from typing import Any, Literal, get_args, get_origin

from fastagents import __version__
from fastagents.config.command_line import CommandLine, Typed
from fastagents.config.fields import Field, fields_of
from fastagents.config.hints import did_you_mean
from fastagents.config.options import Flag, RunOptions

_OWN_SECTION = "fastagents"
_TAKES_THE_REST = "--env-args"
_REMOVED = ("--torch", "--tensorflow")


def parse_flags(
    argv: Sequence[str],
    prog: str = "fastagents-learn",
    description: str | None = None,
    switches: dict[str, str] | None = None,
) -> CommandLine:
    """Parses a command line, or exits as argparse does. `switches` are this command's own flags, with their help."""
    switches = switches or {}
    parser = argparse.ArgumentParser(
        prog,
        usage="%(prog)s [CONFIG] [flags]",
        description=description,
        epilog="A typed flag beats the config. Flags of mlagents-learn may be shortened to any unambiguous prefix.",
        allow_abbrev=False,
        argument_default=argparse.SUPPRESS,
    )
    parser.add_argument("config", metavar="CONFIG", nargs="?", default=None, help="a YAML or JSON config file")
    parser.add_argument("--version", action="version", version=f"fastagents {__version__}")
    for name, text in (switches | dict.fromkeys(_REMOVED, argparse.SUPPRESS)).items():
        parser.add_argument(name, dest=name, action="store_true", help=text)
    targets = _add_option_flags(parser)

    own = ["--version", *switches, *(name for name, keys in targets.items() if keys[0] == _OWN_SECTION)]
    shortenable = ["--help", *_REMOVED, *(name for name in targets if name not in own)]
    arguments, rest = _expand_prefixes(argv, shortenable, own, parser)
    namespace, unknown = parser.parse_known_args(arguments)
    if unknown:
        suggestion = did_you_mean(unknown[0].partition("=")[0], shortenable + own)
        parser.error(f"unrecognized arguments: {' '.join(unknown)}.{suggestion}")
    values = vars(namespace) | ({} if rest is None else {_TAKES_THE_REST: rest})
    return CommandLine(
        config_path=namespace.config,
        typed=tuple(Typed(name, keys, values[name]) for name, keys in targets.items() if name in values),
        removed_flags=tuple(name for name in _REMOVED if name in values),
        switches=frozenset(switches.keys() & values),
    )


def flag_keys() -> dict[str, tuple[tuple[str, ...], str | None]]:
    """Maps each flag's name, with underscores, to the keys that it sets and, for one such as --sync, its value."""
    return {
        (flag.name or keys[-1]).lstrip("-").replace("-", "_"): (keys, flag.sets)
        for keys, option, _ in _flagged_fields(RunOptions)
        for flag in option.marked(Flag)
        if flag.help is not None
    }


def _flagged_fields(cls: type, section: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Field, Any]]:
    for key, option in fields_of(cls).items():
        if option.marked(Flag):
            yield (*section, key), option, getattr(cls, key)
        elif isinstance(option.kind, type) and is_dataclass(option.kind) and not option.optional:
            yield from _flagged_fields(option.kind, (*section, key))


def _add_option_flags(parser: argparse.ArgumentParser) -> dict[str, tuple[str, ...]]:
    """Adds the options' flags to the parser, and returns the keys that each sets."""
    targets = {}
    groups: dict[str, argparse._ArgumentGroup] = {}
    for keys, option, default in _flagged_fields(RunOptions):
        title = keys[0] if len(keys) > 1 else "general"
        if title not in groups:
            groups[title] = parser.add_argument_group(title)
        flags = option.marked(Flag)
        group = groups[title].add_mutually_exclusive_group() if len(flags) > 1 else groups[title]
        for flag in flags:
            name = flag.name or "--" + keys[-1].replace("_", "-")
            suffix = "" if default is None or default is False else f" (default: {default})"
            text = argparse.SUPPRESS if flag.help is None else flag.help + suffix
            group.add_argument(name, dest=name, help=text, **_how_to_read(flag, option))
            targets[name] = keys
    return targets


def _how_to_read(flag: Flag, option: Field) -> dict[str, Any]:
    if flag.sets is not None or option.kind is bool:
        return {"action": "store_const", "const": flag.sets or True}
    if get_origin(option.kind) is Literal:
        return {"choices": get_args(option.kind), "type": str.lower}
    if get_origin(option.kind) is tuple:
        return {"nargs": argparse.REMAINDER}
    if flag.word is not None:

        def number(text: str) -> int | str:
            return text if text.lower() == flag.word else int(text)

        return {"type": number, "metavar": "N"}
    return {"type": option.kind, "metavar": {int: "N", float: "X", str: "TEXT"}[option.kind]}


def _expand_prefixes(
    argv: Sequence[str], shortenable: Collection[str], own: Collection[str], parser: argparse.ArgumentParser
) -> tuple[list[str], list[str] | None]:
    """Spells shortened flags out, and splits off what follows --env-args.

    Our own flags take no part, so that adding one never changes what a prefix means in an existing script.
    """
    arguments: list[str] = []
    for index, argument in enumerate(argv):
        if argument == "--":
            return [*arguments, *argv[index:]], None
        name, equals, value = argument.partition("=")
        if name.startswith("--") and name not in shortenable and name not in own:
            matches = [flag for flag in shortenable if flag.startswith(name)]
            if len(matches) > 1:
                parser.error(f"ambiguous option: {name} could match {', '.join(matches)}")
            name = matches[0] if matches else name
        if name == _TAKES_THE_REST and not equals:
            return arguments, list(argv[index + 1 :])
        arguments.append(name + equals + value)
    return arguments, None
