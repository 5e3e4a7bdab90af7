"""Defines the trunk of every network: encoders, a stack of layers, and perhaps an LSTM."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fastagents_comms.specs import ObservationSpec
from fastagents_trainers.networks.goals import GoalMLP
from fastagents_trainers.networks.graph import Graph
from fastagents_trainers.networks.layers import MLP, joined
from fastagents_trainers.networks.memory import Memory
from fastagents_trainers.networks.observations import ObservationEncoder
from fastagents_trainers.settings import NetworkSettings


class Body(nn.Module):
    """Turns observations, and `action_size` more columns if there are any, into [n, size]."""

    def __init__(
        self, observation_specs: Sequence[ObservationSpec], settings: NetworkSettings, action_size: int = 0
    ) -> None:
        super().__init__()
        self.observation_encoder = encoder = ObservationEncoder(observation_specs, settings)
        self.processors = encoder.processors  # a checkpoint lists the encoders under both names
        shape = encoder.size + action_size, settings.hidden_units, settings.num_layers
        conditioned = encoder.goal_size > 0 and settings.goal_conditioning_type == "hyper"
        self._body_endoder = GoalMLP(*shape, encoder.goal_size) if conditioned else MLP.of(*shape)
        self.memory_size = 0 if settings.memory is None else settings.memory.memory_size
        self.lstm = None if settings.memory is None else Memory(settings.hidden_units, self.memory_size)
        self.size = settings.hidden_units if self.lstm is None else self.lstm.width

    @property
    def stack(self) -> MLP | GoalMLP:
        """Returns the layers after the encoders. The attribute's odd name is a key of ML-Agents' checkpoints."""
        return self._body_endoder

    def update_normalizers(self, obs: Sequence[Tensor], real: Tensor | None = None) -> None:
        """Adds rows to the running statistics, except those where `real` is 0."""
        self.observation_encoder.update_normalizers(obs, real)

    def features(self, obs: Sequence[Tensor], actions: Tensor | None = None) -> Tensor:
        """Returns the features [n, hidden_units] before the LSTM. Rows do not depend on each other here."""
        x, goals = self.observation_encoder.forward(obs)
        if actions is not None:
            x = torch.cat((x, actions), 1)
        return self.mix(x, goals)

    def mix(self, x: Tensor, goals: Sequence[Tensor]) -> Tensor:
        """Returns the features for what the observation encoder has returned."""
        stack = self._body_endoder
        return stack.forward(x, joined(goals)) if isinstance(stack, GoalMLP) else stack.forward(x)

    def recall(self, features: Tensor, memory: Tensor | None, sequence_length: int) -> tuple[Tensor, Tensor | None]:
        """Returns the LSTM's output and its new memory, or without an LSTM, the features and None."""
        return (features, None) if self.lstm is None else self.lstm.forward(features, memory, sequence_length)

    def forward(
        self, obs: Sequence[Tensor], actions: Tensor | None = None, memory: Tensor | None = None, length: int = 1
    ) -> tuple[Tensor, Tensor | None]:
        return self.recall(self.features(obs, actions), memory, length)

    def write(
        self, graph: Graph, obs: Sequence[str], byte_images: Sequence[bool], memory: str | None
    ) -> tuple[str, str | None]:
        x, goals = self.observation_encoder.write(graph, obs, byte_images)
        stack = self._body_endoder
        x = stack.write(graph, x, graph.concat(goals)) if isinstance(stack, GoalMLP) else stack.write(graph, x)
        if self.lstm is None:
            return x, None
        assert memory is not None
        return self.lstm.write(graph, x, memory)
