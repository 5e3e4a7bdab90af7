"""What the page shows, as plain data for its script."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Any

import numpy as np

from fastagents import __version__
from fastagents.commands.report.history import History
from fastagents.commands.report.runs import Run
from fastagents.commands.report.settings import compare
from fastagents.commands.report.thinning import thin
from fastagents.monitoring.speedometer import SPEED
from fastagents.results.stats import ELO, GROUP_REWARD, REWARD

_LESSON = "Environment/Lesson Number/"
_SCORES = {ELO: "ELO", GROUP_REWARD: "Group reward", REWARD: "Reward"}  # in the order of how much each tells
_FINAL_SHARE = 0.1


def describe(runs: Sequence[Run]) -> dict[str, Any]:
    names = dict.fromkeys(name for run in runs for name in run.behaviors)
    return {
        "made": f"Made by fastagents {__version__} on {datetime.now():%Y-%m-%d at %H:%M}",
        "runs": [_run(run) for run in runs],
        "behaviors": [
            _behavior(name, {index: run.behaviors[name] for index, run in enumerate(runs) if name in run.behaviors})
            for name in names
        ],
        "settings": [asdict(row) for row in compare([run.settings for run in runs])],
    }


def _run(run: Run) -> dict[str, Any]:
    return {
        "label": run.label,
        "trainer": run.trainer,
        "finished": run.finished,
        "bottleneck": run.bottleneck and asdict(run.bottleneck),
        "notes": run.notes,
    }


def _behavior(name: str, histories: dict[int, History]) -> dict[str, Any]:
    """`histories` is by the run's place on the page."""
    tags = sorted({tag for history in histories.values() for tag in history.curves})
    zero = {
        tag for tag in tags if not any(one.curves[tag].value.any() for one in histories.values() if tag in one.curves)
    }
    scores = [tag for tag in _SCORES if tag in tags]
    scores = [tag for tag in scores if tag not in zero] or scores[-1:]  # a game may give only one kind of reward
    # An environment parameter without a curriculum stays in lesson 0.
    lessons = [tag for tag in tags if tag.startswith(_LESSON) and tag not in zero]
    main = [tag for tag in tags if tag == SPEED] + [tag for tag in tags if tag.startswith("Losses/")] + lessons
    return {
        "name": name,
        "rows": [_row(index, history, scores) for index, history in histories.items()],
        "scores": [_plot(tag, _SCORES[tag], histories) for tag in scores],
        "main": [_plot(tag, _title(tag), histories) for tag in main],
        "more": [_plot(tag, tag, histories) for tag in tags if tag not in scores and tag not in main],
    }


def _row(index: int, history: History, scores: list[str]) -> dict[str, Any]:
    return {
        "run": index,
        "steps": history.steps,
        "seconds": history.seconds,
        "speed": history.steps_per_s,
        "resumes": [{"step": step, "seconds": seconds} for step, seconds in history.resumes],
        "finals": [_final(history, tag) for tag in scores],
    }


def _final(history: History, tag: str) -> float | None:
    """One summary's reward is noisy, so it is a mean over the end of the run. The ELO is a running figure already."""
    if (curve := history.curves.get(tag)) is None:
        return None
    values = curve.value[-1:] if tag == ELO else curve.value[curve.step >= curve.step[-1] * (1 - _FINAL_SHARE)]
    values = values[np.isfinite(values)]
    return float(values.mean()) if values.size else None


def _title(tag: str) -> str:
    if tag == SPEED:
        return "Speed (steps/s)"
    if tag.startswith(_LESSON):
        return f"Lesson: {tag.removeprefix(_LESSON)}"
    return tag.removeprefix("Losses/").replace(" Loss", " loss")


def _plot(tag: str, title: str, histories: dict[int, History]) -> dict[str, Any]:
    stepped = tag.startswith(_LESSON)
    lines = [
        {"run": index} | thin(history.curves[tag], stepped=stepped)
        for index, history in histories.items()
        if tag in history.curves
    ]
    return {"title": title, "stepped": stepped, "fromZero": stepped or tag == SPEED, "lines": lines}
