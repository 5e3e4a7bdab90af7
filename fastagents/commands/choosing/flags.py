"""The flags that `evaluate` and `tournament` share. Those of the game mean what they mean to `fastagents-learn`."""

import argparse
import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

from fastagents.config import CommandLine, RunOptions, load, parse_flags
from fastagents.config.options import ConstantSampler, Curriculum, Lesson
from fastagents_comms.errors import UserError

EPISODES, GAMES, MAX_LENGTH = 100, 200, 10_000
_TAKES_THE_REST = "--env-args"
_FLOAT32_MAX = 3.4e38
# Each with the name of its value, if it has one, and its help.
GAME_FLAGS = {
    "num_envs": ("N", "copies of the build to run (default: 1)"),
    "num_areas": ("N", "training areas in each copy (default: 1)"),
    "seed": ("N", "the seed of the game and of the models (default: a random one)"),
    "deterministic": (None, "take the likeliest action, as Unity's Deterministic Inference does"),
    "no_graphics": (None, "run the build without rendering"),
    "time_scale": ("X", "Unity's Time.timeScale (default: 20)"),
    "width": ("N", "window width in pixels (default: 84)"),
    "height": ("N", "window height in pixels (default: 84)"),
    "quality_level": ("N", "Unity's quality level (default: 5)"),
    "target_frame_rate": ("N", "Unity's Application.targetFrameRate (default: -1)"),
    "capture_frame_rate": ("N", "Unity's Time.captureFramerate (default: 60)"),
    "image_layout": ("ORDER", "of the floats in uncompressed images: auto, chw or hwc"),
    "timeout_wait": ("SECONDS", "how long it may take to start or step (default: 60)"),
    "base_port": ("PORT", "the first copy's port (default: the first free one from 5005)"),
    "results_dir": ("DIR", "where run ids are (default: results)"),
}


def make_parser(name: str, description: str, epilog: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"fastagents {name}", description=description, epilog=epilog, allow_abbrev=False)
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL", help="a run id, or the path of a run, an .onnx file or a .pt file")
    add("--set", action="append", default=[], type=_setting, metavar="NAME=VALUE", help="an environment parameter")
    add("--max-length", type=count, default=MAX_LENGTH, metavar="N", help="give up on an episode of more decisions")
    add("--export-levels", type=Path, metavar="FOLDER", help="write an easy, a medium and a hard model there")
    add("--save", action="store_true", help="keep the results for `fastagents report`, beside the runs")
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print the results as JSON, and all else on stderr")
    output.add_argument("--debug", action="store_true", help="log in detail, and show the build's own output")
    game = parser.add_argument_group("the game")
    which = game.add_mutually_exclusive_group(required=True)
    which.add_argument("--env", metavar="BUILD", help="start this Unity build")
    which.add_argument("--editor", action="store_true", help="wait for Play in the Unity editor")
    which.add_argument("--demo", action="store_true", help="start the built-in scene")
    for key, (value, text) in GAME_FLAGS.items():
        how: dict[str, Any] = {"metavar": value} if value else {"action": "store_true"}
        game.add_argument(_flag(key), help=text, **how)
    game.add_argument(_TAKES_THE_REST, action="store_true", help="pass the rest of the line to the build")
    return parser


def parse(parser: argparse.ArgumentParser, argv: Sequence[str]) -> tuple[argparse.Namespace, RunOptions]:
    """On a mistake it exits, as argparse does."""
    cut = argv.index(_TAKES_THE_REST) if _TAKES_THE_REST in argv else len(argv)
    flags = parser.parse_intermixed_args(argv[:cut])
    _refuse_misplaced(parser, flags, argv[:cut], argv[cut + 1 :])
    given = {key: getattr(flags, key) for key in ("env", "demo", "debug", *GAME_FLAGS)}
    typed = [
        _flag(key) + ("" if value is True else f"={value}") for key, value in given.items() if value or value == ""
    ]
    try:
        return flags, game_options(parse_flags([*typed, *argv[cut:]], parser.prog), dict(flags.set))
    except UserError as error:
        parser.error(str(error))


def _refuse_misplaced(
    parser: argparse.ArgumentParser, flags: argparse.Namespace, ours: Sequence[str], builds: Sequence[str]
) -> None:
    """A limit that went to the build would let every check pass. Flags that a game may well share are left to it."""
    before, after = ({argument.partition("=")[0] for argument in side} for side in (ours, builds))
    for key in vars(flags):
        is_ours_alone = key not in (*GAME_FLAGS, "models", "env", "env_args", "editor", "demo", "debug")
        if is_ours_alone and _flag(key) in after - before:
            parser.error(
                f"{_flag(key)} follows --env-args, so only the build would get it. Put it before --env-args, or on "
                "both sides if the build takes it too."
            )


def game_options(command: CommandLine, parameters: dict[str, float]) -> RunOptions:
    options = load(command).options
    if options.fastagents.auto_envs:
        raise UserError("Only training can choose the number of players by itself. Give --num-envs a number.")
    if options.uses_editor and options.env_settings.env_args:
        raise UserError("--env-args are for a build. Give --env before them.")
    for name, value in parameters.items():
        if not (isinstance(value, Real) and abs(value) < _FLOAT32_MAX):
            raise UserError(f"The parameter '{name}' cannot be {value!r}. Give it a number that fits a float.")
    lessons = {
        name: Curriculum((Lesson(ConstantSampler(value=float(value)), name),)) for name, value in parameters.items()
    }
    return replace(options, environment_parameters=lessons)


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number from 1 up.")
    return int(text)


def number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"'{text}' is not a number. Write one such as 2.5.")


def _setting(text: str) -> tuple[str, float]:
    name, _, value = text.rpartition("=")
    if not name.strip():
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form NAME=VALUE, as in gravity=9.8.")
    return name.strip(), number(value)


def _flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"
