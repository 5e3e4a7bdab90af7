"""`run_logs/timers.json`: where the learner's time went, and the range of every statistic."""

import sys
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from fastagents import __version__
from fastagents.results.stats import Summary
from fastagents.results.status import MLAGENTS_VERSION
from fastagents.system.files import warning_if_unwritten, write_json
from fastagents_comms.replies import COMMUNICATION_VERSION


class Timers:
    def __init__(self) -> None:
        self._started_at = time.time()
        self._began = time.perf_counter()
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._counts: Counter[str] = Counter()
        self._gauges: dict[str, dict[str, float]] = {}

    @property
    def elapsed_s(self) -> float:
        return time.perf_counter() - self._began

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        try:
            yield
        finally:
            self._seconds[name] += time.perf_counter() - began
            self._counts[name] += 1

    def write(self, summary: Summary) -> None:
        values = {tag: series.values for tag, series in summary.series.items()}
        values |= {"Step": [summary.step], "IsTraining": [summary.training]}
        for tag, listed in values.items():
            name = f"{summary.behavior}.{tag}".replace("/", ".").replace(" ", "")
            self._gauge(f"{name}.mean", sum(listed) / len(listed))
            self._gauge(f"{name}.sum", float(sum(listed)))

    def save(self, logs: Path) -> None:
        total = self.elapsed_s
        children = {
            name: {"total": seconds, "count": self._counts[name], "self": seconds}
            for name, seconds in self._seconds.items()
        }
        about = {
            "timer_format_version": "0.1.0",
            "start_time_seconds": str(int(self._started_at)),
            "python_version": sys.version,
            "command_line_arguments": " ".join(sys.argv),
            "mlagents_version": MLAGENTS_VERSION,
            "mlagents_envs_version": metadata.version("mlagents-envs"),
            "communication_protocol_version": COMMUNICATION_VERSION,
            "pytorch_version": metadata.version("torch"),
            "numpy_version": metadata.version("numpy"),
            "fastagents_version": __version__,
            "end_time_seconds": str(int(time.time())),
        }
        own = max(0.0, total - sum(self._seconds.values()))
        root = {"name": "root", "gauges": self._gauges, "metadata": about, "total": total, "count": 1, "self": own}
        with warning_if_unwritten():
            write_json(logs / "timers.json", root | {"children": children})

    def _gauge(self, name: str, value: float) -> None:
        gauge = self._gauges.setdefault(name, {"value": value, "min": value, "max": value, "count": 0})
        gauge.update(value=value, min=min(gauge["min"], value), max=max(gauge["max"], value), count=gauge["count"] + 1)
