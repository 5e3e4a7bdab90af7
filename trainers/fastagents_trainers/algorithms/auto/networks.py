"""The critics of `auto`. Its actor is SAC's."""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fastagents_comms.specs import ActionSpec
from fastagents_trainers.networks import Memory, dense

NORM_EPSILON = 1e-5
_LEAST_WIDTH = 192
_HEAD_GAIN = 0.05
_FIRST_BIAS = 0.5  # without one, normalising the first layer would hide how large the input is
_SCALE_RATE = 0.3  # how far the scale moves toward each update's targets
_TINY = 1e-12


class QNetwork(nn.Module):
    """Two layers, each followed by LayerNorm and ReLU, and a linear head.

    Its input is the observation's encoding and the continuous action. For each reward signal it returns a value, and
    then an advantage for each choice of each branch, so its cost grows with the sum of the branches.
    """

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = dense(inputs, width), dense(width, width)
        self.head = dense(width, outputs, _HEAD_GAIN)
        nn.init.normal_(self.first.bias, std=_FIRST_BIAS)

    def forward(self, x: Tensor) -> Tensor:
        for layer in (self.first, self.second):
            x = F.layer_norm(layer.forward(x), (layer.out_features,), eps=NORM_EPSILON).relu()
        return self.head.forward(x)


class Critics(nn.Module):
    """Holds the Q networks, their slow copies, and the scale in which they measure each reward signal's value.

    Continuous actions get two networks, which lean toward the lower value: an actor finds the errors of a single one.
    """

    mean: Tensor  # [signals]; a value is mean + deviation * what a network returns
    deviation: Tensor

    def __init__(self, encoding: int, actions: ActionSpec, signals: int, width: int, memory_size: int) -> None:
        super().__init__()
        self.signals = signals
        self.lstm = Memory(encoding, memory_size) if memory_size else None
        inputs = encoding + memory_size // 2 + actions.continuous_size
        shape = inputs, max(width, _LEAST_WIDTH), signals * (1 + sum(actions.discrete_branches))
        self.online = nn.ModuleList(QNetwork(*shape) for _ in range(2 if actions.continuous_size else 1))
        self.target = copy.deepcopy(self.online)
        self.register_buffer("mean", torch.zeros(signals))
        self.register_buffer("deviation", torch.zeros(signals))  # zero until the first `rescale`

    @torch.no_grad()
    def rescale(self, mean: Tensor, variance: Tensor, least_deviation: Tensor) -> None:
        """Moves the scale toward these moments of the targets, and the heads so that no value changes.

        This is PopArt (arXiv 1602.07714). It makes learning the same for rewards of any size.
        """
        is_first = self.deviation == 0
        rate, offset = torch.where(is_first, 1.0, _SCALE_RATE), mean - self.mean
        new_mean = self.mean + rate * offset
        new_variance = (1 - rate) * (self.deviation.square() + rate * offset.square()) + rate * variance
        deviation = new_variance.sqrt().maximum(least_deviation).clamp(min=_TINY)
        factor = torch.where(is_first, 1.0, self.deviation / deviation)
        shift = torch.where(is_first, 0.0, (self.mean - new_mean) / deviation)
        for network in (*self.online, *self.target):
            assert isinstance(network, QNetwork)
            network.head.weight.view(self.signals, -1).mul_(factor[:, None])
            network.head.bias.view(self.signals, -1).mul_(factor[:, None])[:, 0] += shift
        self.mean.copy_(new_mean)
        self.deviation.copy_(deviation)

    @torch.no_grad()
    def forget_values(self) -> None:
        """Makes the networks ready for other rewards. Their hidden layers keep what they know of the game."""
        for network in (*self.online, *self.target):
            assert isinstance(network, QNetwork)
            network.head.weight.zero_()
            network.head.bias.zero_()
        self.mean.zero_()
        self.deviation.zero_()
