"""Keeps the replay buffer for every algorithm that learns from one."""

import logging
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from fastagents_trainers.algorithms.base.trainer import Report, Setup, Trainer
from fastagents_trainers.algorithms.off_policy import files
from fastagents_trainers.algorithms.off_policy.buffer import ReplayBuffer
from fastagents_trainers.algorithms.off_policy.rewards import ReplayRewards
from fastagents_trainers.algorithms.off_policy.store import Layout
from fastagents_trainers.data.experience import Episodes, Experience, Ids, Records, Steps
from fastagents_trainers.networks import Actor
from fastagents_trainers.settings import TrainerSettings

logger = logging.getLogger(__name__)

_ROWS_PER_DRAW = 2**16
_BYTES_PER_GATHER = 2**20


class ReplayTrainer(Trainer[list[Experience]]):
    """Queues new steps, stores them at each update, draws minibatches, and saves and loads the buffer."""

    deliveries_per_update = 4
    repeats_interrupted: ClassVar[bool] = False
    critics_with_memory: ClassVar[int] = 0

    def __init__(self, setup: Setup, actor: Actor, settings: TrainerSettings, batch_size: int, capacity: int) -> None:
        super().__init__(setup, actor, settings)
        memory, memory_size = settings.network_settings.memory, actor.memory_size
        self.rewards = ReplayRewards(self.signals, setup.device)
        self.gradient_steps = 0  # in this process
        self.length = memory.sequence_length if memory else 1
        self.sequences = max(1, batch_size // self.length)  # per minibatch
        self.capacity = max(capacity, batch_size)
        self.layout = Layout(setup.spec, setup.byte_images, memory_size, memory_size * self.critics_with_memory)
        self.minibatches_per_gather = max(1, _BYTES_PER_GATHER // (self.sequences * self.layout.row_bytes))
        self._queued: list[Experience] = []
        self.queued_steps = self.steps_seen = 0

    @property
    @abstractmethod
    def warm_up_steps(self) -> int:
        """Returns how many steps an empty buffer gathers before learning starts."""

    @property
    @abstractmethod
    def saves_buffer(self) -> bool: ...

    @cached_property
    def buffer(self) -> ReplayBuffer:
        """Builds the buffer on first use, after which `capacity` has no effect."""
        return ReplayBuffer(self.layout, self.capacity, self.setup.device, self.length, self.repeats_interrupted)

    def start(self, step: int, resumed_from: Path | None) -> None:
        logger.info("Replay buffer: %s.", self.buffer)
        if resumed_from is None:
            return
        path = resumed_from / files.FILE_NAME
        if self.saves_buffer and path.is_file():
            files.load(self.buffer, path)
            self.steps_seen = len(self.buffer)
            logger.info("Loaded %d steps from %s.", len(self.buffer), path)
            return
        unread = (resumed_from / files.MLAGENTS_FILE_NAME).is_file()
        logger.info(
            "%s, so it starts empty. Learning goes on after %d new steps.",
            f"The replay buffer in {files.MLAGENTS_FILE_NAME} is not read" if unread else "No replay buffer is loaded",
            self.warm_up_steps,
        )

    def save_data(self, folder: Path) -> None:
        if self.saves_buffer:
            # The normalisers stay as they are, because the checkpoint beside this file is already written.
            for experience in _merged(self.take()):
                self.buffer.add(experience)
            files.save(self.buffer, folder / files.FILE_NAME)
            logger.info("Saved %d steps to %s.", len(self.buffer), folder / files.FILE_NAME)

    def add(self, experience: Experience) -> None:
        self._queued.append(experience)
        self.queued_steps += len(experience.steps)
        self.steps_seen += len(experience.steps)

    def take(self) -> list[Experience]:
        queued, self._queued, self.queued_steps = self._queued, [], 0
        return queued

    def store(self, work: list[Experience]) -> tuple[Report, Ids]:
        """Adds steps to the buffer and the normalisers. Returns the signals' totals for episodes, and the slots."""
        for experience in _merged(work):
            slots = self.buffer.add(experience)
            if self.setup.settings.network_settings.normalize:
                self.normalize(self.buffer.observed(slots))
            return self.rewards.report(experience, self.buffer, slots), slots
        return {}, np.empty(0, np.int64)

    def normalize(self, obs: Sequence[Tensor]) -> None:
        self.actor.update_normalizers(obs)

    def draw(self, sequences: int) -> Tensor:
        return self.buffer.draw(sequences)

    def train_signals(self, numbers: range) -> Report:
        seen: defaultdict[str, list[Tensor]] = defaultdict(list)
        for _, rows in self.draws(numbers, 1) if self.rewards.learning else ():
            for tag, value in self.rewards.learn(self.buffer.gather(rows[:, :, : self.length]).for_signals()).items():
                seen[tag].append(value)
        return {tag: [torch.stack(values).mean().item()] for tag, values in seen.items()}

    def draws(self, numbers: range, together: int) -> Iterator[tuple[range, Tensor]]:
        """Yields the rows for these gradient steps, `together` minibatches at a time, until the run is stopping."""
        for drawn in _parts(numbers, together * max(1, _ROWS_PER_DRAW // (together * self.sequences * self.length))):
            rows = self.draw(len(drawn) * self.sequences).split(together * self.sequences, 1)
            for part in zip(_parts(drawn, together), rows, strict=True):
                if self.stopping.is_set():
                    return
                yield part


def _parts(numbers: range, size: int) -> list[range]:
    return [numbers[start : start + size] for start in range(0, len(numbers), size)]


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
