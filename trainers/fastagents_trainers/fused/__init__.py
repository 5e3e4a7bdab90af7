"""Takes gradient steps without autograd, for networks that are plain stacks of layers.

For a small network, eager torch spends most of a step outside the matrix products. These parts derive the backward
pass by hand and write into arrays that are allocated once. Each use is tested against the eager gradients.
"""

from fastagents_trainers.fused.adam import FlatAdam
from fastagents_trainers.fused.body import stack_of
from fastagents_trainers.fused.critic_thread import CriticThread
from fastagents_trainers.fused.recurrent import RecurrentStack
from fastagents_trainers.fused.stack import Layer, Stack, can_fuse, plain_layers
from fastagents_trainers.fused.wide import WideStack

__all__ = [
    "CriticThread", "FlatAdam", "Layer", "RecurrentStack", "Stack", "WideStack", "can_fuse", "plain_layers",
    "stack_of",
]  # fmt: skip
