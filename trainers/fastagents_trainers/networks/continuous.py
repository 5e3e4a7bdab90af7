"""Draws continuous actions from a diagonal Gaussian, either clipped on their way to Unity or squashed by tanh."""

from math import e, log, pi
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fastagents_trainers.networks.graph import Graph
from fastagents_trainers.networks.layers import dense

EPSILON = 1e-7
GAIN = 0.2
CLIP = 3.0  # an unsquashed action reaches Unity as clip(a, -3, 3) / 3
LOG_STD_RANGE = (-20.0, 2.0)
LOG_ROOT_2PI = 0.5 * log(2 * pi)


class Gaussian(NamedTuple):
    """Describes the distribution before any tanh."""

    mean: Tensor  # [n, size]
    std: Tensor  # [n, size], or [1, size] when all rows share it

    def log_prob(self, value: Tensor) -> Tensor:
        """Returns the log-probability of each dimension, [n, size]."""
        peak = -LOG_ROOT_2PI - (self.std + EPSILON).log()
        return torch.addcdiv(peak, (value - self.mean).square(), self.std.square() + EPSILON / 2, value=-0.5)

    def entropy(self) -> Tensor:
        """Returns the entropy [n] as the mean over dimensions, not their sum, as in ML-Agents."""
        return (0.5 * (2 * pi * e * self.std.square() + EPSILON).log().mean(1)).expand(len(self.mean))


def log_tanh_slope(unsquashed: Tensor) -> Tensor:
    """Returns log(1 - tanh(u)^2), in a form that stays finite for large u."""
    return 2 * (log(2) - unsquashed - F.softplus(-2 * unsquashed))


class ContinuousHead(nn.Module):
    """With `squashed`, the deviation depends on the state and an action is the tanh of a sample."""

    def __init__(self, inputs: int, size: int, squashed: bool) -> None:
        super().__init__()
        self.size, self.squashed = size, squashed
        self.mu = dense(inputs, size, GAIN)
        self.log_sigma = dense(inputs, size, GAIN) if squashed else nn.Parameter(torch.zeros(1, size))

    def forward(self, encoding: Tensor) -> Gaussian:
        log_std = self.log_sigma
        if isinstance(log_std, nn.Linear):
            return Gaussian(self.mu.forward(encoding), log_std.forward(encoding).clamp(*LOG_STD_RANGE).exp())
        return Gaussian(self.mu.forward(encoding), log_std.exp())

    def action(self, unsquashed: Tensor) -> Tensor:
        """Returns a value of the Gaussian as the buffer keeps it."""
        return unsquashed.tanh() if self.squashed else unsquashed

    def evaluate(self, encoding: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the log-probabilities [n, size] of actions from the buffer, and the Gaussian's entropy [n]."""
        gaussian = self.forward(encoding)
        if not self.squashed:
            return gaussian.log_prob(actions), gaussian.entropy()
        unsquashed = actions.clamp(EPSILON - 1, 1 - EPSILON).atanh()
        return gaussian.log_prob(unsquashed) - log_tanh_slope(unsquashed), gaussian.entropy()

    def act(self, encoding: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Computes in torch what `write_acting` writes."""
        gaussian = self.forward(encoding)
        sample = torch.addcmul(gaussian.mean, gaussian.std, noise)
        action, log_probs = self.action(sample), gaussian.log_prob(sample)
        if self.squashed:
            return action, action, log_probs - log_tanh_slope(sample), gaussian.entropy()
        return action, action.clamp(-CLIP, CLIP) / CLIP, log_probs, gaussian.entropy()

    def write_unity(self, graph: Graph, encoding: str) -> tuple[str, str]:
        """Writes the mean and a sample, both still to pass `write_unity_scale`."""
        mean = graph.linear(encoding, self.mu)
        if isinstance(self.log_sigma, nn.Linear):
            log_std = graph.clip(graph.linear(encoding, self.log_sigma), *LOG_STD_RANGE)
        else:
            log_std = graph.op("Add", graph.op("Mul", mean, 0.0), self.log_sigma)  # importers mishandle Expand
        noise = graph.op("RandomNormalLike", mean, dtype=1)
        return mean, graph.op("Add", mean, graph.op("Mul", noise, graph.op("Exp", log_std)))

    def write_unity_scale(self, graph: Graph, unsquashed: str) -> str:
        """Writes a value of the Gaussian as the game receives it, in -1..1."""
        if self.squashed:
            return graph.op("Tanh", unsquashed)
        return graph.op("Div", graph.clip(unsquashed, -CLIP, CLIP), CLIP)

    def write_acting(self, graph: Graph, encoding: str, noise: str) -> tuple[str, str, str, str]:
        """Writes the action for the buffer and for Unity, its log-probabilities, and the entropy."""
        mean = graph.linear(encoding, self.mu)
        if isinstance(self.log_sigma, nn.Linear):
            std = graph.op("Exp", graph.clip(graph.linear(encoding, self.log_sigma), *LOG_STD_RANGE))
            return self._write_squashed(graph, mean, std, noise)
        # With one deviation for all rows, everything but the noise folds into constants.
        shared = Gaussian(torch.zeros_like(self.log_sigma), self.log_sigma.exp())
        peak = shared.log_prob(shared.mean)[0]
        fall = -shared.std.square() / (2 * shared.std.square() + EPSILON)
        action = graph.op("Add", mean, graph.op("Mul", noise, shared.std))
        log_probs = graph.op("Gemm", graph.op("Mul", noise, noise), fall[0].diag(), peak)
        entropy = graph.op("Expand", shared.entropy(), graph.op("Shape", noise, end=1))
        return action, self.write_unity_scale(graph, action), log_probs, entropy

    def _write_squashed(self, graph: Graph, mean: str, std: str, noise: str) -> tuple[str, str, str, str]:
        op = graph.op
        offset, variance = op("Mul", noise, std), op("Mul", std, std)
        unsquashed = op("Add", mean, offset)
        fall = op("Div", op("Mul", offset, offset), op("Add", op("Add", variance, variance), EPSILON))
        log_density = op("Sub", op("Sub", -LOG_ROOT_2PI - log(4), op("Log", op("Add", std, EPSILON))), fall)
        log_2cosh = op("Add", unsquashed, op("Softplus", op("Mul", unsquashed, -2.0)))
        log_probs = op("Add", log_density, op("Add", log_2cosh, log_2cosh))
        entropies = op("Log", op("Add", op("Mul", variance, 2 * pi * e), EPSILON))
        entropy = op("MatMul", entropies, torch.full((self.size,), 0.5 / self.size))
        action = op("Tanh", unsquashed)
        return action, action, log_probs, entropy
