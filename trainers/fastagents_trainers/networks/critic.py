"""Estimates state values, one per reward signal, from a body of their own or from the actor's."""

from collections.abc import Iterable, Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from fastagents_comms.specs import BehaviorSpec
from fastagents_trainers.networks.actions import Evaluation
from fastagents_trainers.networks.actor import Actor
from fastagents_trainers.networks.body import Body
from fastagents_trainers.networks.layers import joined, xavier
from fastagents_trainers.settings import NetworkSettings


class ValueHeads(nn.Module):
    """Holds one linear layer per signal, with their `outputs` columns side by side."""

    def __init__(self, inputs: int, signal_names: Iterable[str], outputs: int = 1) -> None:
        super().__init__()
        heads = {name: xavier(inputs, outputs) for name in signal_names}
        self.layers = list(heads.values())
        self.value_heads = nn.ModuleDict(heads)

    def forward(self, encoding: Tensor) -> Tensor:
        weights, biases = [layer.weight for layer in self.layers], [layer.bias for layer in self.layers]
        return F.linear(encoding, joined(weights, 0), joined(biases, 0))


class _Values:
    """Gives a network the methods of a critic. The memory that they return is None without an LSTM."""

    network_body: Body
    value_heads: ValueHeads

    def features(self, obs: Sequence[Tensor]) -> Tensor:
        """Returns the features [n, hidden_units] before the LSTM."""
        return self.network_body.features(obs)

    def values_from(
        self, features: Tensor, memory: Tensor | None = None, sequence_length: int = 1
    ) -> tuple[Tensor, Tensor | None]:
        encoding, memory = self.network_body.recall(features, memory, sequence_length)
        return self.value_heads.forward(encoding), memory

    def values(
        self, obs: Sequence[Tensor], memory: Tensor | None = None, sequence_length: int = 1
    ) -> tuple[Tensor, Tensor | None]:
        """Returns the values [n, signals], and the memory after each sequence."""
        return self.values_from(self.features(obs), memory, sequence_length)


class Critic(nn.Module, _Values):
    def __init__(self, spec: BehaviorSpec, settings: NetworkSettings, signal_names: Iterable[str]) -> None:
        super().__init__()
        self.network_body = Body(spec.observation_specs, settings)
        self.value_heads = ValueHeads(self.network_body.size, signal_names)
        self.memory_size = self.network_body.memory_size


class SharedActorCritic(Actor, _Values):
    """Extends an actor with value heads on its own body."""

    def __init__(self, spec: BehaviorSpec, settings: NetworkSettings, signal_names: Iterable[str]) -> None:
        super().__init__(spec, settings)
        self.value_heads = ValueHeads(self.network_body.size, signal_names)

    def evaluate_with_values(
        self,
        obs: Sequence[Tensor],
        masks: Tensor | None,
        continuous: Tensor,
        discrete: Tensor,
        memory: Tensor | None = None,
        sequence_length: int = 1,
    ) -> tuple[Evaluation, Tensor]:
        """Computes `evaluate` and `values` in one pass through the body."""
        encoding, _ = self.network_body.forward(obs, None, memory, sequence_length)
        return self.action_model.evaluate(encoding, masks, continuous, discrete), self.value_heads.forward(encoding)
