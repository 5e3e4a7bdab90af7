"""`fastagents.train`."""

import contextlib
import json
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from fastagents.commands.api.apart import run_apart
from fastagents.commands.api.bridge import Bridge
from fastagents.commands.api.outcome import Results, TrainingError, read_results
from fastagents.config import RunOptions, load
from fastagents.config.changes import command_for
from fastagents.monitoring.progress import Progress
from fastagents.results.folder import PROGRESS
from fastagents.results.names import run_path
from fastagents_comms.channels import SideChannel
from fastagents_comms.errors import UserError

Callback = Callable[[dict[str, Any]], object]


def train(
    config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    *,
    callback: Callback | None = None,
    side_channels: Sequence[SideChannel] | None = None,
    **overrides: Any,
) -> Results:
    """Runs `fastagents-learn` to its end. `config` is the path of a YAML file, or its content as a dict.

    An override is a flag (`run_id="a"`, `num_envs=8`), a setting for every behavior (`learning_rate=1e-4`), or a
    section to merge in (`environment_parameters={"mass": 2}`). `quiet=True` hides its console.
    `callback` gets each new content of `progress.json`, and stops the run by returning True.
    `side_channels` exchange messages with the players, and are called on a thread of this process.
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
    if callback is not None and not callable(callback):
        raise TrainingError(f"callback cannot be {callback!r}. Give a function that takes the run's progress.")
    if callback is not None and loaded.options.checkpoint_settings.inference:
        raise TrainingError("A run with inference writes no progress for a callback. End it with max_time instead.")
    try:
        return run_training(loaded.options, quiet=quiet, callback=callback, channels=side_channels or ())
    except UserError as error:
        raise TrainingError(str(error)) from None


def run_training(
    options: RunOptions, *, quiet: bool, callback: Callback | None, channels: Sequence[SideChannel] = ()
) -> Results:
    """Trains with checked options. Raises UserError."""
    start = options.checkpoint_settings
    folder = run_path(start.results_dir, start.run_id).absolute()
    progress_file = folder / "run_logs" / PROGRESS
    look: Callable[[], bool] = (lambda: False) if callback is None else _ProgressReader(progress_file, callback).look
    run = partial(run_apart, debug=options.debug, quiet=quiet, stop=look)
    if channels:
        with Bridge(channels) as ticket:
            progress = run("fastagents.commands.api.bridge:train", (options, ticket))
    else:
        progress = run("fastagents.training.run:train", options)
    progress = progress or Progress("stopped")
    if progress.state == "failed":
        raise UserError(progress.message)
    look()  # so that the callback sees the last summaries
    return read_results(folder, progress, inference=start.inference)


class _ProgressReader:
    """Hands each new content of `progress.json` to a callback. What an earlier run left there is not new."""

    def __init__(self, path: Path, callback: Callback) -> None:
        self._path = path
        self._callback = callback
        self._seen = self._read()

    def look(self) -> bool:
        if not (content := self._read()) or content == self._seen:
            return False
        self._seen = content
        return bool(self._callback(json.loads(content)))

    def _read(self) -> bytes:
        with contextlib.suppress(OSError):  # it is not there yet, or Windows is replacing it
            return self._path.read_bytes()
        return b""
