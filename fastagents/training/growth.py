"""`--num-envs auto`: adds players while that pays and memory allows."""

import logging
import math

from fastagents.monitoring.meter import Totals

logger = logging.getLogger(__name__)

MOST_PLAYERS = 128
_TRIAL_S = 3.0  # of collecting
_LEAST_GAIN = 1.1
_MEMORY_MARGIN = 1.5


class Growth:
    """Each trial doubles the players, or adds as many as fit. Growth ends with the first trial that gains little."""

    def __init__(self) -> None:
        self.done = False
        self._trial_began: Totals | None = None
        self._best_collecting_s: float | None = None  # per step

    def players_to_add(self, totals: Totals, players: int, mb_per_player: float, spare_mb: float) -> int:
        """Call only while every player that was started is connected."""
        if self._trial_began is None:
            self._trial_began = totals
        trial = totals - self._trial_began
        if self.done or trial.collecting_s < _TRIAL_S or not trial.steps:
            return 0
        # A trial may hold one update or none, so the cost of learning comes from the whole run.
        collecting_s, other_s = trial.collecting_s / trial.steps, (totals.seconds - totals.collecting_s) / totals.steps
        before, self._best_collecting_s, self._trial_began = self._best_collecting_s, collecting_s, None
        fitting = math.floor(spare_mb / (_MEMORY_MARGIN * max(mb_per_player, 1)))
        if before is not None and (before + other_s) / (collecting_s + other_s) < _LEAST_GAIN:
            return self._settle(players, "the last ones added little")
        if fitting < 1:
            return self._settle(players, "memory allows no more")
        if players >= MOST_PLAYERS:
            return self._settle(players, "that is its limit")
        return min(players, fitting, MOST_PLAYERS - players)

    def _settle(self, players: int, reason: str) -> int:
        self.done = True
        logger.info("--num-envs auto stays at %d: %s.", players, reason)
        return 0
