"""Decides by ML-Agents' rules when SAC and DQN learn, and how much."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import ClassVar, cast

import torch
from torch import Tensor, nn

from fastagents_trainers.algorithms.base.schedules import LEARNING_RATE_FLOOR, scheduled
from fastagents_trainers.algorithms.base.trainer import Report, Setup
from fastagents_trainers.algorithms.off_policy.minibatches import Minibatches
from fastagents_trainers.algorithms.off_policy.quota import Quota
from fastagents_trainers.algorithms.off_policy.replay_trainer import ReplayTrainer
from fastagents_trainers.algorithms.off_policy.settings import ReplayHyperparameters
from fastagents_trainers.data.experience import Experience
from fastagents_trainers.networks import Actor
from fastagents_trainers.networks.vectors import Normalizer
from fastagents_trainers.settings import TrainerSettings

_SHORTEST_ROUND, _LONGEST_ROUND = 256, 512  # steps between two updates
_GRADIENT_STEPS_PER_ROUND = 64  # enough to dwarf the cost of sending new weights to the collectors


class OffPolicyTrainer(ReplayTrainer):
    """Stores a few hundred new steps in each update, then takes all the gradient steps that are due for them."""

    learns_after_last_step = True
    live_hyperparameters: ClassVar[tuple[str, ...]] = ("learning_rate", "learning_rate_schedule")
    fuses = False  # a subclass sets it if its `learn` can take several minibatches in one call
    hyper: ReplayHyperparameters

    def __init__(self, setup: Setup, actor: Actor, settings: TrainerSettings) -> None:
        super().__init__(setup, actor, settings, self.hyper.batch_size, self.hyper.buffer_size)
        self._count_from(0)

    @abstractmethod
    def prepare(self, step: int, learning_rate: float) -> None:
        """Readies the gradient steps of one update."""

    @abstractmethod
    def learn(self, minibatches: Minibatches) -> Tensor:
        """Takes one gradient step per minibatch. Returns the sums, over them, of the statistics that `report` names."""

    @abstractmethod
    def report(self, means: list[float]) -> Report: ...

    @property
    def warm_up_steps(self) -> int:
        return max(self.hyper.buffer_init_steps, self.hyper.batch_size)

    @property
    def saves_buffer(self) -> bool:
        return self.hyper.save_replay_buffer

    @property
    def steps_per_update(self) -> int:
        wanted = max(_SHORTEST_ROUND, int(self.hyper.steps_per_update * _GRADIENT_STEPS_PER_ROUND))
        return max(1, min(wanted, _LONGEST_ROUND, self.capacity // 4))

    def start(self, step: int, resumed_from: Path | None) -> None:
        self._count_from(step)
        super().start(step, resumed_from)

    def reconfigure(self, settings: TrainerSettings) -> None:
        super().reconfigure(settings)
        self.hyper = cast(ReplayHyperparameters, settings.hyperparameters)

    def due(self, step: int) -> bool:
        if step <= self.setup.settings.max_steps:
            return self.queued_steps >= self.steps_per_update
        return self.steps_seen >= self.hyper.batch_size and self._quota.owed(self.setup.settings.max_steps) > 0

    def update(self, work: list[Experience], step: int) -> Report:
        hyper, settings, report = self.hyper, self.setup.settings, self.store(work)[0]
        step = min(step, settings.max_steps)
        rate = scheduled(
            hyper.learning_rate_schedule, hyper.learning_rate, LEARNING_RATE_FLOOR, step, settings.max_steps
        )
        self.prepare(step, rate)
        if len(self.buffer) >= hyper.batch_size:
            report |= self._train(self._quota.take(step), step, rate)
            report |= self.train_signals(self._signal_quota.take(step))
        self.version += 1
        return report

    def benchmark_steps(self, experience: Experience, count: int) -> Callable[[], object]:
        self.buffer.add(experience)
        self.prepare(0, self.hyper.learning_rate)
        return lambda: self._train(range(1, count + 1), 0, self.hyper.learning_rate)

    def share_normalizers(self, *networks: nn.Module) -> None:
        """Copies the policy's normalisers to each of these networks."""
        sources = _normalizers(self.actor)
        for network in networks if sources else ():
            for target, source in zip(_normalizers(network), sources, strict=True):
                for ours, theirs in zip(target.buffers(), source.buffers(), strict=True):
                    ours.copy_(theirs)

    def _count_from(self, step: int) -> None:
        self._quota = Quota(self.hyper.steps_per_update, self.hyper.buffer_init_steps, step)
        self._signal_quota = Quota(self.hyper.reward_signal_steps_per_update, self.hyper.buffer_init_steps, step)

    def _train(self, numbers: range, step: int, rate: float) -> Report:
        together = 1
        if self.fuses and not self.cloning:
            together = self.minibatches_per_gather
        totals, taken, cloned = torch.zeros((), device=self.setup.device), 0, defaultdict(list)
        for some, rows in self.draws(numbers, together):
            batch = self.buffer.gather(rows)
            totals = totals + self.learn(
                Minibatches(some, rows, batch, self.rewards.compute_rewards(batch), self.rewards.discount(batch))
            )
            taken += len(some)
            if self.cloning:
                for tag, value in self.cloning.update(step).items():
                    cloned[tag].append(value)
        self.gradient_steps += taken
        return self.report((totals / taken).tolist()) | cloned | {"Policy/Learning Rate": [rate]} if taken else {}


def _normalizers(network: nn.Module) -> list[Normalizer]:
    return [module for module in network.modules() if isinstance(module, Normalizer)]
