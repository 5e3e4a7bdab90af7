"""Defines an epoch of gradient steps, and what PPO and POCA share in taking them through autograd."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Literal, Protocol

from torch import Tensor, nn
from torch.optim import Adam

from fastagents_trainers.algorithms.base.smoothness import PRICE_IN_ADVANTAGES, Pairs, action_changes
from fastagents_trainers.algorithms.on_policy import maths
from fastagents_trainers.algorithms.on_policy.batch import Inputs, RolloutBatch
from fastagents_trainers.devices.capture import Captured, captures
from fastagents_trainers.networks import Actor, Evaluation
from fastagents_trainers.networks.optimizer import set_rate

Tagged = dict[str, Tensor]  # scalars by TensorBoard tag
Part = Literal["actor", "critic"]


@dataclass(frozen=True, slots=True)
class Targets:
    """Holds what the epochs of one update aim at."""

    anchor_log_probs: Tensor  # [steps, components]
    advantage: Tensor  # [steps, components], standardised and weighted by importance
    returns: Tensor  # [steps, signals]
    critic_memory: Tensor | None  # [sequences, memory size]
    baselines: Tensor | None = None  # [steps, signals], if advantages are not measured from the values

    def of(self, steps: Tensor, sequences: Tensor) -> "Targets":
        """Returns one minibatch's rows."""
        by_step = self.anchor_log_probs, self.advantage, self.returns
        anchor, advantage, returns = (column.index_select(0, steps) for column in by_step)
        memory = None if self.critic_memory is None else self.critic_memory.index_select(0, sequences)
        baselines = None if self.baselines is None else self.baselines.index_select(0, steps)
        return Targets(anchor, advantage, returns, memory, baselines)


@dataclass(frozen=True, slots=True)
class Rates:
    learning_rate: float
    epsilon: float
    beta: float


@dataclass(frozen=True, slots=True)
class Minibatch:
    inputs: Inputs
    targets: Targets
    length: int  # of a sequence
    pairs: Pairs | None  # for the price of changing the action
    context: Any  # what the critic sees in place of the agent's own observations, if anything


class UpdateStep(Protocol):
    is_separable: bool  # whether `only` may be given

    def steps(
        self, batch: RolloutBatch, targets: Targets, rates: Rates, minibatches: Tensor, only: Part | None = None
    ) -> Iterator[Tagged]:
        """Takes one step for each row of sequence indices, and yields its losses by TensorBoard tag."""


def evaluate(actor: Actor, inputs: Inputs, sequence_length: int) -> Evaluation:
    return actor.evaluate(
        inputs.obs, inputs.action_mask, inputs.continuous, inputs.discrete, inputs.memory, sequence_length
    )


class AutogradStep(ABC):
    """On CUDA each step is a captured graph, and only gathering rows stays outside.

    A method that is given `losses` adds to them what TensorBoard shows, and returns what is minimised.
    """

    def __init__(self, actor: Actor, critic: nn.Module, optimizer: Adam, smoothness: float, name: str) -> None:
        self._actor, self._optimizer, self._smoothness = actor, optimizer, smoothness
        self._epsilon, self._beta = (actor.version_number.new_zeros(()) for _ in range(2))
        device = self._beta.device
        self.is_separable = critic is not actor and device.type == "cpu" and not captures(device)
        self._step = Captured(self._gradient_step, device, name)

    def steps(
        self, batch: RolloutBatch, targets: Targets, rates: Rates, minibatches: Tensor, only: Part | None = None
    ) -> Iterator[Tagged]:
        set_rate(self._optimizer, rates.learning_rate)
        self._epsilon.fill_(rates.epsilon)  # in place, where a captured step goes on reading it
        self._beta.fill_(rates.beta)
        contexts = repeat(None) if only == "actor" else self._contexts(batch, minibatches)
        for sequences, context in zip(minibatches, contexts, strict=False):
            inputs = batch.inputs(sequences)
            pairs = batch.pairs(inputs) if self._smoothness and only != "critic" else None
            rows = targets.of(inputs.steps, sequences)
            yield self._step(Minibatch(inputs, rows, batch.sequence_length, pairs, context), only)

    def _contexts(self, batch: RolloutBatch, minibatches: Tensor) -> Iterator[Any]:
        return repeat(None)

    def _gradient_step(self, minibatch: Minibatch, only: Part | None) -> Tagged:
        """Adam passes over the network that `only` leaves out, since that has no gradient."""
        self._optimizer.zero_grad()
        backward = {"actor": self._backward_actor, "critic": self._backward_critic, None: self._backward_both}[only]
        losses = backward(minibatch)
        self._optimizer.step()
        return losses

    def _backward_both(self, minibatch: Minibatch) -> Tagged:
        return self._backward_actor(minibatch) | self._backward_critic(minibatch)

    def _backward_actor(self, minibatch: Minibatch) -> Tagged:
        losses = Tagged()
        self._actor_loss(minibatch, evaluate(self._actor, minibatch.inputs, minibatch.length), losses).backward()
        return losses

    def _backward_critic(self, minibatch: Minibatch) -> Tagged:
        losses = Tagged()
        self._critic_loss(minibatch, losses).backward()
        return losses

    def _actor_loss(self, minibatch: Minibatch, evaluation: Evaluation, losses: Tagged) -> Tensor:
        """The price of changing the action is a mean over its components, like the policy loss."""
        rows, real = minibatch.targets, minibatch.inputs.real
        policy, total = maths.actor_losses(
            evaluation, rows.anchor_log_probs, rows.advantage, real, self._epsilon, self._beta
        )
        losses[maths.POLICY_LOSS] = policy.detach()
        if minibatch.pairs is None:
            return total
        return total + self._smoothness * PRICE_IN_ADVANTAGES * action_changes(self._actor, minibatch.pairs).mean()

    @abstractmethod
    def _critic_loss(self, minibatch: Minibatch, losses: Tagged) -> Tensor: ...

    def _value_loss(self, minibatch: Minibatch, values: Tensor, losses: Tagged) -> Tensor:
        error = maths.value_loss(values, minibatch.targets.returns, minibatch.inputs.real)
        losses[maths.VALUE_LOSS] = error.detach()
        return maths.VALUE_WEIGHT * error
