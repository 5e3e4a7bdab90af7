"""What `train` returns, and what it and `evaluate` raise."""

import contextlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fastagents.monitoring.progress import BehaviorProgress, Progress
from fastagents.results.names import BehaviorFolders, model_path


class TrainingError(Exception):
    """The run could not start or go on. The message names the cause and the fix."""


class EvaluationError(Exception):
    """The models could not be measured. The message names the cause and the fix."""


@dataclass(frozen=True)
class BehaviorResults:
    steps: int
    reward: float | None  # the mean of the last summary, with the group's
    elo: float | None
    model: Path | None
    best_model: Path | None
    stats: dict[str, dict[int, float]] = field(repr=False)  # by TensorBoard tag and step, over the whole run


@dataclass(frozen=True)
class Results:
    folder: Path
    finished: bool  # false if it was stopped before max_steps, max_time or stop_at_reward
    behaviors: dict[str, BehaviorResults]
    bottleneck: dict[str, Any] | None = field(repr=False)


def read_results(folder: Path, progress: Progress, *, inference: bool) -> Results:
    """Reads a run's results. A run that only infers writes nothing, so its folder's files are another run's."""
    folders, bottleneck = BehaviorFolders(folder), None
    if not inference:
        with contextlib.suppress(OSError, ValueError):
            bottleneck = json.loads((folder / "run_logs" / "bottleneck.json").read_bytes())
    behaviors = {one.name: _behavior(one, None if inference else folders[one.name]) for one in progress.behaviors}
    return Results(folder, progress.state == "finished", behaviors, bottleneck)


def _behavior(progress: BehaviorProgress, folder: Path | None) -> BehaviorResults:
    from fastagents.commands.report.events import read_events
    from fastagents.commands.report.history import join_event_files
    from fastagents.results.stats import ELO, GROUP_REWARD, REWARD

    if folder is None:
        return BehaviorResults(progress.step, progress.reward, progress.elo, None, None, {})
    history = join_event_files(map(read_events, folder.glob("events.out*")))
    curves = history.curves.items() if history else ()
    stats = {tag: dict(zip(map(int, curve.step), curve.value.tolist(), strict=True)) for tag, curve in curves}
    last = {tag: values[max(values)] for tag, values in stats.items()}
    reward = last[REWARD] + last.get(GROUP_REWARD, 0.0) if REWARD in last else None
    model, best = (path if path.is_file() else None for path in (model_path(folder), model_path(folder, best=True)))
    return BehaviorResults(progress.step, reward, last.get(ELO), model, best, stats)
