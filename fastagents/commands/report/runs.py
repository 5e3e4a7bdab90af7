"""This module reads everything that the report shows of one run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any

from fastagents.commands.report.bottleneck import Bottleneck, from_bottleneck_file, from_mlagents_timers
from fastagents.commands.report.discovery import RunLocation, behavior_folders, event_files
from fastagents.commands.report.events import EventFile, read_events
from fastagents.commands.report.history import History, join_event_files
from fastagents.commands.report.run_files import damage_warning, mapping_at, non_negative, read_document
from fastagents.commands.report.settings import SEED, Settings, flatten
from fastagents.results.folder import DIAGNOSIS
from fastagents.results.names import file_name

FASTAGENTS, MLAGENTS = "fastagents", "mlagents-learn"
_SLACK_S = 2  # timers.json rounds its end down to a second


@dataclass(frozen=True, slots=True)
class Run:
    label: str
    path: Path
    trainer: str
    finished: bool  # if not, it is still training or was killed
    behaviors: dict[str, History]
    bottleneck: Bottleneck | None
    settings: Settings  # with the seed that was used in place of -1
    seeds: list[int | None]  # one for each start, and never empty
    findings: list[tuple[str, str]]  # of the diagnosis: what was seen, and what to try
    warnings: list[str]  # whole sentences about what could not be used


def read_run(location: RunLocation) -> Run:
    warnings: list[str] = []
    config = read_document(location.path / "configuration.yaml", warnings)
    about = mapping_at(timers := read_document(location.path / "run_logs" / "timers.json", warnings), "metadata")
    names = {file_name(name): name for name in mapping_at(config, "behaviors") if _is_text(name)}
    files = {
        names.get(folder.name, folder.name): _read_event_files(folder, warnings)
        for folder in behavior_folders(location.path)
    }
    for own in files.values():
        _complete_last_start(own, config, about)
    behaviors = {name: history for name, own in files.items() if (history := join_event_files(own))}
    if not behaviors:
        warnings.append("It has no summaries to plot.")

    finished = _ended_after(about, max((history.last_wall_time for history in behaviors.values()), default=0))
    ended_by = (FASTAGENTS if "fastagents_version" in about else MLAGENTS) if finished else None
    # Without a new end, timers.json and bottleneck.json are those of an earlier start, or of a run that was replaced.
    bottleneck = None
    if ended_by == MLAGENTS:
        bottleneck = from_mlagents_timers(timers)
    elif ended_by == FASTAGENTS or not about:
        document = _read_bottleneck_file(location.path / "run_logs" / "bottleneck.json", warnings)
        bottleneck = from_bottleneck_file(document)
        # The console's closing speed covers every behavior of the last start, so it may describe something else.
        if (speed := non_negative(document.get("steps_per_s"))) and sum(map(len, files.values())) == 1:
            behaviors = {name: replace(history, steps_per_s=speed) for name, history in behaviors.items()}

    seeds: list[int | None]
    seeds = max((history.seeds for history in behaviors.values()), key=len) if behaviors else [None]
    settings = _read_settings(config, warnings)
    if SEED in settings and behaviors:
        settings[SEED] = seeds_text(seeds)
    return Run(
        label=location.label,
        path=location.path,
        trainer=_trainer(behaviors, ended_by),
        finished=finished or bool(bottleneck),
        behaviors=behaviors,
        bottleneck=bottleneck,
        settings=settings,
        seeds=seeds,
        findings=[] if ended_by == MLAGENTS else _read_findings(location.path / "run_logs" / DIAGNOSIS, warnings),
        warnings=warnings,
    )


def seeds_text(seeds: Sequence[int | None]) -> str:
    """Names the seeds of a run's starts in order, since a resume without --seed draws a new one."""
    return ", then ".join("not recorded" if seed is None else str(seed) for seed, _ in groupby(seeds))


def _read_event_files(folder: Path, warnings: list[str]) -> list[EventFile]:
    files = []
    for path in event_files(folder):
        try:
            files.append(read_events(path))
        except OSError as error:
            warnings.append(f"{folder.name}/{path.name} cannot be read ({error.strerror}), and is left out.")
        else:
            if files[-1].damaged:
                warnings.append(f"{folder.name}/{path.name} is damaged, so some of its points may be missing.")
    return files


def _complete_last_start(files: list[EventFile], config: dict[Any, Any], about: dict[Any, Any]) -> None:
    """Takes the seed and start time from the run's other files where the events lack them, as with mlagents-learn.

    Each start overwrites those files, so they say nothing about earlier starts.
    """
    last = max(files, key=lambda file: file.opened_at, default=None)
    if last is None or last.seed is not None:
        return
    if isinstance(seed := mapping_at(config, "env_settings").get("seed"), int) and seed >= 0:
        last.seed = seed
    if _ended_after(about, last.opened_at) and 0 < (started_at := _timestamp(about, "start")) <= last.opened_at:
        last.started_at = min(started_at + 0.5, last.opened_at)  # timers.json rounds down to a second


def _read_bottleneck_file(path: Path, warnings: list[str]) -> dict[Any, Any]:
    document = read_document(path, warnings)
    if document and not mapping_at(document, "shares"):
        warnings.append(damage_warning(path.name))
    return document


def _read_findings(path: Path, warnings: list[str]) -> list[tuple[str, str]]:
    try:
        listed = read_document(path, warnings).get("findings", [])
        return [(f"{one['behavior']} at step {one['step']:,}: {one['evidence']}", str(one["advice"])) for one in listed]
    except (KeyError, TypeError, ValueError):
        warnings.append(damage_warning(path.name))
        return []


def _read_settings(config: dict[Any, Any], warnings: list[str]) -> Settings:
    try:
        return flatten(config)
    except ValueError:
        warnings.append(damage_warning("configuration.yaml"))
        return {}


def _is_text(name: object) -> bool:
    """YAML can spell half a surrogate pair, which no file name holds."""
    return isinstance(name, str) and name.encode(errors="replace").decode() == name


def _ended_after(about: dict[Any, Any], wall_time: float) -> bool:
    return _timestamp(about, "end") + _SLACK_S >= wall_time


def _timestamp(about: dict[Any, Any], moment: str) -> float:
    """Returns the time of the "start" or "end" in `timers.json`, or NaN, with which every comparison is false."""
    try:
        return float(about[f"{moment}_time_seconds"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return math.nan


def _trainer(behaviors: dict[str, History], ended_by: str | None) -> str:
    """Only a run that has ended names its trainer, and it may have changed hands before."""
    logged = {logged for history in behaviors.values() for logged in history.logged_speed}
    if len(logged) > 1:
        return f"{FASTAGENTS} and {MLAGENTS}"
    return ended_by or ((FASTAGENTS if True in logged else MLAGENTS) if logged else "")
