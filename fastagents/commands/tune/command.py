"""Parses the command line of `fastagents tune`."""

import argparse
import importlib.util
import sys
from collections.abc import Sequence
from pathlib import Path

from fastagents.commands.choosing.flags import EPISODES, count
from fastagents.config import parse_flags
from fastagents.config.durations import seconds
from fastagents_comms.errors import UserError

_TAKES_THE_REST = "--env-args"


def tune(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "fastagents tune",
        usage="%(prog)s CONFIG --env BUILD (--trials N | --max-time TIME) [flags]",
        description="Search for better hyperparameters. The same command goes on with a study that was stopped.",
        epilog="The flags of fastagents-learn, such as --env, --num-envs and --no-graphics, apply to every trial.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--trials", type=count, metavar="N", help="how many configs to try in all, your own included")
    add("--max-time", type=_duration, metavar="TIME", help="end after this long: 90m, 8h, or seconds")
    add("--trial-steps", type=count, metavar="N", help="stop each run here; its schedules still end at max_steps")
    add("--output", type=Path, metavar="PATH", help="also write the best config here")
    add("--force", action="store_true", help="let --output replace a file")
    add("--run-id", metavar="NAME", help="the study's folder under the results folder (default: tune-CONFIG)")
    add("--jobs", type=count, metavar="N", help="runs at once (default: as many as cores and memory allow)")
    add("--finalists", type=count, default=3, metavar="N", help="best trials to run again (default: 3)")
    add("--seeds", type=count, default=3, metavar="N", help="fresh seeds for each finalist (default: 3)")
    add("--episodes", type=count, default=EPISODES, metavar="N", help=f"to judge a model by (default: {EPISODES})")
    cut = argv.index(_TAKES_THE_REST) if _TAKES_THE_REST in argv else len(argv)
    flags, others = parser.parse_known_args(argv[:cut])
    command = parse_flags([*others, *argv[cut:]], parser.prog)
    if command.config_path is None:
        parser.error("name the config to start from. `fastagents init` writes one.")
    if flags.trials is None and flags.max_time is None:
        parser.error("say how long to search, with --trials 20 or --max-time 8h.")
    if importlib.util.find_spec("optuna") is None:
        raise UserError(
            f'Tuning needs Optuna. In fastagents\' folder, run: "{sys.executable}" -m pip install -e ".[tune]"'
        )

    from fastagents.commands.tune.session import run_session

    return run_session(command, flags)


def _duration(text: str) -> float:
    if not seconds(text) > 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a length of time. Write 90m, 8h or a number of seconds.")
    return seconds(text)
