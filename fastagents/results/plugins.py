"""Stats writers from other packages, through the entry point and methods of mlagents-learn."""

import contextlib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from fastagents.config import RunOptions, to_document
from fastagents.results.stats import Summary
from fastagents_comms.side_channels import Aggregation

logger = logging.getLogger(__name__)

GROUP = "mlagents.stats_writer"
_BY_NAME = ("behaviors", "environment_parameters", "reward_signals")  # sections whose keys are users' names


class StatsPropertyType(Enum):
    HYPERPARAMETERS = "hyperparameters"


@dataclass(frozen=True, slots=True)
class StatsSummary:
    full_dist: list[float]
    aggregation_method: Aggregation

    @property
    def num(self) -> int:
        return len(self.full_dist)

    @property
    def sum(self) -> float:
        return float(np.sum(self.full_dist))

    @property
    def mean(self) -> float:
        return self.sum / self.num

    @property
    def std(self) -> float:
        return float(np.std(self.full_dist))

    @property
    def aggregated_value(self) -> float:
        return self.sum if self.aggregation_method is Aggregation.SUM else self.mean


class Plugins:
    """Calls the installed stats writers. One that fails is dropped with a warning, and the run goes on."""

    def __init__(self, options: RunOptions, folder: Path) -> None:
        self._writers: list[tuple[str, Any]] = []
        for entry in metadata.entry_points(group=GROUP):
            if entry.module.partition(".")[0] != "mlagents":  # its own entry would double TensorBoard and the console
                with self._guarded(entry.name):
                    self._writers += [(entry.name, writer) for writer in entry.load()(options_view(options, folder))]

    def introduce(self, behavior: str, settings: dict[str, Any]) -> None:
        self._call("add_property", [(behavior, StatsPropertyType.HYPERPARAMETERS, settings)])

    def write(self, summary: Summary) -> None:
        if not self._writers:
            return
        name, values = summary.behavior, {}
        for tag, series in summary.series.items():
            kind = series.aggregation
            self._call("on_add_stat", [(name, tag, value, kind) for value in series.values])
            values[tag] = StatsSummary(series.values[-1 if kind is Aggregation.MOST_RECENT else 0 :], kind)
        values["Is Training"] = StatsSummary([float(summary.training)], Aggregation.AVERAGE)
        self._call("write_stats", [(name, values, summary.step)])

    def close(self) -> None:
        self._call("close", [()])

    def _call(self, method: str, calls: list[tuple[Any, ...]]) -> None:
        for name, writer in self._writers:
            if method == "write_stats" or hasattr(writer, method):
                with self._guarded(name, writer):
                    for arguments in calls:
                        getattr(writer, method)(*arguments)

    @contextlib.contextmanager
    def _guarded(self, name: str, writer: Any = None) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self._writers = [entry for entry in self._writers if entry[1] is not writer]
            needs_base = isinstance(error, ImportError) and (error.name or "").partition(".")[0] == "mlagents"
            fix = "Take out its imports from mlagents: it needs no base class" if needs_base else "--debug shows where"
            logger.warning("The stats writer '%s' failed with %r, and is left out. %s.", name, error, fix)
            logger.debug("Its traceback:", exc_info=True)


def options_view(options: RunOptions, folder: Path) -> Any:
    """Returns `configuration.yaml` with its keys as attributes, and the additions that mlagents plugins read."""
    view = _view(to_document(options))
    view.as_dict = lambda: to_document(options)
    view.checkpoint_settings.write_path = str(folder)
    view.checkpoint_settings.run_logs_dir = str(folder / "run_logs")
    return view


def _view(value: Any, *, by_name: bool = False) -> Any:
    if isinstance(value, list):
        return [_view(item) for item in value]
    if not isinstance(value, dict):
        return value
    entries = {key: _view(item, by_name=not by_name and key in _BY_NAME) for key, item in value.items()}
    return entries if by_name else SimpleNamespace(**entries)
