"""Draws discrete actions from one masked categorical distribution per branch.

All branches are computed at once, as [n, branches, widest]; the slots that a narrower branch lacks have probability 0.
"""

from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fastagents_trainers.networks.graph import Graph
from fastagents_trainers.networks.layers import dense, joined

EPSILON = 1e-7
GAIN = 0.1
BLOCKED = -1e8
ABSENT = -2e8  # below BLOCKED, so that a fully masked branch is uniform over the choices that it has
ACTING_BLOCKED = -1e30  # so low that huge observations cannot push an allowed choice below it


class DiscreteHead(nn.Module):
    columns: Tensor  # int64 [branches * widest]: each slot's column among the concatenated branches
    slots: Tensor  # int64 [sum of branches]: each column's slot
    exists: Tensor  # bool [branches, widest]
    floor: Tensor  # [branches, widest]: the logit of a slot that cannot be chosen

    def __init__(self, inputs: int, sizes: Sequence[int]) -> None:
        super().__init__()
        self.sizes = tuple(map(int, sizes))
        self.starts = (0, *accumulate(self.sizes[:-1]))
        self.layers = [dense(inputs, size, GAIN) for size in self.sizes]
        self.branches = nn.ModuleList(self.layers)
        self.uneven = len(set(self.sizes)) > 1
        choices = torch.arange(max(self.sizes))
        exists = choices < torch.tensor(self.sizes)[:, None]
        columns = (torch.tensor(self.starts)[:, None] + choices) * exists
        self.register_buffer("columns", columns.flatten(), persistent=False)
        self.register_buffer("slots", exists.flatten().nonzero()[:, 0], persistent=False)
        self.register_buffer("exists", exists, persistent=False)
        self.register_buffer("floor", torch.where(exists, BLOCKED, ABSENT), persistent=False)

    def by_branch(self, columns: Tensor) -> Tensor:
        """Reshapes [n, sum of branches] to [n, branches, widest]. Slots that do not exist copy column 0."""
        return (columns.index_select(1, self.columns) if self.uneven else columns).reshape(-1, *self.exists.shape)

    def side_by_side(self, by_branch: Tensor) -> Tensor:
        """Undoes `by_branch`."""
        flat = by_branch.flatten(1)
        return flat.index_select(1, self.slots) if self.uneven else flat

    def forward(self, encoding: Tensor, masks: Tensor | None) -> Tensor:
        """Returns the masked logits, [n, branches, widest]. No masks means that everything is allowed."""
        return self.masked(F.linear(encoding, *self._joined_layers()), masks)

    def masked(self, columns: Tensor, masks: Tensor | None) -> Tensor:
        """Does the same for the outputs of the layers, side by side."""
        logits = self.by_branch(columns)
        if masks is None:
            return torch.where(self.exists, logits, self.floor)
        action_mask = self.by_branch(masks.bool())
        return torch.where(action_mask & self.exists if self.uneven else action_mask, logits, self.floor)

    def evaluate(self, encoding: Tensor, masks: Tensor | None, actions: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the log-probabilities [n, branches] of the actions, and the entropy [n], summed over branches."""
        probs = self.forward(encoding, masks).softmax(2)
        log_probs = (probs + EPSILON).log()
        return log_probs.gather(2, actions.long()[:, :, None]).squeeze(2), -(probs * log_probs).sum((1, 2))

    def act(self, encoding: Tensor, masks: Tensor, noise: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Computes in torch what `write_acting` writes."""
        exact_log_probs = self._acting_log_probs(encoding, masks)
        choices, probs = (exact_log_probs + self.by_branch(noise)).argmax(2), exact_log_probs.exp()
        log_probs = (probs + EPSILON).log()
        return choices, log_probs.gather(2, choices[:, :, None]).squeeze(2), -(probs * log_probs).sum((1, 2))

    def _acting_log_probs(self, encoding: Tensor, masks: Tensor) -> Tensor:
        return self._acting_logits(encoding, masks).log_softmax(2)

    def _acting_logits(self, encoding: Tensor, masks: Tensor) -> Tensor:
        action_mask = self.by_branch(masks.bool()) & self.exists
        return torch.where(action_mask, self.forward(encoding, None), self.floor * (ACTING_BLOCKED / BLOCKED))

    def write_unity(self, graph: Graph, encoding: str, masks: str) -> list[str]:
        """Writes each branch's probabilities."""
        probs = []
        for layer, start, size in zip(self.layers, self.starts, self.sizes, strict=True):
            action_mask = graph.slice(masks, 1, start, start + size)
            blocked = graph.op("Add", graph.op("Mul", action_mask, -1.0), 1.0)  # Barracuda mishandles 1 - mask
            kept = graph.op("Mul", graph.linear(encoding, layer), action_mask)
            probs.append(graph.op("Softmax", graph.op("Sub", kept, graph.op("Mul", blocked, -BLOCKED)), axis=1))
        return probs

    def write_acting(self, graph: Graph, encoding: str, masks: str, noise: str) -> tuple[str, str, str]:
        """Writes the choices made with Gumbel noise, their log-probabilities, and the entropy."""
        op, (branches, widest) = graph.op, self.exists.shape
        weight, bias = self._joined_layers()
        if self.uneven:
            weight = weight[self.columns] * self.exists.view(-1, 1)
            bias = torch.where(self.exists.flatten(), bias[self.columns], 2 * ACTING_BLOCKED)
            masks, noise = (op("Gather", x, self.columns, axis=1) for x in (masks, noise))
        logits = op("Gemm", encoding, weight, bias, transB=1)
        # The mask becomes a ceiling: +1e30 where allowed and -1e30 where blocked.
        logits = op("Min", logits, op("Mul", op("Sub", masks, 0.5), -2 * ACTING_BLOCKED))
        if branches > 1:
            logits, noise = (graph.reshape(x, -1, widest) for x in (logits, noise))
        # Noise is added after normalising, because float32 would lose it beside the -1e30 of a fully masked branch.
        exact_log_probs = op("LogSoftmax", logits, axis=1)
        choices = op("ArgMax", op("Add", exact_log_probs, noise), axis=1, keepdims=1)
        probs = op("Exp", exact_log_probs)
        log_probs = op("Log", op("Add", probs, EPSILON))
        chosen, terms = op("GatherElements", log_probs, choices, axis=1), op("Mul", probs, log_probs)
        if branches > 1:
            choices, chosen = (graph.reshape(x, -1, branches) for x in (choices, chosen))
            terms = graph.reshape(terms, -1, branches * widest)
        return choices, chosen, op("MatMul", terms, -torch.ones(branches * widest))

    def _joined_layers(self) -> tuple[Tensor, Tensor]:
        return joined([layer.weight for layer in self.layers], 0), joined([layer.bias for layer in self.layers], 0)
