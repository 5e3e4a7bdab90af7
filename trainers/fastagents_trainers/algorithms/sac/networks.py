"""Defines SAC's critics and entropy coefficients. Names and their order are those of an ML-Agents checkpoint."""

from collections.abc import Sequence
from math import log

import torch
from torch import Tensor, nn

from fastagents_comms.specs import ActionSpec, BehaviorSpec
from fastagents_trainers.networks import Body, ValueHeads
from fastagents_trainers.settings import NetworkSettings

DISCRETE_ENTROPY_SHARE = 0.2  # of a uniform choice's entropy


class QNetwork(nn.Module):
    """Takes the continuous action as an input, and has one output per discrete choice, or one."""

    def __init__(self, spec: BehaviorSpec, settings: NetworkSettings, signal_names: Sequence[str]) -> None:
        super().__init__()
        self.outputs = max(1, sum(spec.action_spec.discrete_branches))
        self.network_body = Body(spec.observation_specs, settings, spec.action_spec.continuous_size)
        self.value_heads = ValueHeads(self.network_body.size, signal_names, self.outputs)

    def forward(
        self, obs: Sequence[Tensor], continuous: Tensor, memory: Tensor | None = None, sequence_length: int = 1
    ) -> tuple[Tensor, Tensor | None]:
        """Returns the action values [n, signals, outputs], and the memory after each sequence."""
        actions = continuous if continuous.shape[1] else None
        encoding, memory = self.network_body.forward(obs, actions, memory, sequence_length)
        return self.value_heads.forward(encoding).unflatten(1, (-1, self.outputs)), memory


class TwinQ(nn.Module):
    def __init__(self, spec: BehaviorSpec, settings: NetworkSettings, signal_names: Sequence[str]) -> None:
        super().__init__()
        self.q1_network = QNetwork(spec, settings, signal_names)
        self.q2_network = QNetwork(spec, settings, signal_names)


class EntropyCoefficients(nn.Module):
    """Holds the logarithm of alpha: one for each branch, and one for all continuous dimensions."""

    discrete_target: Tensor

    def __init__(self, actions: ActionSpec, initial: float) -> None:
        super().__init__()
        self._initial, self._size = initial, int(actions.continuous_size)
        self.discrete = nn.Parameter(torch.empty(actions.discrete_size), requires_grad=bool(actions.discrete_size))
        self.continuous = nn.Parameter(torch.empty(1), requires_grad=bool(actions.continuous_size))
        self.continuous_target = -float(actions.continuous_size)
        targets = torch.tensor([DISCRETE_ENTROPY_SHARE * log(size) for size in actions.discrete_branches])
        self.register_buffer("discrete_target", targets, persistent=False)
        self.reset()

    def by_component(self) -> Tensor:
        """Returns alpha, without a gradient, for each continuous action and then for each branch."""
        return torch.cat((self.continuous.expand(self._size), self.discrete)).detach().exp()

    @torch.no_grad()
    def reset(self) -> None:
        for parameter in self.parameters():
            parameter.fill_(self._initial).log_()
