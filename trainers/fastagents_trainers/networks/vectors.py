"""Encodes vector observations, with their running normaliser."""

import torch
from torch import Tensor, nn

from fastagents_trainers.networks.graph import Graph

LIMIT = 5.0
_PRIOR_SHARE, _LEAST_PRIOR = 1e-6, 1e-12  # keep rounding errors in a constant value from being magnified


class Normalizer(nn.Module):
    """Standardises each column by all the rows seen so far. Its buffers change in place."""

    normalization_steps: Tensor
    running_mean: Tensor
    running_variance: Tensor  # a sum of squares, not yet divided by the steps
    missed_steps: Tensor  # for each column, the steps from before the game had it. ML-Agents' checkpoints lack this

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("normalization_steps", torch.tensor(1))
        self.register_buffer("running_mean", torch.zeros(size))
        self.register_buffer("running_variance", torch.ones(size))
        self.register_buffer("missed_steps", torch.zeros(size, dtype=torch.int64), persistent=False)

    def deviation(self) -> Tensor:
        return (self.running_variance / self.normalization_steps).sqrt_()

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.running_mean).div_(self.deviation()).clamp_(-LIMIT, LIMIT)

    @torch.no_grad()
    def update(self, x: Tensor, real: Tensor | None = None) -> None:
        """Takes in the rows of `x`, except those where `real` is 0."""
        offsets = x - self.running_mean
        # A column that joined late goes by its own count. Its sum of squares is kept as if it had seen every step.
        self.running_variance *= (self.normalization_steps - self.missed_steps) / self.normalization_steps
        if real is None:
            self.normalization_steps += len(x)
        else:
            self.normalization_steps += real.count_nonzero()
            offsets *= real[:, None]
        seen = self.normalization_steps - self.missed_steps
        self.running_mean += offsets.sum(0) / seen
        self.running_variance += offsets.mul_(x - self.running_mean).sum(0)
        self.running_variance *= self.normalization_steps / seen

    @torch.no_grad()
    def start_from(self, x: Tensor) -> None:
        """Replaces the first guess, a mean of 0 and a variance of 1, by one in the scale of these rows."""
        self.running_mean.copy_(x[0])
        self.running_variance.fill_(_PRIOR_SHARE * x.square().mean() + _LEAST_PRIOR)

    def write(self, graph: Graph, x: str) -> str:
        return graph.clip(graph.op("Div", graph.op("Sub", x, self.running_mean), self.deviation()), -LIMIT, LIMIT)


class VectorEncoder(nn.Module):
    """A vector is its own encoding, normalised if the settings say so."""

    def __init__(self, size: int, normalize: bool) -> None:
        super().__init__()
        self.size = size
        self.normalizer = Normalizer(size) if normalize else None

    def forward(self, x: Tensor) -> Tensor:
        return x if self.normalizer is None else self.normalizer.forward(x)

    def write(self, graph: Graph, x: str) -> str:
        return x if self.normalizer is None else self.normalizer.write(graph, x)
