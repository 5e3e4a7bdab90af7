"""Defines what a trainer sees of a reward signal."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from fastagents_comms.specs import BehaviorSpec
from fastagents_trainers.devices.capture import Captured
from fastagents_trainers.networks import Body, adam, restore_adam
from fastagents_trainers.settings import RewardSignalSettings


class SignalBatch(NamedTuple):
    """Holds rows on the signal's device. An absent kind of action has no columns."""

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
    rewards_change_it = False  # whether `reward` alters the signal, so that the time of a call matters

    def __init__(self, settings: RewardSignalSettings) -> None:
        self.gamma = settings.gamma
        self.strength = settings.strength

    @abstractmethod
    def reward(self, batch: SignalBatch) -> Tensor:
        """Returns the rewards [n], before `strength` and without a gradient."""

    def update(self, batch: SignalBatch) -> dict[str, Tensor]:
        """Takes one gradient step, if the signal learns. Returns scalars by TensorBoard tag."""
        return {}

    def modules(self) -> dict[str, nn.Module]:
        """Returns the networks, by their keys in `checkpoint.pt`."""
        return {}

    def extra_state(self) -> dict[str, Any]:
        """Returns what a resume needs beyond `modules`. It loads with `weights_only=True`."""
        return {}

    def load_extra_state(self, state: Mapping[str, Any]) -> None:  # noqa: B027
        """Restores `extra_state`. Keys that are missing leave their part as it is."""


class Extrinsic(RewardSignal):
    def reward(self, batch: SignalBatch) -> Tensor:
        return batch.reward


class LearnedSignal(RewardSignal):
    """Is the base of signals that train one network with an Adam of their own, at a constant rate."""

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
    """Builds a body without memory, whatever the settings say, because a signal judges single rows."""
    return Body(spec.observation_specs, replace(settings.network_settings, memory=None), action_size)


def mean_of_real(values: Tensor, real: Tensor | None) -> Tensor:
    """Returns the mean of [n, ...] over the rows that are not padding."""
    if real is None:
        return values.mean()
    return (values.reshape(len(real), -1).mean(1) * real).sum() / real.sum().clamp(min=1)


class Rewards:
    """Computes the rewards of all of a trainer's signals, and trains those that learn."""

    def __init__(self, signals: Mapping[str, RewardSignal], device: torch.device) -> None:
        self._signals = signals
        self.learning = [signal for signal in signals.values() if signal.learns]
        self.gamma = torch.tensor([signal.gamma for signal in signals.values()], device=device)
        self.stops_at_end = torch.tensor([not signal.ignores_done for signal in signals.values()], device=device)
        self.learn = Captured(self._gradient_step, device, "The reward signals' gradient step")
        self._totals: dict[int, Any] = {}  # of each unfinished episode, by signal

    def _gradient_step(self, rows: SignalBatch) -> dict[str, Tensor]:
        return {tag: loss.reshape(()) for signal in self.learning for tag, loss in signal.update(rows).items()}
