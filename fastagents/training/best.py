"""How well a behavior is doing, and its best weights so far."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

EPISODES = 100
_STEPS = 10_000
_OTHER_TASK = -1  # in place of a sum of lesson numbers

Measure = Literal["reward", "ELO"]


class _Ended(NamedTuple):
    step: int
    episodes: int
    total: float


class SmoothedReward:
    """The mean return of the last 100 episodes, or of the last 10,000 steps if those hold more.

    Many agents can end 100 episodes at one moment, and those that end first are not typical.
    """

    def __init__(self, step: int, summary_freq: int) -> None:
        self._span = min(summary_freq, _STEPS)
        self._first_step = self._step = step
        self._window: deque[_Ended] = deque()
        self._episodes = 0

    def add(self, step: int, returns: Sequence[float]) -> None:
        window, self._step = self._window, step
        window.append(_Ended(step, len(returns), sum(returns)))
        self._episodes += len(returns)
        while self._episodes - window[0].episodes >= EPISODES and window[0].step <= step - self._span:
            self._episodes -= window.popleft().episodes

    @property
    def value(self) -> float | None:
        """None until there are that many episodes and steps."""
        if self._episodes < EPISODES or self._step - self._first_step < self._span:
            return None
        return sum(ended.total for ended in self._window) / self._episodes


@dataclass(frozen=True, slots=True)
class Record:
    measure: Measure
    lessons: int  # the sum of every curriculum's lesson number
    score: float
    step: int
    weights: dict[str, Any]


class Best:
    """Any score in a later lesson beats every score in an earlier one, which was an easier task."""

    def __init__(self, measure: Measure, saved: dict[str, Any] | None) -> None:
        self._measure = measure
        self.record = Record(**saved) if saved and saved["measure"] == measure else None

    def outdate(self) -> None:
        """Lets the next score beat the record, which was set in a task that the run no longer plays."""
        if self.record is not None:
            self.record = replace(self.record, lessons=_OTHER_TASK)

    def offer(self, lessons: int, score: float, step: int, weights: Callable[[], dict[str, Any]]) -> None:
        """Lessons only advance during a run, so other lessons are later ones. A tie goes to the later weights."""
        if self.record is None or lessons != self.record.lessons or score >= self.record.score:
            self.record = Record(self._measure, lessons, score, step, weights())

    def state(self) -> dict[str, Any] | None:
        return None if self.record is None else {name: getattr(self.record, name) for name in Record.__slots__}
