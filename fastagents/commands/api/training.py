"""`fastagents.train`. The run has a process of its own, which keeps torch's thread counts, affinity and signal
handlers out of the caller's, and spares the caller's script a `__main__` guard."""

import contextlib
import itertools
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from fastagents.commands.api.outcome import Results, TrainingError, read_results
from fastagents.commands.api.worker import JOB, OUTCOME, STOP
from fastagents.config import RunOptions, load
from fastagents.config.changes import command_for
from fastagents.monitoring.progress import Progress
from fastagents.results.names import run_path
from fastagents_comms.errors import UserError

_LINES_KEPT = 20
_WAKE_S = 0.25  # Windows interrupts a notebook only between waits
_WORKER = "import sys; sys.path[:] = sys.argv[2:]; from fastagents.commands.api.worker import work; work(sys.argv[1])"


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
    with tempfile.TemporaryDirectory(prefix="fastagents-") as exchange:
        progress = _run(loaded.options, Path(exchange), quiet=quiet)
    if progress.state == "failed":
        raise TrainingError(progress.message)
    return read_results(folder, progress, inference=start.inference)


def _run(options: RunOptions, exchange: Path, *, quiet: bool) -> Progress:
    (exchange / JOB).write_bytes(pickle.dumps((options, os.getpid())))
    last_lines: list[str] = []
    interruption: BaseException | None = None
    with subprocess.Popen(
        [sys.executable, "-u", "-c", _WORKER, str(exchange), *map(str, sys.path)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"PYTHONIOENCODING": "utf-8"},
        encoding="utf-8",
        errors="replace",
    ) as process:
        lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=_read, args=(process.stdout, lines), daemon=True).start()
        while True:
            try:
                while line := _next(lines):
                    last_lines = [*last_lines[-_LINES_KEPT:], line]
                    if not quiet:
                        _echo(line)
                break
            except BaseException as error:  # however the caller is interrupted, the run is saved first
                interruption = interruption or error
                (exchange / STOP).touch()
    if interruption:
        raise interruption
    with contextlib.suppress(FileNotFoundError):
        progress: Progress = pickle.loads((exchange / OUTCOME).read_bytes())
        return progress
    raise TrainingError(f"The run's process ended with code {process.returncode}, after:\n{''.join(last_lines)}")


def _read(output: Iterable[str], lines: queue.SimpleQueue[str]) -> None:
    """Queues each line of the output, and then an empty string to mark its end."""
    for line in itertools.chain(output, [""]):
        lines.put(line)


def _next(lines: queue.SimpleQueue[str]) -> str:
    while True:
        with contextlib.suppress(queue.Empty):
            return lines.get(timeout=_WAKE_S)


def _echo(line: str) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)
