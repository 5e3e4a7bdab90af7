"""Defines the Q network, which has the shape of a policy whose logits are action values, and exports like one."""

from collections.abc import Sequence

import torch
from torch import Tensor

from fastagents_comms.errors import UserError
from fastagents_comms.specs import BehaviorSpec
from fastagents_trainers.networks import Actor, ValueHeads
from fastagents_trainers.networks.discrete import ACTING_BLOCKED, EPSILON, DiscreteHead
from fastagents_trainers.networks.graph import FLOAT, Graph
from fastagents_trainers.settings import NetworkSettings

_SHARPNESS = 1e7  # turns probabilities that differ in their sixth digit into 1 and 0
_MOST_EXPLORATION = 1 - 1e-5  # the best choice stays the likeliest, because zero noise must pick it


class GreedyHead(DiscreteHead):
    """Takes the best allowed choice. In training, each branch takes a random allowed one with chance `exploration`."""

    exploration: Tensor

    def __init__(self, inputs: int, sizes: Sequence[int]) -> None:
        super().__init__(inputs, sizes)
        self.register_buffer("exploration", torch.zeros(()))

    def _acting_log_probs(self, encoding: Tensor, masks: Tensor) -> Tensor:
        values, share = self._acting_logits(encoding, masks), self.exploration.clamp(max=_MOST_EXPLORATION)
        is_best = torch.zeros_like(values).scatter_(2, values.argmax(2, keepdim=True), 1.0)
        uniform = torch.where(values > ACTING_BLOCKED / 2, 0.0, values).softmax(2)
        return (uniform * share + is_best * (1 - share)).log()

    def write_unity(self, graph: Graph, encoding: str, masks: str) -> list[str]:
        """Puts all probability on the best choice, so that a package that samples gets it too."""
        probs = super().write_unity(graph, encoding, masks)
        return [graph.op("Softmax", graph.op("Mul", branch, _SHARPNESS), axis=1) for branch in probs]

    def write_acting(self, graph: Graph, encoding: str, masks: str, noise: str) -> tuple[str, str, str]:
        op, chance = graph.op, float(self.exploration)
        choices, chosen, terms = [], [], []
        for layer, start, size in zip(self.layers, self.starts, self.sizes, strict=True):
            action_mask, gumbel = (
                graph.slice(x, 1, start, start + size) if len(self.sizes) > 1 else x for x in (masks, noise)
            )
            ceiling = op("Mul", op("Sub", action_mask, 0.5), -2 * ACTING_BLOCKED)
            best = op("ArgMax", op("Min", graph.linear(encoding, layer), ceiling), axis=1, keepdims=1)
            is_best = op("Cast", op("Equal", best, torch.arange(size)), to=FLOAT)
            share = min(chance, _MOST_EXPLORATION)
            probs = op("Add", op("Mul", op("Softmax", ceiling, axis=1), share), op("Mul", is_best, 1 - share))
            choices.append(op("ArgMax", op("Add", op("Log", probs), gumbel), axis=1, keepdims=1))
            log_probs = op("Log", op("Add", probs, EPSILON))
            chosen.append(op("GatherElements", log_probs, choices[-1], axis=1))
            terms.append(op("Mul", probs, log_probs))
        entropy = op("MatMul", graph.concat(terms), -torch.ones(sum(self.sizes)))
        return graph.concat(choices), graph.concat(chosen), entropy


class QActor(Actor):
    """Values each choice by all reward signals together. `shares` holds the part of each signal but the first."""

    def __init__(self, spec: BehaviorSpec, settings: NetworkSettings, signal_names: Sequence[str]) -> None:
        if size := spec.action_spec.continuous_size:
            raise UserError(
                f"trainer_type dqn can only choose among discrete actions, and these agents have {size} continuous "
                "ones. Use sac or ppo, or set Continuous Actions to 0 in their Behavior Parameters."
            )
        super().__init__(spec, settings)
        branches, width = spec.action_spec.discrete_branches, self.network_body.size
        self.action_model._discrete_distribution = GreedyHead(width, branches)
        self.shares = ValueHeads(width, signal_names[1:], sum(branches))

    @property
    def head(self) -> GreedyHead:
        head = self.action_model.discrete
        assert isinstance(head, GreedyHead)
        return head

    def values_of(self, encoding: Tensor, choices: Tensor) -> Tensor:
        """Returns the values [n, signals, branches] of one choice per branch."""
        head, index = self.head, choices[:, None, :, None]
        total = head.forward(encoding, None)[:, None].gather(3, index).squeeze(3)
        if not (others := len(self.shares.layers)):
            return total
        slots = head.by_branch(self.shares.forward(encoding).view(-1, sum(head.sizes))).unflatten(0, (-1, others))
        shares = slots.gather(3, index.expand(-1, others, -1, -1)).squeeze(3)
        return torch.cat((total - shares.sum(1, keepdim=True), shares), 1)
