"""Warns of behaviors that never act, or that have stopped acting while others go on."""

import logging
from collections import defaultdict
from collections.abc import Collection

logger = logging.getLogger(__name__)

PATIENCE_S = 60.0
_LONGEST_TICK_S = 5.0  # a longer wait for any batch is an update or a paused game, and says nothing of one behavior
_USUAL_GAPS = 5  # a behavior that acts rarely is missed only after this many of its longest gaps


class Absences:
    """Measures time by the batches, so that its clock stands still whenever the whole game does."""

    def __init__(self, listed: Collection[str]) -> None:
        self._unmet = list(listed)
        self._played_s = 0.0
        self._latest_s: float | None = None
        self._heard_s: dict[str, float] = {}
        self._longest_gap_s: dict[str, float] = defaultdict(float)
        self._warned: dict[str, bool] = {}  # whether it was said to hold the run up

    def expect(self, listed: Collection[str]) -> None:
        """Takes the behaviors of a config that the user has edited."""
        self._unmet = [name for name in listed if name not in self._heard_s]

    def meet(self, behavior: str) -> None:
        self._heard_s[behavior] = self._played_s
        self._unmet = [name for name in self._unmet if name != behavior]

    def hear(self, behavior: str, now_s: float) -> None:
        """Notes a batch of this behavior."""
        if self._latest_s is not None:
            self._played_s += min(now_s - self._latest_s, _LONGEST_TICK_S)
        self._longest_gap_s[behavior] = max(self._longest_gap_s[behavior], self._played_s - self._heard_s[behavior])
        self._latest_s, self._heard_s[behavior] = now_s, self._played_s
        self._warned.pop(behavior, None)

    def warn_if_due(self, training: Collection[str]) -> None:
        """`training` names the behaviors that have steps left."""
        if self._played_s < PATIENCE_S:
            return
        self.warn_of_unmet()
        gaps = {name: self._played_s - self._heard_s[name] for name in training}
        silent = {name: s for name, s in gaps.items() if s > max(PATIENCE_S, _USUAL_GAPS * self._longest_gap_s[name])}
        holds_up = len(silent) == len(training)
        for name, gap_s in silent.items():
            if name not in self._warned or (holds_up and not self._warned[name]):
                self._warned[name] = holds_up
                logger.warning(
                    "%s has sent no steps for %.0f s while other behaviors play, and %s. Check that the game still "
                    "spawns its agents, or press Ctrl+C to save and finish.",
                    name,
                    gap_s,
                    "it is all that keeps the run from ending" if holds_up else "the run cannot end without them",
                )

    def warn_of_unmet(self) -> None:
        if self._unmet and self._heard_s:
            logger.warning(
                "The config lists %s, but only agents of %s have asked for a decision, so nothing is trained for the "
                "former. Check the Behavior Name in Unity, and that the agents are active, with a Decision Requester "
                "and the Behavior Type 'Default'.",
                ", ".join(f"'{name}'" for name in self._unmet),
                ", ".join(f"'{name}'" for name in self._heard_s),
            )
            self._unmet = []
