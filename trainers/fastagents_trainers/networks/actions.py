"""Defines the policy's heads: continuous actions, discrete ones, or both."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fastagents_comms.errors import UserError
from fastagents_comms.specs import ActionSpec
from fastagents_trainers.networks.continuous import ContinuousHead
from fastagents_trainers.networks.discrete import EPSILON, DiscreteHead
from fastagents_trainers.networks.graph import INT64, Graph


class Evaluation(NamedTuple):
    log_probs: Tensor  # [n, components]: the continuous dimensions, then the branches
    entropy: Tensor  # [n]: the mean over continuous dimensions plus the sum over branches


def flat_size(spec: ActionSpec) -> int:
    """Returns the width of `flat_actions`."""
    return int(spec.continuous_size + sum(spec.discrete_branches))


def flat_actions(spec: ActionSpec, continuous: Tensor, discrete: Tensor) -> Tensor:
    """Returns actions as a network's input: the continuous values, then each branch one-hot."""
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

    def act(self, encoding: Tensor, given: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """Computes the outputs that `write_acting` declares, from the inputs that it declares."""
        out: dict[str, Tensor] = {}
        parts = []
        if (gaussian := self.continuous) is not None:
            out["continuous"], out["continuous_for_unity"], *part = gaussian.act(encoding, given["normal_noise"])
            parts.append(part)
        if (branches := self.discrete) is not None:
            out["discrete"], *part = branches.act(encoding, given["action_masks"], given["gumbel_noise"])
            parts.append(part)
        log_probs, entropies = zip(*parts, strict=True)
        return out | {"log_probs": torch.cat(log_probs, 1), "entropy": torch.stack(entropies).sum(0)}

    def write_acting(self, graph: Graph, encoding: str) -> None:
        """Declares the acting graph's inputs for noise and masks, and its outputs for actions."""
        log_probs, entropies, components = [], [], 0
        if (gaussian := self.continuous) is not None:
            noise = graph.input("normal_noise", [gaussian.size])
            action, for_unity, log_prob, entropy = gaussian.write_acting(graph, encoding, noise)
            graph.output("continuous", action, [gaussian.size])
            graph.output("continuous_for_unity", for_unity, [gaussian.size])
            log_probs.append(log_prob)
            entropies.append(entropy)
            components += gaussian.size
        if (branches := self.discrete) is not None:
            masks, noise = (graph.input(name, [sum(branches.sizes)]) for name in ("action_masks", "gumbel_noise"))
            action, log_prob, entropy = branches.write_acting(graph, encoding, masks, noise)
            graph.output("discrete", action, [len(branches.sizes)], INT64)
            log_probs.append(log_prob)
            entropies.append(entropy)
            components += len(branches.sizes)
        graph.output("log_probs", graph.concat(log_probs), [components])
        graph.output("entropy", entropies[0] if len(entropies) == 1 else graph.op("Add", *entropies), [])

    def write_version_3(self, graph: Graph, encoding: str, masks: str) -> None:
        """Declares the action outputs of a Unity model of version 3."""
        if (gaussian := self.continuous) is not None:
            mean, sample = gaussian.write_unity(graph, encoding)
            graph.output("continuous_actions", gaussian.write_unity_scale(graph, sample), [gaussian.size])
            graph.constant_output("continuous_action_output_shape", [gaussian.size])
            graph.output("deterministic_continuous_actions", gaussian.write_unity_scale(graph, mean), [gaussian.size])
        if (branches := self.discrete) is not None:
            probs = branches.write_unity(graph, encoding, masks)
            sampled = [graph.op("Multinomial", graph.op("Log", branch), dtype=INT64, sample_size=1) for branch in probs]
            likeliest = [graph.op("ArgMax", branch, axis=1, keepdims=1) for branch in probs]
            graph.output("discrete_actions", graph.op("Concat", *sampled, axis=1), [len(probs)], INT64)
            graph.constant_output("discrete_action_output_shape", [branches.sizes])
            graph.output("deterministic_discrete_actions", graph.op("Concat", *likeliest, axis=1), [len(probs)], INT64)

    def write_version_2(self, graph: Graph, encoding: str) -> dict[str, tuple[str, int]]:
        """Returns the value and width of each kind of action, for a Unity model of version 2."""
        actions: dict[str, tuple[str, int]] = {}
        if (gaussian := self.continuous) is not None:
            _, sample = gaussian.write_unity(graph, encoding)
            actions["continuous"] = gaussian.write_unity_scale(graph, sample), gaussian.size
        if (branches := self.discrete) is not None:  # the package samples from log-probabilities itself
            probs = branches.write_unity(graph, encoding, graph.input("action_masks", [sum(branches.sizes)]))
            log_probs = [graph.op("Log", graph.op("Add", branch, EPSILON)) for branch in probs]
            actions["discrete"] = graph.concat(log_probs), sum(branches.sizes)
        return actions
