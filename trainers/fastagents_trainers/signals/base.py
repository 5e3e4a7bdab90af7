"""What a trainer sees of a reward signal."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fastagents_comms.specs import BehaviorSpec
from fastagents_trainers.networks import Body, adam, restore_adam
from fastagents_trainers.settings import RewardSignalSettings


class SignalBatch(NamedTuple):
    """Rows on the signal's device. An absent kind of action has no columns."""

    obs: Sequence[Tensor]  # one [n, *shape] per sensor
    next_obs: Sequence[Tensor] | None  # may be None unless a signal has `needs_next_obs`
    continuous: Tensor  # [n, size], as the buffer keeps them
    discrete: Tensor  # [n, branches]
    done: Tensor  # bool or float [n]
    reward: Tensor  # [n], the environment's
    real: Tensor | None = None  # float [n], 0 for the padding of a sequence


class RewardSignal(ABC):
    ignores_done = False  # whether the value is bootstrapped past the end of an episode
    needs_next_obs = False
    learns = False

    def __init__(self, settings: RewardSignalSettings) -> None:
        self.gamma = settings.gamma
        self.strength = settings.strength

    @abstractmethod
    def reward(self, batch: SignalBatch) -> Tensor:
        """[n], before `strength`, without a gradient."""

    def update(self, batch: SignalBatch) -> dict[str, Tensor]:
        """Takes one gradient step, if the signal learns. Returns scalars by TensorBoard tag."""
        return {}

    def modules(self) -> dict[str, nn.Module]:
        """The networks, by their keys in `checkpoint.pt`."""
        return {}

    def extra_state(self) -> dict[str, Any]:
        """What a resume needs beyond `modules`. It loads with `weights_only=True`."""
        return {}

    def load_extra_state(self, state: Mapping[str, Any]) -> None:  # noqa: B027
        """Restores `extra_state`. Keys that are missing leave their part as it is."""


class Extrinsic(RewardSignal):
    def reward(self, batch: SignalBatch) -> Tensor:
        return batch.reward


class LearnedSignal(RewardSignal):
    """A signal that trains one network with an Adam of its own, at a constant rate."""

    learns = True

    def __init__(self, settings: RewardSignalSettings, network: nn.Module, rate: float, device: torch.device) -> None:
        super().__init__(settings)
        self.optimizer = adam(network.to(device).parameters(), rate, device)

    def extra_state(self) -> dict[str, Any]:
        return {"optimizer": self.optimizer.state_dict()}

    def load_extra_state(self, state: Mapping[str, Any]) -> None:
        if "optimizer" in state:
            restore_adam(self.optimizer, state["optimizer"])

    def _gradient_step(self, loss: Tensor) -> None:
        self.optimizer.zero_grad()
        loss.backward(inputs=[weight for weight in self.optimizer.param_groups[0]["params"] if weight.requires_grad])
        self.optimizer.step()


def signal_body(spec: BehaviorSpec, settings: RewardSignalSettings, action_size: int = 0) -> Body:
    """A signal judges single rows, so its body has no memory, whatever its settings say."""
    return Body(spec.observation_specs, replace(settings.network_settings, memory=None), action_size)


def mean_of_real(values: Tensor, real: Tensor | None) -> Tensor:
    """The mean of [n] over the rows that are not padding."""
    return values.mean() if real is None else (values * real).sum() / real.sum().clamp(min=1)
