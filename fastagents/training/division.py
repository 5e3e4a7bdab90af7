"""Divides the cores between collectors and players by what each is measured to cost."""

import math

from fastagents.monitoring.meter import Totals

TRIAL_S = 20.0
_BUSY = 0.7  # of the time in which players are free to run
_LEAST_GROWTH = 1.5
_PAYS = 3  # times what it costs to start the players again


class Division:
    """Only a collector's own players can talk to it, so a new division restarts them, and must be worth that."""

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._trial_began: tuple[Totals, float] | None = None

    def collectors_wanted(
        self, totals: Totals, players_cpu_s: float, collectors: int, players: int, *, left_s: float, restart_s: float
    ) -> int:
        """Call only while every player is connected. `left_s` is how long the run would still take as it is."""
        began, cpu_s_before = self._trial_began = self._trial_began or (totals, players_cpu_s)
        if (trial := totals - began).seconds < TRIAL_S:
            return collectors
        self._trial_began = None
        if trial.collector_s <= _BUSY * trial.collecting_s:
            return collectors
        theirs, ours = players_cpu_s - cpu_s_before, trial.collector_s * collectors
        wanted = min(players, self._cores // 2, math.ceil(self._cores * ours / (ours + theirs)))
        if wanted < _LEAST_GROWTH * collectors:
            return collectors
        saved_s = left_s * trial.shares()["collection"] * (1 - collectors / wanted)
        return wanted if saved_s > _PAYS * restart_s else collectors
