"""Lets players give way to an overlapping learner, but not while they would give way to other programs too."""

import logging

import psutil

from fastagents.system.cpu_limit import low_priority, set_children_priority

logger = logging.getLogger(__name__)

_QUIET, _CROWDED = 0.25, 0.4  # other programs' share of the cores
_OF_FAIR_SHARE = 0.6


class PlayerPriority:
    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._is_low = self._is_stuck = False
        self._said: set[str] = set()

    def follow(self, others_share: float, processes: int) -> None:
        """The more `processes` the run has at normal priority, the less even one busy program on each core gets."""
        fair_share = self._cores / (self._cores + processes)
        if not self._is_low and others_share < min(_QUIET, _OF_FAIR_SHARE * fair_share):
            self._is_low = True
            set_children_priority(low_priority())
            self._say_once("Players run at low priority, so that they do not hold the learner up.")
        elif self._is_low and not self._is_stuck and others_share > _CROWDED:
            self._is_low = self._is_stuck = not set_children_priority(psutil.Process().nice())
            self._say_once(
                "Other programs are busy, and this system does not give players their priority back. If the run is "
                "slow, stop it and use --resume."
                if self._is_stuck
                else "Players run at normal priority while other programs are busy."
            )

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            logger.info("%s", text)
