"""A behavior's episodes as statistics, and its summaries."""

import logging
from statistics import fmean

import numpy as np

from fastagents.monitoring.console import SPEED_LOGGER
from fastagents.monitoring.history import History
from fastagents.monitoring.speedometer import SPEED, Speedometer, speed_remark
from fastagents.results.console_writer import ConsoleWriter
from fastagents.results.stats import GROUP_REWARD, REWARD, Stats, Summary, SummaryWriter
from fastagents.results.timers import Timers
from fastagents.training.best import SmoothedReward
from fastagents.training.curriculum import Curricula
from fastagents_comms.side_channels import Aggregation
from fastagents_trainers.data.experience import Episodes
from fastagents_trainers.settings import TrainerSettings

logger = logging.getLogger(__name__)


class Scoreboard:
    def __init__(
        self, name: str, settings: TrainerSettings, curricula: Curricula, timers: Timers, step: int, *, groups: bool
    ) -> None:
        """`groups` says whether the algorithm is made for group rewards."""
        self._name = name
        self.settings = settings
        self._curricula = curricula
        self._timers = timers
        self._groups = groups
        self._group_warning_due = not groups
        self._returns: list[float] = []  # since the last update
        self._last_return: float | None = None
        self._smoothed = SmoothedReward(step, settings.summary_freq)
        self._speedometer = Speedometer(step, timers.elapsed_s)
        self.lessons = curricula.lesson_numbers()  # those of the smoothed reward
        self.stats = Stats()
        self.history = History()
        self.writers: list[SummaryWriter] = [ConsoleWriter(), timers, self.history]

    @property
    def smoothed_reward(self) -> float | None:
        """Is the own and group reward, in the present lessons."""
        return self._smoothed.value if self.lessons == self._curricula.lesson_numbers() else None

    @property
    def mean_return(self) -> float | None:
        """Is the mean since the last update, or before it if no episode has ended since."""
        return fmean(self._returns) if self._returns else self._last_return

    def note_update(self) -> None:
        self._last_return, self._returns = self.mean_return, []

    def restart_smoothing(self, step: int) -> None:
        self.lessons, self._smoothed = (
            self._curricula.lesson_numbers(),
            SmoothedReward(step, self.settings.summary_freq),
        )

    def count(self, episodes: Episodes, step: int, *, training: bool) -> None:
        returns, with_group = episodes.reward.tolist(), episodes.reward + episodes.group_reward
        if training:
            self._returns += returns
        if self._curricula.lesson_numbers() != self.lessons:
            self.restart_smoothing(step)
        self._smoothed.add(step, with_group.tolist())
        self.stats.add(REWARD, returns, Aggregation.HISTOGRAM)
        self.stats.add("Environment/Episode Length", (episodes.length - 1).tolist())
        if extrinsic := self.settings.reward_signals.get("extrinsic"):
            self.stats.add("Policy/Extrinsic Reward", (with_group * extrinsic.strength).tolist())
        if self._groups:
            self.stats.add(GROUP_REWARD, episodes.group_reward.tolist(), Aggregation.HISTOGRAM)
        elif self._group_warning_due and np.any(episodes.group_reward):
            self._group_warning_due = False
            logger.warning(
                "%s gets group rewards. trainer_type %s adds them to each agent's own; poca is made for groups.",
                self._name,
                self.settings.trainer_type,
            )

    def summarize(self, shown_step: int, step: int, remarks: list[str], *, steps_left: int | None) -> None:
        """`shown_step` is the multiple of `summary_freq` that `step` has passed. Only training has `steps_left`."""
        for name, number in self._curricula.lesson_numbers().items():
            self.stats.add(f"Environment/Lesson Number/{name}", [number], Aggregation.MOST_RECENT)
        training, remarks = steps_left is not None, [*self._curricula.remarks(self._name), *remarks]
        speed = self._speedometer.read(step, self._timers.elapsed_s)
        self.stats.add(SPEED, [speed])
        summary = Summary(self._name, shown_step, self._timers.elapsed_s, training, self.stats.take(), remarks)
        for writer in self.writers:
            writer.write(summary)
        logging.getLogger(SPEED_LOGGER).info("%s", speed_remark(self._name, speed, steps_left))
