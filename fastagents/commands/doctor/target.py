"""The flags with which `doctor` and `init` name a game. They mean what they mean to `fastagents-learn`."""

import argparse
import math
from collections.abc import Sequence
from dataclasses import dataclass

from fastagents.config import RunOptions, load, parse_flags
from fastagents_comms.errors import UserError

_TAKES_THE_REST = "--env-args"
_WATCH_S = 5.0


@dataclass(frozen=True, slots=True)
class Target:
    options: RunOptions
    has_game: bool
    watch_s: float
    game_arguments: tuple[str, ...]  # the flags that start the same game for training; --env-args comes last


def add_target_flags(parser: argparse.ArgumentParser, *, required: bool) -> None:
    section = parser.add_argument_group("the game")
    which = section.add_mutually_exclusive_group(required=required)
    which.add_argument("--env", metavar="BUILD", help="start this Unity build")
    which.add_argument("--editor", action="store_true", help="wait for Play in the Unity editor")
    which.add_argument("--demo", action="store_true", help="start the built-in scene")
    add = section.add_argument
    add("--watch", type=_seconds, default=_WATCH_S, metavar="SECONDS", help="play it this long (default: %(default)g)")
    add("--timeout-wait", type=int, metavar="SECONDS", help="how long it may take to start or step (default: 60)")
    add("--base-port", type=int, metavar="PORT", help="the build's port (default: the first free one from 5005)")
    add("--no-graphics", action="store_true", help="run the build without rendering")
    add("--debug", action="store_true", help="show the build's own output")
    add(_TAKES_THE_REST, nargs=argparse.REMAINDER, help="pass the rest of the line to the build")


def parse_with_target(parser: argparse.ArgumentParser, argv: Sequence[str]) -> tuple[argparse.Namespace, Target]:
    """Parses a command line that may name a game. On a mistake it exits, as argparse does."""
    cut = argv.index(_TAKES_THE_REST) if _TAKES_THE_REST in argv else len(argv)
    flags = parser.parse_args(argv[:cut])
    env_args = [*(flags.env_args or ()), *argv[cut + 1 :]]
    if env_args and flags.env is None and not flags.demo:
        parser.error("--env-args are for a build. Give --env before them.")

    arguments = [flag for flag, on in (("--demo", flags.demo), ("--no-graphics", flags.no_graphics)) if on]
    for flag, value in (("--env", flags.env), ("--base-port", flags.base_port), ("--timeout-wait", flags.timeout_wait)):
        if value is not None:
            arguments += [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
    arguments += [_TAKES_THE_REST, *env_args] if env_args else []
    try:
        options = load(parse_flags([*(["--debug"] if flags.debug else []), *arguments])).options
    except UserError as error:
        parser.error(str(error))
    return flags, Target(options, flags.env is not None or flags.editor or flags.demo, flags.watch, tuple(arguments))


def _seconds(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds. Write one such as 30.")
