"""The commands `fastagents-learn` and `fastagents`. Heavy modules are imported only once they are needed."""

import argparse
import logging
import pkgutil
import sys
from collections.abc import Callable, Sequence
from functools import partial

from fastagents import __version__
from fastagents.monitoring import console

Command = Callable[[Sequence[str]], int]

_INTERRUPTED = 130  # what shells report for Ctrl+C


def learn(argv: Sequence[str] | None = None) -> int:
    """`fastagents-learn`. Returns the exit code."""
    return _exit_code(partial(_run, "fastagents.commands.learn:learn"), argv) if console.divert_if_asked() else 1


def main(argv: Sequence[str] | None = None) -> int:
    """`fastagents`. Returns the exit code."""
    return _exit_code(_dispatch, argv)


def _exit_code(command: Command, argv: Sequence[str] | None) -> int:
    console.outlive_readers()
    try:
        return command(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except ModuleNotFoundError as error:
        if (error.name or "fastagents").startswith("fastagents"):
            raise
        repair = f'"{sys.executable}" -m pip install --editable .'
        print(f"[ERROR] A library is missing ({error}). In fastagents' folder, run: {repair}", file=sys.stderr)
        return 1
    except SystemExit as stop:  # argparse has printed the help, the version or the bad flag
        if not isinstance(stop.code, int):
            raise
        return stop.code


# name: where its `Command` is, and its help. A module is imported only when its command is asked for.
_SUBCOMMANDS = {
    "check": ("fastagents.commands.learn:check", "check a config and print every option as a run would use it"),
    "doctor": ("fastagents.commands.doctor.command:doctor", "check this machine and, given one, a build"),
    "init": ("fastagents.commands.init:init", "write a starting config for a build"),
    "report": ("fastagents.commands.report.command:report", "plot and compare runs on one HTML page"),
    "evaluate": ("fastagents.commands.choosing.command:evaluate", "play models and measure their returns"),
    "tournament": ("fastagents.commands.choosing.command:tournament", "rate models by their games against each other"),
    "tune": ("fastagents.commands.tune.command:tune", "search for better hyperparameters, and write them to a config"),
    "cluster": ("fastagents.commands.cluster:cluster", "start or join a cluster of machines for --ray"),
    "export": ("fastagents.commands.export:export", "write the models of a run or of a checkpoint, without Unity"),
    "schema": ("fastagents.commands.schema:schema", "print the JSON Schema of the config, for editors"),
}


def _dispatch(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "fastagents", description="Tools beside fastagents-learn, which does the training."
    )
    parser.add_argument("--version", action="version", version=f"fastagents {__version__}")
    subcommands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (_, text) in _SUBCOMMANDS.items():
        subcommands.add_parser(name, help=text)
    return _run(_SUBCOMMANDS[parser.parse_args(argv[:1]).command][0], argv[1:])  # each parses its own arguments


def _run(path: str, argv: Sequence[str]) -> int:
    """Runs a command with the console set up, and shows a UserError as one message."""
    from fastagents_comms.errors import UserError

    command: Command = pkgutil.resolve_name(path)
    console.configure(debug=False)
    try:
        return command(argv)
    except UserError as error:
        logging.getLogger("fastagents").error("%s", error)
        return 1
