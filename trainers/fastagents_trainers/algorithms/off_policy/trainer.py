"""Decides for every off-policy algorithm when to learn, how much, and from which rows."""

import logging
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from fastagents_trainers.algorithms.base.schedules import LEARNING_RATE_FLOOR, scheduled
from fastagents_trainers.algorithms.base.trainer import Report, Setup, Trainer
from fastagents_trainers.algorithms.off_policy import files
from fastagents_trainers.algorithms.off_policy.buffer import ReplayBuffer
from fastagents_trainers.algorithms.off_policy.minibatches import Minibatches
from fastagents_trainers.algorithms.off_policy.quota import Quota
from fastagents_trainers.algorithms.off_policy.rewards import ReplayRewards
from fastagents_trainers.algorithms.off_policy.settings import ReplayHyperparameters
from fastagents_trainers.algorithms.off_policy.store import Layout
from fastagents_trainers.data.experience import Episodes, Experience, Records, Steps
from fastagents_trainers.networks import Actor
from fastagents_trainers.networks.vectors import Normalizer
from fastagents_trainers.settings import TrainerSettings

logger = logging.getLogger(__name__)

_SHORTEST_ROUND, _LONGEST_ROUND = 256, 512  # steps between two updates
_GRADIENT_STEPS_PER_ROUND = 64  # enough to dwarf the cost of sending new weights to the collectors
_ROWS_PER_DRAW = 2**16
_BYTES_PER_GATHER = 2**20


class OffPolicyTrainer(Trainer[list[Experience]]):
    """Stores a few hundred new steps in each update, then takes all the gradient steps that are due for them."""

    deliveries_per_update = 4
    learns_after_last_step = True
    repeats_interrupted: ClassVar[bool] = False
    critics_with_memory: ClassVar[int] = 0
    fuses = False  # a subclass sets it if its `learn` can take several minibatches in one call
    hyper: ReplayHyperparameters

    def __init__(self, setup: Setup, actor: Actor, settings: TrainerSettings) -> None:
        super().__init__(setup, actor, settings)
        memory = settings.network_settings.memory
        self.rewards = ReplayRewards(self.signals, setup.device)
        self.gradient_steps = 0  # in this process
        self._length = memory.sequence_length if memory else 1
        self.sequences = max(1, self.hyper.batch_size // self._length)  # per minibatch
        self._capacity = max(self.hyper.buffer_size, self.hyper.batch_size)
        self._queued: list[Experience] = []
        self._queued_steps = self._steps_seen = 0
        self._count_from(0)

    @abstractmethod
    def prepare(self, step: int, learning_rate: float) -> None:
        """Readies the gradient steps of one update."""

    @abstractmethod
    def learn(self, minibatches: Minibatches) -> Tensor:
        """Takes one gradient step per minibatch. Returns the sums, over them, of the statistics that `report` names."""

    @abstractmethod
    def report(self, means: list[float]) -> Report: ...

    @cached_property
    def buffer(self) -> ReplayBuffer:
        """Builds the buffer on first use, so a run that only plays has none."""
        setup, memory = self.setup, self.actor.memory_size
        layout = Layout(setup.spec, setup.byte_images, memory, memory * self.critics_with_memory)
        return ReplayBuffer(layout, self._capacity, setup.device, self._length, self.repeats_interrupted)

    @property
    def steps_per_update(self) -> int:
        wanted = max(_SHORTEST_ROUND, int(self.hyper.steps_per_update * _GRADIENT_STEPS_PER_ROUND))
        return max(1, min(wanted, _LONGEST_ROUND, self._capacity // 4))

    def start(self, step: int, resumed_from: Path | None) -> None:
        self._count_from(step)
        logger.info("Replay buffer: %s.", self.buffer)
        if resumed_from is None:
            return
        path = resumed_from / files.FILE_NAME
        if self.hyper.save_replay_buffer and path.is_file():
            files.load(self.buffer, path)
            self._steps_seen = len(self.buffer)
            logger.info("Loaded %d steps from %s.", len(self.buffer), path)
            return
        unread = (resumed_from / files.MLAGENTS_FILE_NAME).is_file()
        logger.info(
            "%s, so it starts empty. Learning goes on after %d new steps.",
            f"The replay buffer in {files.MLAGENTS_FILE_NAME} is not read" if unread else "No replay buffer is loaded",
            max(self.hyper.buffer_init_steps, self.hyper.batch_size),
        )

    def save_data(self, folder: Path) -> None:
        if self.hyper.save_replay_buffer:
            # The normalisers stay as they are, because the checkpoint beside this file is already written.
            for experience in _merged(self.take()):
                self.buffer.add(experience)
            files.save(self.buffer, folder / files.FILE_NAME)
            logger.info("Saved %d steps to %s.", len(self.buffer), folder / files.FILE_NAME)

    def add(self, experience: Experience) -> None:
        self._queued.append(experience)
        self._queued_steps += len(experience.steps)
        self._steps_seen += len(experience.steps)

    def due(self, step: int) -> bool:
        if step <= self.setup.settings.max_steps:
            return self._queued_steps >= self.steps_per_update
        return self._steps_seen >= self.hyper.batch_size and self._quota.owed(self.setup.settings.max_steps) > 0

    def take(self) -> list[Experience]:
        queued, self._queued, self._queued_steps = self._queued, [], 0
        return queued

    def update(self, work: list[Experience], step: int) -> Report:
        hyper, settings, report = self.hyper, self.setup.settings, {}
        step = min(step, settings.max_steps)
        for experience in _merged(work):
            slots = self.buffer.add(experience)
            if settings.network_settings.normalize:
                self.actor.update_normalizers(self.buffer.observed(slots))
            report = self.rewards.report(experience, self.buffer, slots)
        rate = scheduled(
            hyper.learning_rate_schedule, hyper.learning_rate, LEARNING_RATE_FLOOR, step, settings.max_steps
        )
        self.prepare(step, rate)
        if len(self.buffer) >= hyper.batch_size:
            report |= self._train(self._quota.take(step), step, rate)
            report |= self._train_signals(self._signal_quota.take(step))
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
            together = max(1, _BYTES_PER_GATHER // (self.sequences * self.buffer.layout.row_bytes))
        totals, taken, cloned = torch.zeros((), device=self.setup.device), 0, defaultdict(list)
        for some, rows in self._draws(numbers, together):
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

    def _train_signals(self, numbers: range) -> Report:
        seen: defaultdict[str, list[Tensor]] = defaultdict(list)
        for _, rows in self._draws(numbers, 1) if self.rewards.learning else ():
            for tag, value in self.rewards.learn(self.buffer.gather(rows).for_signals()).items():
                seen[tag].append(value)
        return {tag: [torch.stack(values).mean().item()] for tag, values in seen.items()}

    def _draws(self, numbers: range, together: int) -> Iterator[tuple[range, Tensor]]:
        """Yields the rows for these gradient steps, `together` minibatches at a time, until the run is stopping."""
        for drawn in _parts(numbers, max(1, _ROWS_PER_DRAW // (self.sequences * self._length))):
            rows = self.buffer.draw(len(drawn) * self.sequences).split(together * self.sequences, 1)
            for part in zip(_parts(drawn, together), rows, strict=True):
                if self.stopping.is_set():
                    return
                yield part


def _parts(numbers: range, size: int) -> list[range]:
    return [numbers[start : start + size] for start in range(0, len(numbers), size)]


def _normalizers(network: nn.Module) -> list[Normalizer]:
    return [module for module in network.modules() if isinstance(module, Normalizer)]


def _merged(parts: Sequence[Experience]) -> Sequence[Experience]:
    """Joins consecutive deliveries into one. The result is empty if there are none."""
    if len(parts) < 2:
        return parts
    whole = Experience(
        first_serial=parts[0].first_serial,
        records=Records.join([part.records for part in parts]),
        steps=Steps.join([part.steps for part in parts]),
        episodes=Episodes.join([part.episodes for part in parts]),
        waiting=parts[-1].waiting,
        abandoned=np.concatenate([part.abandoned for part in parts]),
    )
    return [whole]
