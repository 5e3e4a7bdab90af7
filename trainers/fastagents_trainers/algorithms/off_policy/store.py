"""Holds the replay buffer's columns, with one row per record, on a device with enough memory for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod

import numpy as np
import torch
from torch import Tensor

from fastagents_comms.specs import BehaviorSpec
from fastagents_trainers.data.experience import Ids, Records, Steps
from fastagents_trainers.devices.upload import upload


@dataclass(frozen=True)
class Layout:
    """Describes what one row holds."""

    spec: BehaviorSpec
    byte_images: tuple[bool, ...]
    memory_size: int = 0  # of the policy
    critic_memory_size: int = 0  # of all other networks together

    def columns(self) -> dict[str, tuple[tuple[int, ...], torch.dtype]]:
        actions = self.spec.action_spec
        sensors = zip(self.spec.observation_specs, self.byte_images, strict=True)
        return {
            **{
                f"obs_{index}": (tuple(sensor.shape), torch.uint8 if is_bytes else torch.float32)
                for index, (sensor, is_bytes) in enumerate(sensors)
            },
            "allowed": ((sum(actions.discrete_branches),), torch.bool),  # the action mask, as saved files name it
            "continuous": ((actions.continuous_size,), torch.float32),
            "discrete": ((len(actions.discrete_branches),), torch.int64),
            "memory": ((self.memory_size,), torch.float32),
            "critic_memory": ((self.critic_memory_size,), torch.float32),
            "outcome": ((2,), torch.float32),
        }

    @property
    def row_bytes(self) -> int:
        return sum(prod(shape) * dtype.itemsize for shape, dtype in self.columns().values())


class Store:
    """Holds the columns. `outcome` is the reward and the true end that followed a record's decision."""

    def __init__(self, layout: Layout, slots: int, device: torch.device) -> None:
        self.device = device
        self.columns = {
            name: _empty((slots, *shape), dtype, device) for name, (shape, dtype) in layout.columns().items()
        }
        self.sensors = [f"obs_{index}" for index in range(len(layout.byte_images))]

    def write_records(self, slots: Ids, records: Records, rows: Ids) -> None:
        arrays = dict(zip(self.sensors, records.obs, strict=True)) | {
            "allowed": records.action_mask,
            "continuous": records.continuous,
            "discrete": records.discrete,
            "memory": records.memory,
        }
        self.write(slots, {name: torch.from_numpy(array[rows]) for name, array in arrays.items() if array.size})
        self.columns["critic_memory"].index_fill_(0, upload(torch.from_numpy(slots), self.device), 0.0)

    def write_outcomes(self, slots: Ids, steps: Steps) -> None:
        reward, ended = steps.reward + steps.group_reward, steps.done & ~steps.interrupted
        self.write(slots, {"outcome": torch.stack((torch.from_numpy(reward), torch.from_numpy(ended).float()), 1)})

    def write(self, slots: Ids, rows: Mapping[str, Tensor]) -> None:
        index = upload(torch.from_numpy(slots), self.device)
        for name, values in rows.items():
            self.columns[name].index_copy_(0, index, upload(values, self.device))

    def grow(self, slots: int) -> None:
        for name, old in self.columns.items():
            self.columns[name] = _empty((slots, *old.shape[1:]), old.dtype, self.device)
            self.columns[name][: len(old)] = old


def _empty(shape: tuple[int, ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    """Allocates through numpy, whose huge pages make random reads from a large column cheaper."""
    if device.type != "cpu" or not all(shape):
        return torch.empty(shape, dtype=dtype, device=device)
    return torch.from_numpy(np.empty(shape, torch.empty(0, dtype=dtype).numpy().dtype))
