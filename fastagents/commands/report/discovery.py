"""This module finds the folders of the runs that the user named, and gives each a distinct label."""

import difflib
import glob
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fastagents.results.names import run_path
from fastagents_comms.errors import UserError

_SEARCH_DEPTH = 3  # run ids may hold slashes
_MOST_LISTED = 10


@dataclass(frozen=True, slots=True)
class RunLocation:
    path: Path  # absolute
    label: str


def find_runs(names: Sequence[str], results_dir: str) -> list[RunLocation]:
    """Returns each named run once, in the order given. Without names, it returns every run in `results_dir`."""
    found = [run for name in names for run in _runs_named(name, results_dir)] if names else _runs_in(Path(results_dir))
    if not found:
        raise UserError(f"There are no runs in {Path(results_dir).absolute()}. Name a run, or set --results-dir.")
    by_target: dict[str, Path] = {}
    for path in found:
        by_target.setdefault(os.path.realpath(path), Path(os.path.abspath(path)))
    paths = list(by_target.values())
    return [RunLocation(path, _label(path, paths)) for path in paths]


def event_files(folder: Path) -> list[Path]:
    return [path for path in _entries(folder) if path.name.startswith("events.out.tfevents") and os.path.isfile(path)]


def behavior_folders(run: Path) -> list[Path]:
    return [folder for folder in _subfolders(run) if event_files(folder)]


def _runs_named(name: str, results_dir: str) -> list[Path]:
    """A run id beats a path, and either beats a pattern, which Windows' shells leave to the program."""
    if not name:
        raise UserError("A run's name is empty. Give a run id, or nothing for every run.")
    existing = [path for path in (run_path(results_dir, name), Path(name)) if os.path.exists(path)]
    if name in (os.curdir, os.pardir):
        existing = [Path(name)]
    for path in existing:
        if runs := _runs_at(path):
            return runs
    if existing:
        raise UserError(f"{existing[0]} holds no run that can be read. Give the folder that is named by its --run-id.")
    for pattern in (os.path.join(glob.escape(results_dir), name), name):
        if runs := [run for match in sorted(glob.glob(pattern)) for run in _runs_at(Path(match))]:
            return runs
    raise UserError(f"There is no run '{name}' in {Path(results_dir).absolute()}. {_hint(name, Path(results_dir))}")


def _runs_at(path: Path) -> list[Path]:
    """A behavior's folder stands for its run."""
    return [Path(os.path.abspath(path)).parent] if event_files(path) else _runs_in(path)


def _runs_in(folder: Path, depth: int = _SEARCH_DEPTH) -> list[Path]:
    if os.path.isdir(folder / "run_logs") or behavior_folders(folder):
        return [folder]
    return [run for child in _subfolders(folder) for run in _runs_in(child, depth - 1)] if depth else []


def _hint(name: str, results_dir: Path) -> str:
    known = [run.relative_to(results_dir).as_posix() for run in _runs_in(results_dir)]
    if close := difflib.get_close_matches(name, known, n=1):
        return f"Did you mean '{close[0]}'?"
    if known:
        return f"It has: {', '.join(known[:_MOST_LISTED])}{', ...' if len(known) > _MOST_LISTED else '.'}"
    return "Give the run's path, or set --results-dir."


def _label(path: Path, paths: list[Path]) -> str:
    """Returns the run's name, after the fewest folders that tell it from other runs of that name."""
    namesakes = [other.parts[::-1] for other in paths if other.name == path.name]
    if len(namesakes) == 1:
        return path.name or str(path)
    depths = range(1, max(map(len, namesakes)))
    telling = [depth for depth in depths if len({parts[depth : depth + 1] for parts in namesakes}) > 1]
    while len({tuple(parts[depth : depth + 1] for depth in telling[:-1]) for parts in namesakes}) == len(namesakes):
        telling.pop()
    own = path.parts[::-1]
    return "/".join([*(own[depth].rstrip("/\\") for depth in reversed(telling) if depth < len(own)), path.name])


def _subfolders(folder: Path) -> list[Path]:
    listed = _entries(folder)
    return [path for path in listed if not path.name.startswith("mlagents_backup") and os.path.isdir(path)]


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except (OSError, ValueError):
        return []
