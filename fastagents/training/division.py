"""Works out how many collectors a run should have, by what they and the players are measured to cost."""

import math

from fastagents.monitoring.meter import Totals

TRIAL_S = 20.0
_BUSY = 0.7  # of the time in which players are free to run
_LEAST_GROWTH = 1.5


class Division:
    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._trial_began: tuple[Totals, float] | None = None

    def collectors_wanted(self, totals: Totals, players_cpu_s: float, collectors: int, players: int) -> int:
        """Call only while every player is connected."""
        began, cpu_s_before = self._trial_began = self._trial_began or (totals, players_cpu_s)
        if (trial := totals - began).seconds < TRIAL_S:
            return collectors
        self._trial_began = None
        if trial.collector_s <= _BUSY * trial.collecting_s:
            return collectors
        theirs, ours = players_cpu_s - cpu_s_before, trial.collector_s * collectors
        wanted = min(players, self._cores // 2, math.ceil(self._cores * ours / (ours + theirs)))
        return collectors if wanted < _LEAST_GROWTH * collectors else wanted
