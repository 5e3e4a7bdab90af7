"""The replay buffer stores experience and draws minibatches, each at a cost that does not depend on its size."""

import numpy as np
import torch
from torch import Tensor

from fastagents_trainers.algorithms.off_policy import memory_budget
from fastagents_trainers.algorithms.off_policy.batch import ReplayBatch
from fastagents_trainers.algorithms.off_policy.ring import Ring
from fastagents_trainers.algorithms.off_policy.store import Layout, Store
from fastagents_trainers.data.experience import Experience, Ids
from fastagents_trainers.devices.upload import upload


class ReplayBuffer:
    """Holds the newest `capacity` steps, for a learner on `device`.

    With `repeats_interrupted`, a step that Max Step cut off leads back to its own observation.
    """

    def __init__(
        self, layout: Layout, capacity: int, device: torch.device, length: int = 1, repeats_interrupted: bool = False
    ) -> None:
        self.layout, self.device = layout, device
        slots = memory_budget.slots_for(capacity, layout.row_bytes)
        size = memory_budget.bytes_for(slots, layout.row_bytes)
        self.store = Store(layout, slots, memory_budget.storage_device(capacity, size, device))
        self.ring = Ring(capacity, slots, length, repeats_interrupted)
        self._rng = np.random.default_rng(int(torch.randint(2**62, ())))

    def __len__(self) -> int:
        return len(self.ring)

    def __str__(self) -> str:
        size = memory_budget.size_text(memory_budget.bytes_for(self.ring.slots, self.layout.row_bytes))
        place = "main memory" if self.store.device.type == "cpu" else f"the memory of {self.store.device}"
        return f"{self.ring.capacity:,} steps in at most {size} of {place}"

    def add(self, experience: Experience) -> Ids:
        """Returns the slots of the steps that it keeps, which are the last `capacity`."""
        placed = self.ring.add(experience.first_serial, experience.steps, experience.waiting)
        self.fit_store()
        self.store.write_records(placed.slots, experience.records, placed.serials - experience.first_serial)
        self.store.write_outcomes(placed.steps, experience.steps[-self.ring.capacity :])
        return placed.steps

    def fit_store(self) -> None:
        """Gives the store as many slots as the ring has."""
        if self.ring.slots > len(self.store.columns["outcome"]):
            size = memory_budget.bytes_for(self.ring.slots, self.layout.row_bytes)
            memory_budget.storage_device(self.ring.capacity, size, self.store.device)
            self.store.grow(self.ring.slots)

    def draw(self, sequences: int) -> Tensor:
        """Returns random rows for `gather`, [3, sequences, length]. Many minibatches can be drawn at once."""
        return self._rows(self.ring.draw(self._rng, sequences), self.ring.sequence_length)

    def draw_recent(self, sequences: int, length: int, steps: int) -> Tensor:
        """Returns rows as `draw` does, from the newest `steps` and more of the newer among them."""
        return self._rows(self.ring.draw_recent(self._rng, sequences, steps), length)

    def outcomes(self, rows: Tensor) -> Tensor:
        """Returns the reward and the true end of each of these rows, [sequences, length, 2]."""
        return upload(self.store.columns["outcome"][rows[0]], self.device)

    def single_steps(self, slots: Ids) -> Tensor:
        """Returns the rows for `gather` of these steps, each as a sequence of its own."""
        return self._rows(slots, 1)

    def observed(self, slots: Ids) -> list[Tensor]:
        """Returns the vector observations of these steps, and no rows of the other sensors."""
        index = upload(torch.from_numpy(slots), self.store.device)
        columns = (self.store.columns[name] for name in self.store.sensors)
        return [
            upload(column.index_select(0, index if column.dim() == 2 else index[:0]), self.device) for column in columns
        ]

    def gather(self, rows: Tensor) -> ReplayBatch:
        """Copies these rows into a batch. Its shapes are fixed, and nothing is read back from the device."""
        columns, sensors, length = self.store.columns, self.store.sensors, rows.shape[2]
        steps, outcomes, real = rows.flatten(1).unbind()

        def take(name: str, index: Tensor) -> Tensor:
            return upload(columns[name].index_select(0, index), self.device)

        reward, done = take("outcome", steps).unbind(1)
        return ReplayBatch(
            obs=tuple(take(name, steps) for name in sensors),
            next_obs=tuple(take(name, outcomes) for name in sensors),
            action_mask=take("allowed", steps),
            next_action_mask=take("allowed", outcomes),
            continuous=take("continuous", steps),
            discrete=take("discrete", steps),
            reward=reward,
            done=done,
            length=length,
            real=upload(real.float(), self.device) if length > 1 else None,
            memory=take("memory", steps[::length]) if self.layout.memory_size else None,
            critic_memory=take("critic_memory", steps[::length]) if self.layout.critic_memory_size else None,
        )

    def store_critic_memory(self, rows: Tensor, critic_memory: Tensor) -> None:
        """Keeps the critics' memory after each sequence for the sequence that follows it in the episode."""
        column, last, following = self.store.columns["critic_memory"], rows[0, :, -1], rows[1, :, -1]
        goes_on = rows[2, :, -1].bool() & (following != last)
        column[following] = torch.where(goes_on[:, None], critic_memory.to(column.device), column[following])

    def _rows(self, first: Ids, length: int) -> Tensor:
        return upload(torch.from_numpy(self.ring.follow(first, length)), self.store.device)
