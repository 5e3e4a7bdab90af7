"""The policy's heads: continuous actions, discrete ones, or both."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from fastagents_comms.errors import UserError
from fastagents_comms.specs import ActionSpec
from fastagents_trainers.networks.continuous import ContinuousHead
from fastagents_trainers.networks.discrete import DiscreteHead


class Evaluation(NamedTuple):
    log_probs: Tensor  # [n, components]: the continuous dimensions, then the branches
    entropy: Tensor  # [n]: the mean over continuous dimensions plus the sum over branches


def flat_size(spec: ActionSpec) -> int:
    """The width of `flat_actions`."""
    return int(spec.continuous_size + sum(spec.discrete_branches))


def flat_actions(spec: ActionSpec, continuous: Tensor, discrete: Tensor) -> Tensor:
    """Actions as a network's input: the continuous values, then each branch one-hot."""
    one_hots = [
        continuous.new_zeros(len(discrete), size).scatter_(1, discrete[:, index, None].long(), 1.0)
        for index, size in enumerate(spec.discrete_branches)
    ]
    return torch.cat((continuous, *one_hots), 1) if one_hots else continuous


class ActionModel(nn.Module):
    def __init__(self, inputs: int, spec: ActionSpec, squashed: bool) -> None:
        super().__init__()
        size, branches = int(spec.continuous_size), spec.discrete_branches
        if flat_size(spec) < 1 or any(choices < 1 for choices in branches):
            raise UserError(
                f"The agents have {size} continuous actions and discrete branches of the sizes {list(branches)}. "
                "In their Behavior Parameters, give them at least one action, and every branch a size of 1 or more."
            )
        self._continuous_distribution = ContinuousHead(inputs, size, squashed) if size else None
        self._discrete_distribution = DiscreteHead(inputs, branches) if branches else None

    @property
    def continuous(self) -> ContinuousHead | None:
        return self._continuous_distribution

    @property
    def discrete(self) -> DiscreteHead | None:
        return self._discrete_distribution

    def evaluate(self, encoding: Tensor, masks: Tensor | None, continuous: Tensor, discrete: Tensor) -> Evaluation:
        parts = []
        if (gaussian := self.continuous) is not None:
            parts.append(gaussian.evaluate(encoding, continuous))
        if (branches := self.discrete) is not None:
            parts.append(branches.evaluate(encoding, masks, discrete))
        if len(parts) == 1:
            return Evaluation(*parts[0])
        log_probs, entropies = zip(*parts, strict=True)
        return Evaluation(torch.cat(log_probs, 1), entropies[0] + entropies[1])
