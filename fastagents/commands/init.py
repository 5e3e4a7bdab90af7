"""The command line of `fastagents init`."""

import argparse
import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from fastagents.commands.doctor.findings import failed_topics, show
from fastagents.commands.doctor.target import Target, add_target_flags, parse_with_target
from fastagents.system.shell import command_line
from fastagents_comms.errors import UserError


def init(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("fastagents init", description="write a starting config for a game")
    parser.add_argument("--output", type=Path, default="config.yaml", metavar="FILE", help="default: config.yaml")
    parser.add_argument("--force", action="store_true", help="replace that file if it exists")
    add_target_flags(parser, required=True)
    flags, target = parse_with_target(parser, argv)
    output, force = flags.output, flags.force
    if os.path.isdir(output):
        raise UserError(f"{output} is a folder. Give --output the name of a file, such as {output / 'config.yaml'}.")
    if os.path.lexists(output) and not force:
        raise UserError(f"{output} exists already. Name another file with --output, or replace it with --force.")

    try:
        from fastagents.commands.doctor.game import check_game
        from fastagents.commands.doctor.probe import probe
        from fastagents.commands.doctor.starter import starting_config
    except ImportError as error:
        raise UserError(f"A library does not load ({error}). 'fastagents doctor' says how to repair it.") from None

    survey = probe(target)
    failed = failed_topics(show(check_game(survey, target)))
    if not survey.behaviors:
        raise UserError("No behavior was found, so no config is written.")
    _write(output, starting_config(survey), force=force)
    then = "Once the failures above are fixed, train" if failed else "Train"
    print(f"\nWrote {output}. {then} with this{', and press Play' if target.options.uses_editor else ''}:")
    names = itertools.chain(["first"], (f"run{number}" for number in itertools.count(2)))
    run_id = next(name for name in names if not os.path.exists(Path("results", name)))
    print(f"    {command_line(_training_command(target, output, run_id))}")
    print("If the bot does not learn, the run says why. Afterwards, score its models before you put one in the game:")
    editor = ["--editor"] if target.options.uses_editor else []
    print(f"    {command_line(['fastagents', 'evaluate', run_id, *editor, *target.game_arguments])}")
    return 1 if failed else 0


def _write(output: Path, text: str, *, force: bool) -> None:
    from fastagents.system.files import WriteError, write_atomically

    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        if force:
            write_atomically(output, text.encode())
        else:
            with output.open("xb") as file:  # it may have appeared while the game was running
                file.write(text.encode())
    except (OSError, WriteError) as error:
        print(f"\n{text}")
        cause = f"Cannot write {output}: {error.strerror}." if isinstance(error, OSError) else error
        raise UserError(f"{cause} Copy the config above, or change --output.") from None


def _training_command(target: Target, config: Path, run_id: str) -> list[str]:
    path = os.path.join(os.curdir, config) if str(config).startswith("-") else str(config)
    players = ["--num-envs", "auto"] if target.options.env_settings.env_path else []
    return ["fastagents-learn", path, "--run-id", run_id, *players, *target.game_arguments]
