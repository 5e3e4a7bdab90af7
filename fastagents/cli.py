"""The commands `fastagents-learn` and `fastagents`. Heavy modules are imported only once training is certain."""

import argparse
import importlib
import json
import logging
import sys
from collections.abc import Callable, Sequence

import yaml

from fastagents import __version__, console
from fastagents.config import load, parse_flags, to_document
from fastagents_comms.errors import UserError

logger = logging.getLogger("fastagents")

Command = Callable[[Sequence[str]], int]

_INTERRUPTED = 130  # what shells report for Ctrl+C
_CHECK_HELP = "check a config and print every option as a run would use it"


def learn(argv: Sequence[str] | None = None) -> int:
    """`fastagents-learn`. Returns the exit code."""
    return _exit_code(_learn, argv) if console.divert_if_asked() else 1


def main(argv: Sequence[str] | None = None) -> int:
    """`fastagents`. Returns the exit code."""
    return _exit_code(_dispatch, argv)


def _exit_code(command: Command, argv: Sequence[str] | None) -> int:
    try:
        return command(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return _INTERRUPTED
    except SystemExit as stop:  # argparse has printed the help, the version or the bad flag
        if not isinstance(stop.code, int):
            raise
        return stop.code


def _learn(argv: Sequence[str]) -> int:
    command = parse_flags(argv, description="Train the agents of a Unity build, or of the editor in play mode.")
    try:
        loaded = load(command)
    except UserError as error:
        console.configure(debug=False)
        logger.error("%s", error)
        return 1
    console.configure(debug=loaded.options.debug)
    for warning in loaded.warnings:
        logger.warning("%s", warning)
    try:
        if loaded.obstacles:
            raise UserError("\n".join(loaded.obstacles))

        from fastagents.run import train

        train(loaded.options)
    except UserError as error:
        logger.error("%s", error)
        return 1
    return 0


def _check(argv: Sequence[str]) -> int:
    command = parse_flags(argv, "fastagents check", _CHECK_HELP, switches={"--json": "print JSON instead of YAML"})
    try:
        loaded = load(command)
    except UserError as error:
        print(f"[ERROR] {error}", file=sys.stderr)
        return 1
    for warning in loaded.warnings + loaded.obstacles:
        print(f"[WARNING] {warning}", file=sys.stderr)
    document = to_document(loaded.options)
    if "--json" in command.switches:
        print(json.dumps(document, indent=2))
    else:
        print(yaml.safe_dump(document, sort_keys=False), end="")
    return 0


# name: where its `Command` is, and its help. A module is imported only when its command is asked for.
_SUBCOMMANDS = {
    "check": ("fastagents.cli:_check", _CHECK_HELP),
    "doctor": ("fastagents.doctor.command:doctor", "check this machine and, given one, a build"),
    "init": ("fastagents.doctor.init_command:init", "write a starting config for a build"),
    "report": ("fastagents.report.command:report", "plot and compare runs on one HTML page"),
    "cluster": ("fastagents.cluster.command:cluster", "start or join a cluster of machines for --ray"),
    "export": ("fastagents.export_command:export", "write the models of a run or of a checkpoint, without Unity"),
    "schema": ("fastagents.config.schema:schema", "print the JSON Schema of the config, for editors"),
}


def _dispatch(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "fastagents", description="Tools beside fastagents-learn, which does the training."
    )
    parser.add_argument("--version", action="version", version=f"fastagents {__version__}")
    subcommands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (_, text) in _SUBCOMMANDS.items():
        subcommands.add_parser(name, help=text)
    module, _, function = _SUBCOMMANDS[parser.parse_args(argv[:1]).command][0].partition(":")
    command: Command = getattr(importlib.import_module(module), function)
    return command(argv[1:])  # each subcommand parses its own arguments
