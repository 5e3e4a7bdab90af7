"""`--max-time`, `--stop-at-reward` and `--stop-at-plateau`, which end a run before `max_steps`."""

from collections.abc import Container, Iterable

from fastagents.config.durations import seconds
from fastagents.config.options import OwnSettings
from fastagents.results.timers import Timers
from fastagents.training.behavior import Behavior
from fastagents.training.curriculum import Curricula


class Limits:
    def __init__(self, own: OwnSettings, timers: Timers, curricula: Curricula) -> None:
        self._own = own
        self._timers = timers
        self._curricula = curricula
        self._max_s = None if self._own.max_time is None else seconds(self._own.max_time)

    @property
    def out_of_time(self) -> bool:
        return self._max_s is not None and self._timers.elapsed_s >= self._max_s

    def reached(self, behaviors: Iterable[Behavior], at_plateau: Container[str]) -> str | None:
        """Returns why the run ends now, if it does."""
        if self.out_of_time:
            return f"The run has reached --max-time {self._own.max_time}."
        if self._own.stop_at_plateau:
            names = [behavior.name for behavior in behaviors if behavior.training]
            if names and all(name in at_plateau for name in names):
                return f"The run ends by --stop-at-plateau: the reward of {', '.join(names)} has stopped rising."
        target = self._own.stop_at_reward
        if target is None or not self._curricula.in_last_lessons():
            return None
        rewards = []
        for behavior in behaviors:
            if behavior.training:
                if behavior.settings.self_play or (reward := behavior.board.smoothed_reward) is None or reward < target:
                    return None
                rewards.append(f"{behavior.name} has {reward:.3f}")
        return f"The run has reached --stop-at-reward {target:g}: {', '.join(rewards)}." if rewards else None
