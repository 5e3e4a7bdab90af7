"""Counts the gradient steps that are due for the steps of the game so far."""

from math import ceil


class Quota:
    """Follows ML-Agents' rule: take gradient steps while (step - `warm_up`) / count > `steps_per_update`.

    A resumed run counts as if it had had no warm-up, so it waits that long again.
    """

    def __init__(self, steps_per_update: float, warm_up: int, first_step: int = 0) -> None:
        self._steps_per_update, self._warm_up = steps_per_update, warm_up
        self._count = max(1, int(first_step / steps_per_update))

    def owed(self, step: int) -> int:
        return max(0, ceil((step - self._warm_up) / self._steps_per_update) - self._count)

    def take(self, step: int) -> range:
        """Returns the numbers of the gradient steps that are owed, which from now on count as taken."""
        numbers = range(self._count, self._count + self.owed(step))
        self._count = numbers.stop
        return numbers
