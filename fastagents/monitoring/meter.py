"""Adds up how a run's time divides between players, collection and learning."""

import time
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Literal

Phase = Literal["waiting", "collecting", "learning", "resting"]


@dataclass(frozen=True, slots=True)
class Totals:
    """A run's time by phase, in wall-clock seconds. Start-up and the wait for another Play count nowhere."""

    steps: int = 0
    collecting_s: float = 0.0  # players were free to run
    learning_s: float = 0.0  # players waited for an update
    resting_s: float = 0.0  # players waited because of --cpu-limit
    collector_s: float = 0.0  # the CPU time of the average collector, while players were free to run
    network_s: float = 0.0  # of `collecting_s`, what a cluster's collectors spent waiting for the network
    paused_cpu_s: float = 0.0  # this process's CPU time during `learning_s`

    @property
    def seconds(self) -> float:
        return self.collecting_s + self.learning_s + self.resting_s

    def __sub__(self, earlier: "Totals") -> "Totals":
        return Totals(*(now - then for now, then in zip(astuple(self), astuple(earlier), strict=True)))

    def idle_cores(self, free_cores: float, cpu_s: float) -> float:
        """Returns the cores left idle by `cpu_s` of work while players ran. Those idle in an update cannot help."""
        return max(0.0, free_cores - cpu_s / self.collecting_s) if self.collecting_s else 0.0

    def shares(self) -> dict[str, float]:
        """Returns each part's share of the time. While players may run, an idle collector is waiting for them."""
        collection = min(self.collector_s, self.collecting_s)
        parts = {"players": self.collecting_s - collection, "collection": collection, "learning": self.learning_s}
        if self.network_s:
            parts["network"] = max(0.0, min(self.network_s, parts["players"]))
            parts["players"] -= parts["network"]
        if self.resting_s:
            parts["cpu limit"] = self.resting_s
        return {name: seconds / (self.seconds or 1) for name, seconds in parts.items()}


class Meter:
    def __init__(
        self, clock: Callable[[], float] = time.perf_counter, cpu_clock: Callable[[], float] = time.process_time
    ) -> None:
        self._clock, self._cpu_clock = clock, cpu_clock
        self._phase: Phase = "waiting"
        self._since, self._cpu_since = clock(), cpu_clock()
        self._seconds: dict[Phase, float] = {"waiting": 0.0, "collecting": 0.0, "learning": 0.0, "resting": 0.0}
        self._cpu_s: dict[int, float] = {}
        self._collector_s = self._paused_cpu_s = 0.0
        self._steps = 0

    def enter(self, phase: Phase) -> None:
        now, cpu_now = self._clock(), self._cpu_clock()
        self._seconds[self._phase] += now - self._since
        if self._phase == "learning":
            self._paused_cpu_s += cpu_now - self._cpu_since
        self._phase, self._since, self._cpu_since = phase, now, cpu_now

    def count(self, steps: int, collector: int, cpu_s: float, collectors: int) -> None:
        """Counts a batch. `cpu_s` is its collector's total, of which the part before its first batch is start-up."""
        self._steps += steps
        self._collector_s += (cpu_s - self._cpu_s.get(collector, cpu_s)) / collectors
        self._cpu_s[collector] = cpu_s

    def totals(self) -> Totals:
        self.enter(self._phase)
        phases = self._seconds["collecting"], self._seconds["learning"], self._seconds["resting"]
        return Totals(self._steps, *phases, self._collector_s, paused_cpu_s=self._paused_cpu_s)
