"""Checks what the user asked of `fastagents tune`, runs the study, and writes the best config."""

import argparse
import logging
import math
import os
from contextlib import closing
from pathlib import Path

from fastagents.commands.tune.runner import Runner
from fastagents.commands.tune.search import Budget, Search
from fastagents.commands.tune.sharing import share_machine
from fastagents.commands.tune.space import Space, behaviors_of
from fastagents.commands.tune.study import Study
from fastagents.commands.tune.template import Template, show
from fastagents.config import CommandLine, RunOptions, load, to_document
from fastagents.results.lock import sole_writer
from fastagents.results.names import STUDY_FILE, run_path
from fastagents.system.files import write_atomically
from fastagents.system.stopping import stop_requests
from fastagents_comms.builds import find_executable
from fastagents_comms.errors import UserError

logger = logging.getLogger(__name__)

_BEST = "best.yaml"


def run_session(command: CommandLine, flags: argparse.Namespace) -> int:
    options = _checked_options(command)
    space = Space(options)
    template = Template(command, options, space)
    name = flags.run_id or f"tune-{Path(str(command.config_path)).stem}"
    folder = run_path(options.checkpoint_settings.results_dir, name)
    _check_output(flags.output, folder / _BEST, force=flags.force)
    logs = _create(folder)

    runner = Runner(name, share_machine(options, flags.jobs), flags.trial_steps, flags.episodes)
    budget = Budget(flags.trials or math.inf, flags.max_time or math.inf, flags.finalists, flags.seeds)
    document, env = to_document(options), options.env_settings
    task = {
        "settings": [document[key] for key in ("behaviors", "default_settings", "environment_parameters")],
        "search_space": space.describe(),
        "--env": env.env_path and Path(env.env_path).as_posix(),
        "--env-args": env.env_args,
        "--num-envs": env.num_envs,
        "--num-areas": env.num_areas,
        "--episodes": flags.episodes,
        "--initialize-from": options.checkpoint_settings.initialize_from,
        "--trial-steps": flags.trial_steps,
    }
    with sole_writer(logs), closing(Study(folder, space, task, env.seed)) as study:
        logger.info("Searching %s.", space.describe())
        logger.info("The study in %s has %d trials so far, and runs %d at once.", folder, len(study.ended), runner.jobs)
        steps = max(settings.max_steps for settings in behaviors_of(options).values())
        if (flags.trial_steps or steps) < steps:
            logger.info(
                "Runs stop at step %d, with their schedules still set for max_steps. This favours fast starters.",
                flags.trial_steps,
            )
        else:
            logger.info("Each run takes %d steps. --trial-steps makes them shorter.", steps)
        with stop_requests(lambda _: runner.stopping.set()):
            winner = Search(study, template, runner, budget).run()
        if winner is None:
            logger.info("The study is stopped. The same command goes on with it.")
            raise KeyboardInterrupt
        values = study.values(winner)
    logger.info("%s", f"The best config has {show(values)}." if values else "No trial has beaten your own config.")
    for path in filter(None, (folder / _BEST, flags.output)):
        write_atomically(path, template.text(values).encode())
        logger.info("Wrote %s.", path)
    return 0


def _checked_options(command: CommandLine) -> RunOptions:
    loaded = load(command)
    for warning in loaded.warnings:
        logger.warning("%s", warning)
    options, behaviors = loaded.options, behaviors_of(loaded.options).values()
    refusals = {
        "\n".join(loaded.obstacles): loaded.obstacles,
        "The config has no behavior to tune. Add one.": not behaviors,
        "Tuning starts the game many times, so it needs a build. Give --env.": options.uses_editor,
        "Tuning trains, so leave out --inference.": options.checkpoint_settings.inference,
        "Trials run on this machine only. Leave out --ray.": options.fastagents.ray,
        "Under --auto the config's values are not used. Write trainer_type: auto in it instead.": options.auto,
        "Under self-play the reward does not show which config is better. Train a few yourself, and compare them "
        "with `fastagents tournament`.": any(settings.self_play for settings in behaviors),
    }
    for message, applies in refusals.items():
        if applies:
            raise UserError(message)
    if options.env_settings.env_path is not None:
        find_executable(options.env_settings.env_path)
    if options.fastagents.auto_envs:
        logger.info("In place of num_envs auto, each trial has one player, and several trials run at once.")
    return options


def _check_output(output: Path | None, best: Path, *, force: bool) -> None:
    """Refuses now what would fail, or lose a file, hours from now. The study's own earlier result may be replaced."""
    if output is None:
        return
    if os.path.isdir(output) or not os.access(output.absolute().parent, os.W_OK):
        raise UserError(f"Cannot write {output}. Give --output a file's name, in a folder that exists and is writable.")
    if os.path.exists(output) and not force and not (best.is_file() and best.read_bytes() == output.read_bytes()):
        raise UserError(f"{output} exists. Give --output another name, or add --force to replace it.")


def _create(folder: Path) -> Path:
    """Returns the folder of the study's own files."""
    logs = (folder / STUDY_FILE).parent
    try:
        if not logs.is_dir() and folder.is_dir() and any(folder.iterdir()):
            raise UserError(f"{folder} holds something other than a study. Choose another --run-id.")
        logs.mkdir(parents=True, exist_ok=True)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot create {logs}: {error}. Change --results-dir or --run-id.") from None
    return logs
