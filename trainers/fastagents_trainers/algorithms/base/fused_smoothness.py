"""Adds the gradient of `smoothness.action_changes` to a step that is taken without autograd."""

import torch
from torch import Tensor, nn

from fastagents_trainers.algorithms.base.smoothness import KNEE
from fastagents_trainers.fused import FlatAdam, RecurrentStack, stack_of
from fastagents_trainers.networks import Actor
from fastagents_trainers.networks.continuous import CLIP


class FusedSmoothness:
    """Runs the actor's layers once more, over sequences that are one step longer. Rows are in time order."""

    def __init__(self, actor: Actor, adam: FlatAdam, heads: list[nn.Linear], sequences: int, length: int) -> None:
        """`heads` lie side by side in `adam`, with the mean first and the branches in their order."""
        self._adam, self._sequences = adam, sequences
        self._stack = stack_of(actor.network_body, adam, heads, sequences, length + 1)
        self._gradient = torch.zeros(sequences * (length + 1), sum(len(head.bias) for head in heads))
        self._gaussian, self._branches = actor.action_model.continuous, actor.action_model.discrete
        self._size = self._gaussian.size if self._gaussian else 0
        if self._branches:
            start = sum(len(head.bias) for head in heads[: heads.index(self._branches.layers[0])])
            self._logits = slice(start, start + sum(self._branches.sizes))

    def add_gradient(
        self, x: Tensor, next_x: Tensor, allowed: Tensor, prices: Tensor, memory: Tensor | None = None
    ) -> None:
        """Takes encoded observations, and `prices` [rows, components]: what each row's change counts in the loss."""
        lag, size, gradient = self._sequences, self._size, self._gradient.zero_()
        if isinstance(self._stack, RecurrentStack) and memory is not None:
            self._stack.start(memory)
        output = self._stack.forward(torch.cat((x[:lag], next_x)))
        if self._gaussian:
            mean, squashed = output[:, :size], self._gaussian.squashed
            action = mean.tanh() if squashed else mean.clamp(-CLIP, CLIP) / CLIP
            pull, by_action = _slope(action[:-lag], action[lag:]).mul_(prices[:, :size]), gradient[:, :size]
            by_action[lag:] = pull
            by_action[:-lag].sub_(pull)
            by_action.mul_(1 - action * action if squashed else (mean.abs() <= CLIP) / CLIP)
        if head := self._branches:
            usable, logits = head.by_branch(allowed) & head.exists, head.by_branch(output[:, self._logits])
            before, after = (torch.where(usable, some, head.floor).softmax(2) for some in (logits[:-lag], logits[lag:]))
            pull = _slope(before, after).mul_(prices[:, size:, None] / 2)
            for rows, probs, sign in ((gradient[:-lag], before, -1), (gradient[lag:], after, 1)):
                by_logits = (pull - (pull * probs).sum(2, keepdim=True)).mul_(probs).mul_(usable)
                rows[:, self._logits].add_(head.side_by_side(by_logits), alpha=sign)
        own = self._adam.gradient.clone()  # a backward pass overwrites it
        self._adam.gradient.zero_()
        self._stack.backward(gradient)
        self._adam.gradient.add_(own)


def _slope(before: Tensor, after: Tensor) -> Tensor:
    return (after - before).div_(KNEE).clamp_(-1, 1)
