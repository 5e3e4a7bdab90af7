"""Takes DQN's gradient step for plain vector networks on the CPU, with the derivative of `loss` written out."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim import Adam

from fastagents_trainers.algorithms.dqn.networks import QActor
from fastagents_trainers.algorithms.off_policy.minibatches import Minibatches
from fastagents_trainers.algorithms.off_policy.target import TargetStack
from fastagents_trainers.fused import FlatAdam, Stack, plain_layers


class FusedStep:
    """Takes DQN's gradient steps without autograd, for a behavior with one reward signal."""

    def __init__(self, online: QActor, target: QActor, optimizer: Adam, rows: int) -> None:
        self._online, self._rows = online, rows
        self.adam = FlatAdam(optimizer, [online.head.layers])
        layers = [*map(self.adam.layer, plain_layers(online.network_body) or ()), self.adam.layer(*online.head.layers)]
        self._stack = Stack(layers, rows)
        target_body = [[layer] for layer in plain_layers(target.network_body) or ()]
        self._target = TargetStack([*target_body, target.head.layers], layers, rows)
        self._starts = torch.tensor(online.head.starts)
        self._gradient = torch.empty(rows, sum(online.head.sizes))

    def steps(self, minibatches: Minibatches, learning_rate: float, taus: Sequence[float]) -> Tensor:
        """Returns the sums of the loss and of the mean value. Each step ends with a soft update by one of `taus`."""
        batch, head, stack = minibatches.batch, self._online.head, self._stack
        encode = self._online.network_body.observation_encoder.forward
        columns = (
            encode(batch.obs)[0],
            encode(batch.next_obs)[0],
            batch.discrete + self._starts,
            head.by_branch(batch.next_action_mask) & head.exists,
            minibatches.reward,
            minibatches.discount / len(head.sizes),
        )
        errors, values = torch.empty(2, len(taus), self._rows, len(head.sizes))
        each_step = zip(taus, errors, values, *(column.split(self._rows) for column in columns), strict=True)
        with torch.inference_mode():
            for tau, error, value, x, next_x, taken, usable, reward, discount in each_step:
                best = torch.where(usable, head.by_branch(stack.forward(next_x)), head.floor).max(2).indices
                next_value = self._target.forward(next_x).gather(1, best.add_(self._starts)).sum(1, keepdim=True)
                torch.gather(stack.forward(x), 1, taken, out=value)
                torch.sub(value, torch.addcmul(reward, discount, next_value), out=error)
                stack.backward(self._gradient.zero_().scatter_(1, taken, error / error.numel()))
                self.adam.step(learning_rate)
                self._target.soft_update(tau)
        return torch.stack((errors.square().mean((1, 2)).sum() / 2, values.mean((1, 2)).sum()))
