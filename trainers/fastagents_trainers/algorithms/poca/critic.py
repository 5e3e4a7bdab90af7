"""Estimates the group's value and each member's counterfactual baseline, from one network.

Attribute names and their order are those of ML-Agents: they are a checkpoint's keys and its Adam's positions.
"""

from collections.abc import Iterable
from math import sqrt

import torch
from torch import Tensor, nn

from fastagents_comms.specs import BehaviorSpec
from fastagents_trainers.algorithms.poca.attention import GroupAttention
from fastagents_trainers.algorithms.poca.sets import Sets
from fastagents_trainers.networks import MLP, EntityEmbedding, Memory, ObservationEncoder, ValueHeads, flat_size
from fastagents_trainers.networks.layers import joined
from fastagents_trainers.settings import NetworkSettings


class GroupBody(nn.Module):
    def __init__(self, spec: BehaviorSpec, settings: NetworkSettings) -> None:
        super().__init__()
        width = settings.hidden_units
        self.observation_encoder = encoder = ObservationEncoder(spec.observation_specs, settings)
        self.processors = encoder.processors
        self.obs_encoder = EntityEmbedding(encoder.size, width)
        self.obs_action_encoder = EntityEmbedding(encoder.size + flat_size(spec.action_spec), width)
        self.self_attn = GroupAttention(width)
        self.linear_encoder = MLP.of(width, width, settings.num_layers, sqrt(0.125 / width))
        self.lstm = None if settings.memory is None else Memory(width, settings.memory.memory_size)
        self._current_max_agents = nn.Parameter(torch.tensor(1.0), requires_grad=False)
        self.size = width if self.lstm is None else self.lstm.width

    def forward(self, sets: Sets) -> Tensor:
        """Returns the features [rows, 2, hidden_units] before the LSTM."""
        encoded = self.observation_encoder.forward(sets.obs)[0]
        embedded = self.obs_encoder.forward(encoded)
        if len(sets.acting):
            with_actions = torch.cat((encoded.index_select(0, sets.acting), sets.actions), 1)
            embedded = torch.cat((embedded, self.obs_action_encoder.forward(with_actions)))
        width = embedded.shape[1]
        pooled = [
            self.self_attn.pool(
                embedded.index_select(0, block.slots.flatten()).view(*block.slots.shape, width), block.padding
            )
            for block in sets.blocks
        ]
        features = self.linear_encoder.forward(joined(pooled, 0)).view(-1, 2, width)
        return features if sets.order is None else features.index_select(0, sets.order)


class GroupCritic(nn.Module):
    """Estimates the value and the baseline, always paired in that order. Each has a memory of its own."""

    def __init__(self, spec: BehaviorSpec, settings: NetworkSettings, signal_names: Iterable[str]) -> None:
        super().__init__()
        self.network_body = GroupBody(spec, settings)
        self.value_heads = ValueHeads(self.network_body.size + 1, signal_names)
        self.memory_size = 0 if settings.memory is None else 2 * settings.memory.memory_size

    def note_group_size(self, members: int) -> None:
        self.network_body._current_max_agents.clamp_(min=members)

    def features(self, sets: Sets) -> Tensor:
        """Returns [rows, 2, hidden_units + 1]. The last number is the group's size, scaled so the largest is 1."""
        size = 2 * sets.members / self.network_body._current_max_agents - 1
        return torch.cat((self.network_body.forward(sets), size[:, None, None].expand(-1, 2, 1)), 2)

    def values_from(
        self, features: Tensor, memory: Tensor | None = None, sequence_length: int = 1
    ) -> tuple[Tensor, Tensor | None]:
        """Returns the values and then the baselines, [rows, 2 * signals], and both memories after each sequence."""
        if (lstm := self.network_body.lstm) is not None:
            sequences = features[:, :, :-1].unflatten(0, (-1, sequence_length)).transpose(1, 2)
            recalled, memory = lstm.forward(sequences.flatten(0, 2), memory, sequence_length)
            recalled = recalled.view(-1, 2, sequence_length, lstm.width).transpose(1, 2).flatten(0, 1)
            features, memory = torch.cat((recalled, features[:, :, -1:]), 2), memory.view(-1, self.memory_size)
        return self.value_heads.forward(features).flatten(1), memory
