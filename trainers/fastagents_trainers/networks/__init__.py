"""Defines the networks. Each module can also write itself into an ONNX graph.

Attribute names, misspelt and underscored ones included, and the order in which they are set are those of ML-Agents:
they are the keys of `checkpoint.pt` and the positions in its Adam state.
"""

from fastagents_trainers.networks.actions import Evaluation, flat_actions, flat_size
from fastagents_trainers.networks.actor import Actor
from fastagents_trainers.networks.attention import EntityEmbedding, SelfAttention
from fastagents_trainers.networks.body import Body
from fastagents_trainers.networks.critic import Critic, SharedActorCritic, ValueHeads
from fastagents_trainers.networks.images import as_float
from fastagents_trainers.networks.layers import MLP, dense, xavier
from fastagents_trainers.networks.memory import Memory
from fastagents_trainers.networks.observations import ObservationEncoder
from fastagents_trainers.networks.optimizer import adam, restore_adam

__all__ = [
    "MLP", "Actor", "Body", "Critic", "EntityEmbedding", "Evaluation", "Memory", "ObservationEncoder", "SelfAttention",
    "SharedActorCritic", "ValueHeads", "adam", "as_float", "dense", "flat_actions", "flat_size", "restore_adam",
    "xavier",
]  # fmt: skip
