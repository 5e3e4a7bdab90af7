"""Holds demonstrations as tensors, for GAIL and for cloning."""

from collections.abc import Mapping

import torch
from torch import Tensor

from fastagents_comms.errors import UserError
from fastagents_comms.specs import BehaviorSpec, Demonstrations, describe
from fastagents_trainers.signals.base import SignalBatch

DemosByPath = Mapping[str, Demonstrations]  # by `demo_path`


def _shapes(spec: BehaviorSpec) -> tuple[object, ...]:
    actions = spec.action_spec
    sensors = [tuple(sensor.shape) for sensor in spec.observation_specs]
    return sensors, actions.continuous_size, tuple(actions.discrete_branches)


def find_demonstrations(
    spec: BehaviorSpec, demonstrations: DemosByPath, path: str, *, with_actions: bool = True
) -> Demonstrations:
    """Returns the demonstrations at `path`, if the behavior can learn from them, with or without their actions."""
    found = demonstrations[path]
    if _shapes(found.spec) != _shapes(spec):
        raise UserError(
            f"The demonstrations in {path} have {describe(found.spec)}, but the behavior has {describe(spec)}. "
            "Record them again with this behavior, or correct demo_path."
        )
    if not len(found.record):
        raise UserError(f"The demonstrations in {path} hold no complete step. Record a longer one.")
    if with_actions and found.action_fault:
        raise UserError(found.action_fault)
    return found


class ExpertRows:
    """Holds recorded rows on a device, with continuous actions multiplied by `action_scale` to match the policy's."""

    def __init__(self, recorded: Demonstrations, device: torch.device, action_scale: float) -> None:
        self.device = device
        self._obs = [torch.as_tensor(sensor, device=device) for sensor in recorded.obs]
        self._record = torch.as_tensor(recorded.record, device=device)
        self._continuous = torch.as_tensor(recorded.continuous, device=device) * action_scale
        self._discrete = torch.as_tensor(recorded.discrete, device=device)
        self._done = torch.as_tensor(recorded.done, device=device)
        self._reward = torch.as_tensor(recorded.reward, device=device)

    def __len__(self) -> int:
        return len(self._record)

    def take(self, rows: Tensor) -> SignalBatch:
        records = self._record[rows]
        obs = [sensor.index_select(0, records) for sensor in self._obs]
        return SignalBatch(
            obs, None, self._continuous[rows], self._discrete[rows], self._done[rows], self._reward[rows]
        )

    def sample(self, count: int) -> SignalBatch:
        """Draws `count` rows with replacement."""
        return self.take(torch.randint(len(self), (count,), device=self.device))
