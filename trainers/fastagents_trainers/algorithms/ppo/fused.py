"""Takes PPO's gradient step for plain vector networks on the CPU, with the derivatives of its losses written out."""

from collections.abc import Iterator
from itertools import islice
from math import e, pi
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim import Adam

from fastagents_trainers import fused
from fastagents_trainers.algorithms.base.fused_smoothness import FusedSmoothness
from fastagents_trainers.algorithms.base.smoothness import PRICE_IN_ADVANTAGES, shares
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.algorithms.on_policy.maths import POLICY_LOSS, VALUE_LOSS
from fastagents_trainers.algorithms.on_policy.update_step import Part, Rates, Tagged, Targets
from fastagents_trainers.fused import FlatAdam, RecurrentStack, stack_of
from fastagents_trainers.networks import Actor, Critic, SharedActorCritic
from fastagents_trainers.networks.continuous import EPSILON, LOG_ROOT_2PI

_STEPS_APART = 12  # that actor and critic take on their own threads, before a stop can be noticed


class _Rows(NamedTuple):
    """Holds the columns of an epoch, or of one minibatch."""

    continuous: Tensor
    discrete: Tensor
    action_mask: Tensor
    anchor: Tensor
    returns: Tensor
    advantage: Tensor
    weight: Tensor  # turns a mean over all rows into one over real rows


class _Network:
    """Holds the flat arrays of the actor, of the critic, or of the one network that is both."""

    def __init__(self, module: Actor | Critic, heads: list[nn.Linear], optimizer: Adam, sequences: int, length: int):
        self.body = body = module.network_body
        self.adam = adam = FlatAdam(optimizer, [heads], module)
        self.gradient = torch.zeros(sequences * length, sum(len(layer.bias) for layer in heads))  # of the output
        self.stack = stack_of(body, adam, heads, sequences, length)


class FusedStep:
    def __init__(
        self,
        actor: Actor,
        critic: Critic | SharedActorCritic,
        optimizer: Adam,
        sequences: int,
        length: int,
        smoothness: float,
    ) -> None:
        """A minibatch has so many `sequences` of this `length`, which is 1 without memory."""
        rows = sequences * length
        self._gaussian, self._branches = actor.action_model.continuous, actor.action_model.discrete
        action_heads = ([self._gaussian.mu] if self._gaussian else []) + (
            self._branches.layers if self._branches else []
        )
        value_heads = critic.value_heads.layers
        if isinstance(critic, SharedActorCritic):
            self.actor = self.critic = _Network(actor, action_heads + value_heads, optimizer, sequences, length)
        else:
            self.actor = _Network(actor, action_heads, optimizer, sequences, length)
            self.critic = _Network(critic, value_heads, optimizer, sequences, length)
        self.is_separable = self.critic is not self.actor
        heads = action_heads + ([] if self.is_separable else value_heads)
        self._smoothing = FusedSmoothness(actor, self.actor.adam, heads, sequences, length) if smoothness else None
        self._critic_thread = fused.CriticThread()
        self._size = self._gaussian.size if self._gaussian else 0
        self._choices = sum(self._branches.sizes) if self._branches else 0
        self._signals = len(value_heads)
        self._mean_gradient = self.actor.gradient[:, : self._size]
        self._logit_gradient = self.actor.gradient[:, self._size : self._size + self._choices]
        self._value_gradient = self.critic.gradient[:, -self._signals :]
        self._rows = rows
        components = self._size + (len(self._branches.sizes) if self._branches else 0)
        self._share = 1 / (rows * components)
        self._prices = torch.full((components,), smoothness * PRICE_IN_ADVANTAGES / components)
        if self._gaussian:
            assert isinstance(self._gaussian.log_sigma, Tensor)
            self._log_std = self._gaussian.log_sigma.detach()[0]
            self._log_std_gradient = self.actor.adam.gradient_of(self._gaussian.log_sigma)[0]

    @staticmethod
    def suits(actor: Actor, device: torch.device) -> bool:
        return fused.can_fuse(actor.network_body, device, or_lstm=True)

    def steps(
        self, batch: RolloutBatch, targets: Targets, rates: Rates, minibatches: Tensor, only: Part | None = None
    ) -> Iterator[Tagged]:
        """Takes an epoch's steps. It is gathered once, so that each minibatch is a slice in time order."""
        order = batch.sequences[minibatches].mT.flatten()
        columns = (batch.continuous, batch.discrete, batch.action_mask, targets.anchor_log_probs, targets.returns)
        real = torch.ones(len(minibatches), self._rows) if batch.real is None else batch.real[minibatches].mT.flatten(1)
        weight = (real / real.mean(1, keepdim=True)).reshape(-1, 1)
        advantage = targets.advantage.index_select(0, order).mul_(weight)
        epoch = (*(column.index_select(0, order) for column in columns), advantage, weight)
        rows = list(map(_Rows, *(column.split(self._rows) for column in epoch)))
        obs = batch.observed(batch.record[order])
        following = self._following(batch, order, real) if self._smoothing and only != "critic" else []
        policy_losses, value_losses = (part.unbind() for part in torch.zeros(2, len(rows)))

        def gradient_step(network: _Network, memory: Tensor | None) -> Iterator[None]:
            inputs = network.body.observation_encoder.forward(obs)[0].split(self._rows)
            for index, (x, some) in enumerate(zip(inputs, rows, strict=True)):
                with torch.inference_mode():
                    first = None if memory is None else memory[minibatches[index]]
                    if isinstance(network.stack, RecurrentStack) and first is not None:
                        network.stack.start(first)
                    output = network.stack.forward(x)
                    if network is self.actor:
                        torch.mul(self._gain(rates, output, some), -self._share, out=policy_losses[index])
                    if network is self.critic:
                        error = output[:, -self._signals :] - some.returns  # `VALUE_WEIGHT` cancels the square's 2
                        torch.mul(error, some.weight, out=self._value_gradient).div_(error.numel())
                        torch.sum(error.mul_(self._value_gradient), (0, 1), out=value_losses[index])
                    network.stack.backward(network.gradient)
                    if self._smoothing and network is self.actor:
                        self._smoothing.add_gradient(x, *following[index], first)
                    network.adam.step(rates.learning_rate)
                yield

        losses = [{POLICY_LOSS: p, VALUE_LOSS: v} for p, v in zip(policy_losses, value_losses, strict=True)]
        acting, judging = gradient_step(self.actor, batch.memory), gradient_step(self.critic, targets.critic_memory)
        if only == "actor":
            yield from ({POLICY_LOSS: loss} for loss, _ in zip(policy_losses, acting, strict=True))
        elif only == "critic":
            yield from ({VALUE_LOSS: loss} for loss, _ in zip(value_losses, judging, strict=True))
        elif not self.is_separable:
            yield from (own for own, _ in zip(losses, acting, strict=True))
        elif torch.get_num_threads() == 1:
            yield from (own for own, _, _ in zip(losses, acting, judging, strict=True))
        else:
            for start in range(0, len(losses), _STEPS_APART):
                with self._critic_thread.sharing_cores():
                    self._critic_thread.run_both(islice(acting, _STEPS_APART), islice(judging, _STEPS_APART))
                yield from losses[start : start + _STEPS_APART]

    def _following(self, batch: RolloutBatch, order: Tensor, real: Tensor) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Returns for each minibatch the encoded next observations, the lasting choices and the prices of a change."""
        next_x = self.actor.body.observation_encoder.forward(batch.observed(batch.next_record[order]))[0]
        prices = shares(batch.done[order].view_as(real), real)[:, :, None] * self._prices
        return list(zip(next_x.split(self._rows), batch.allowed_twice[order].split(self._rows), prices, strict=True))

    def _gain(self, rates: Rates, output: Tensor, rows: _Rows) -> Tensor:
        """Returns the clipped objective, summed over the rows, and stores the gradient of the policy's outputs."""
        size = self._size
        if not self._choices:
            return self._continuous(rates, output[:, :size], rows.continuous, rows.anchor, rows.advantage)
        gain = self._discrete(rates, output[:, size : size + self._choices], rows)
        if size:
            anchor, advantage = rows.anchor[:, :size], rows.advantage[:, :size]
            gain += self._continuous(rates, output[:, :size], rows.continuous, anchor, advantage)
        return gain

    def _clip(self, log_probs: Tensor, anchor: Tensor, advantage: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
        """Returns the summed gain, and the loss's gradient by `log_probs`, which is zero where the clip acts."""
        ratio = (log_probs - anchor).exp_()
        clipped = ratio.clamp(1 - epsilon, 1 + epsilon).mul_(advantage)
        free = ratio.mul_(advantage)
        return torch.minimum(free, clipped).sum(), free.masked_fill_(free > clipped, 0).mul_(-self._share)

    def _continuous(self, rates: Rates, mean: Tensor, actions: Tensor, anchor: Tensor, advantage: Tensor) -> Tensor:
        std = self._log_std.exp()
        variance, padded_std = std * std, std + EPSILON
        padded_variance = variance + EPSILON / 2
        offset = actions - mean
        slope = offset / padded_variance
        log_probs = torch.addcmul(padded_std.log().neg_().sub_(LOG_ROOT_2PI), offset, slope, value=-0.5)
        gain, gradient = self._clip(log_probs, anchor, advantage, rates.epsilon)
        torch.mul(gradient, slope, out=self._mean_gradient)
        by_log_std = torch.addcmul(std.div_(padded_std).neg_(), slope.mul_(slope), variance)
        torch.sum(by_log_std.mul_(gradient), 0, out=self._log_std_gradient)
        self._log_std_gradient.addcdiv_(variance, variance + EPSILON / (2 * pi * e), value=-rates.beta / self._size)
        return gain

    def _discrete(self, rates: Rates, logits: Tensor, rows: _Rows) -> Tensor:
        head, anchor, advantage = self._branches, rows.anchor[:, self._size :], rows.advantage[:, self._size :]
        assert head is not None
        usable = head.by_branch(rows.action_mask) & head.exists
        probs = torch.where(usable, head.by_branch(logits), head.floor).softmax(2)
        padded = probs + EPSILON
        log_probs, chosen = padded.log(), rows.discrete[:, :, None]
        gain, gradient = self._clip(log_probs.gather(2, chosen)[:, :, 0], anchor, advantage, rates.epsilon)
        by_probs = log_probs.addcdiv_(probs, padded).mul_(rows.weight[:, None] * (rates.beta / self._rows))
        by_probs.scatter_add_(2, chosen, gradient[:, :, None] / padded.gather(2, chosen)).mul_(probs)
        by_logits = by_probs.addcmul_(probs, by_probs.sum(2, keepdim=True), value=-1).mul_(usable)
        self._logit_gradient.copy_(head.side_by_side(by_logits))
        return gain
