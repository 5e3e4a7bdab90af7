"""`fastagents.train`."""

import os
import warnings
from collections.abc import Mapping
from typing import Any

from fastagents.commands.api.apart import run_apart
from fastagents.commands.api.outcome import Results, TrainingError, read_results
from fastagents.config import load
from fastagents.config.changes import command_for
from fastagents.monitoring.progress import Progress
from fastagents.results.names import run_path
from fastagents_comms.errors import UserError


def train(config: str | os.PathLike[str] | Mapping[str, Any] | None = None, **overrides: Any) -> Results:
    """Runs `fastagents-learn` to its end. `config` is the path of a YAML file, or its content as a dict.

    An override is a flag (`run_id="a"`, `num_envs=8`), a setting for every behavior (`learning_rate=1e-4`), or a
    section to merge in (`environment_parameters={"mass": 2}`). `quiet=True` hides its console.
    Raises TrainingError. After Ctrl+C the run is saved, and KeyboardInterrupt goes on to the caller.
    """
    quiet = overrides.pop("quiet", False)
    try:
        loaded = load(command_for(config, overrides))
    except UserError as error:
        raise TrainingError(str(error)) from None
    for warning in loaded.warnings:
        warnings.warn(warning, stacklevel=2)
    if loaded.obstacles:
        raise TrainingError("\n".join(loaded.obstacles))
    start = loaded.options.checkpoint_settings
    folder = run_path(start.results_dir, start.run_id).absolute()
    try:
        progress = run_apart("fastagents.training.run:train", loaded.options, debug=loaded.options.debug, quiet=quiet)
    except UserError as error:
        raise TrainingError(str(error)) from None
    progress = progress or Progress("stopped")
    if progress.state == "failed":
        raise TrainingError(progress.message)
    return read_results(folder, progress, inference=start.inference)
