"""How many gradient steps `auto` takes for each step of the game."""

import logging
from collections import deque
from statistics import median

logger = logging.getLogger(__name__)

_LEAST_REPLAYS = 8  # how often each step is learnt from, on average, however slow the machine is
_MOST_REPLAYS = 256  # more than this overfits the critic
_FIRST_REPLAYS = 32  # until the machine has been timed
_SHARE_OF_WAIT = 0.8  # of the time that the game takes, so that players seldom wait
_LEAST_SECONDS = 0.0009  # for each step of each player, which lets a fast game run at an editor's pace or more
_SAMPLES = 9  # the median of this many updates ignores a paused editor or a checkpoint
_NOTABLE_CHANGE = 2.0


class Pace:
    """Spends the time that the game takes on gradient steps, so that a slow game learns more from each step."""

    def __init__(self, pinned: float | None, batch_size: int, players: int) -> None:
        self.pinned, self._batch_size, self._players = pinned, batch_size, players
        self._game_s: deque[float] = deque(maxlen=_SAMPLES)
        self._gradient_s: deque[float] = deque(maxlen=_SAMPLES)
        self._owed = 0.0
        self._announced: float | None = None
        self._updates, self._quiet_until = 0, _SAMPLES  # on a busy machine the pace swings, so notices grow rarer

    @property
    def steps_per_update(self) -> float:
        """Steps of the game for each gradient step."""
        if self.pinned is not None:
            return self.pinned
        if not (self._game_s and self._gradient_s):
            return self._batch_size / _FIRST_REPLAYS
        budget_s = max(_SHARE_OF_WAIT * median(self._game_s), _LEAST_SECONDS / self._players)
        wanted = median(self._gradient_s) / budget_s
        return min(max(wanted, self._batch_size / _MOST_REPLAYS), self._batch_size / _LEAST_REPLAYS)

    def note_game(self, steps: int, seconds: float) -> None:
        self._game_s.append(seconds / max(steps, 1))

    def note_learning(self, gradient_steps: int, seconds: float) -> None:
        self._gradient_s.append(seconds / max(gradient_steps, 1))
        self._updates += 1
        if self.pinned is not None or self._updates < self._quiet_until:
            return
        now, before = self.steps_per_update, self._announced
        if before is None or max(now / before, before / now) > _NOTABLE_CHANGE:
            self._announced, self._quiet_until = now, 10 * self._updates
            logger.info(
                "auto takes a gradient step for every %.1f steps, to suit this game and machine. To pin that, set "
                "steps_per_update: %.1f under hyperparameters.",
                *(now, now),
            )

    def take(self, steps: int) -> int:
        """Returns the gradient steps that these new steps have paid for, in twos."""
        count, self._owed = divmod(self._owed + steps / self.steps_per_update, 2)
        return 2 * int(count)
