"""PPO's gradient step for plain vector networks on the CPU, with the derivatives of `maths.losses` written out."""

from collections.abc import Iterator
from math import e, pi

import torch
from torch import Tensor
from torch.optim import Adam

from fastagents_trainers.fused import FlatAdam, RecurrentStack, Stack, plain_layers
from fastagents_trainers.networks import Actor, Critic, SharedActorCritic
from fastagents_trainers.networks.continuous import EPSILON, LOG_ROOT_2PI
from fastagents_trainers.ppo.batch import Batch
from fastagents_trainers.ppo.descent import POLICY_LOSS, VALUE_LOSS, Rates, Targets


class FusedDescent:
    def __init__(
        self, actor: Actor, critic: Critic | SharedActorCritic, optimizer: Adam, sequences: int, length: int
    ) -> None:
        """A minibatch has so many `sequences` of this `length`, which is 1 without memory."""
        rows = sequences * length
        self._gaussian, self._branches = actor.action_model.continuous, actor.action_model.discrete
        action_heads = ([self._gaussian.mu] if self._gaussian else []) + (
            self._branches.layers if self._branches else []
        )
        value_heads = critic.value_heads.layers
        self._bodies = list(dict.fromkeys([actor.network_body, critic.network_body]))
        heads = [action_heads + value_heads] if len(self._bodies) == 1 else [action_heads, value_heads]
        self.adam = FlatAdam(optimizer, heads)
        self._stacks: list[Stack | RecurrentStack] = []
        for body, head in zip(self._bodies, heads, strict=True):
            layers, top = list(map(self.adam.layer, plain_layers(body, or_lstm=True) or ())), self.adam.layer(*head)
            if body.lstm is None:
                self._stacks.append(Stack([*layers, top], rows))
            else:
                on_input, feedback = self.adam.lstm_layers(body.lstm.lstm)
                self._stacks.append(RecurrentStack([*layers, on_input], feedback, top, sequences, length))
        self._size = self._gaussian.size if self._gaussian else 0
        self._choices = sum(self._branches.sizes) if self._branches else 0
        self._signals = len(value_heads)
        self._gradients = [torch.zeros(rows, sum(len(layer.bias) for layer in head)) for head in heads]
        self._mean_gradient = self._gradients[0][:, : self._size]
        self._logit_gradient = self._gradients[0][:, self._size : self._size + self._choices]
        self._value_gradient = self._gradients[-1][:, -self._signals :]
        self._rows = rows
        self._share = 1 / (rows * (self._size + (len(self._branches.sizes) if self._branches else 0)))
        if self._gaussian:
            assert isinstance(self._gaussian.log_sigma, Tensor)
            self._log_std = self._gaussian.log_sigma.detach()[0]
            self._log_std_gradient = self.adam.gradient_of(self._gaussian.log_sigma)[0]
        if self._branches:
            self._slots = self._branches.exists.flatten().nonzero()[:, 0]

    @staticmethod
    def suits(actor: Actor, device: torch.device) -> bool:
        return device.type == "cpu" and plain_layers(actor.network_body, or_lstm=True) is not None

    def steps(self, batch: Batch, targets: Targets, rates: Rates, minibatches: Tensor) -> Iterator[dict[str, Tensor]]:
        """The epoch is gathered once, so that each minibatch is a slice, with its rows in time order."""
        order = batch.sequences[minibatches].mT.flatten()
        obs = batch.observed(batch.record[order])
        encoded = [body.observation_encoder.forward(obs)[0] for body in self._bodies]
        columns = (batch.continuous, batch.discrete, batch.allowed, targets.anchor_log_probs, targets.returns)
        gathered = [column.index_select(0, order) for column in columns]
        real = torch.ones(len(minibatches), self._rows) if batch.real is None else batch.real[minibatches].mT.flatten(1)
        weight = (real / real.mean(1, keepdim=True)).reshape(
            -1, 1
        )  # turns a mean over all rows into one over real rows
        advantage = targets.advantage.index_select(0, order).mul_(weight)
        slices = (column.split(self._rows) for column in (*gathered, advantage, weight, *encoded))
        for index, minibatch in enumerate(zip(*slices, strict=True)):
            for stack, memory in zip(self._stacks, (batch.memory, targets.critic_memory), strict=False):
                if isinstance(stack, RecurrentStack) and memory is not None:
                    stack.start(memory[minibatches[index]])
            with torch.inference_mode():
                losses = self._step(rates, *minibatch)
            yield losses

    def _step(
        self,
        rates: Rates,
        continuous: Tensor,
        discrete: Tensor,
        allowed: Tensor,
        anchor: Tensor,
        returns: Tensor,
        advantage: Tensor,
        weight: Tensor,
        *encoded: Tensor,
    ) -> dict[str, Tensor]:
        outputs = [stack.forward(x) for stack, x in zip(self._stacks, encoded, strict=True)]
        size = self._size
        if not self._choices:
            gain = self._continuous(rates, outputs[0][:, :size], continuous, anchor, advantage)
        else:
            logits = outputs[0][:, size : size + self._choices]
            gain = self._discrete(rates, logits, discrete, allowed, anchor[:, size:], advantage[:, size:], weight)
            if size:
                gain += self._continuous(rates, outputs[0][:, :size], continuous, anchor[:, :size], advantage[:, :size])
        error = outputs[-1][:, -self._signals :] - returns
        torch.mul(error, weight, out=self._value_gradient).div_(error.numel())
        for stack, gradient in zip(self._stacks, self._gradients, strict=True):
            stack.backward(gradient)
        self.adam.step(rates.learning_rate)
        return {POLICY_LOSS: gain.mul_(-self._share), VALUE_LOSS: error.mul_(self._value_gradient).sum()}

    def _clip(self, log_probs: Tensor, anchor: Tensor, advantage: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
        """The summed gain, and the loss's gradient by `log_probs`: zero wherever the clipped term is the lower."""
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

    def _discrete(
        self,
        rates: Rates,
        logits: Tensor,
        actions: Tensor,
        allowed: Tensor,
        anchor: Tensor,
        advantage: Tensor,
        weight: Tensor,
    ) -> Tensor:
        head = self._branches
        assert head is not None
        usable = head.by_branch(allowed) & head.exists
        probs = torch.where(usable, head.by_branch(logits), head.floor).softmax(2)
        padded = probs + EPSILON
        log_probs, chosen = padded.log(), actions[:, :, None]
        gain, gradient = self._clip(log_probs.gather(2, chosen)[:, :, 0], anchor, advantage, rates.epsilon)
        by_probs = log_probs.addcdiv_(probs, padded).mul_(weight[:, None] * (rates.beta / self._rows))
        by_probs.scatter_add_(2, chosen, gradient[:, :, None] / padded.gather(2, chosen)).mul_(probs)
        by_logits = by_probs.addcmul_(probs, by_probs.sum(2, keepdim=True), value=-1).mul_(usable).flatten(1)
        self._logit_gradient.copy_(by_logits.index_select(1, self._slots) if head.uneven else by_logits)
        return gain
