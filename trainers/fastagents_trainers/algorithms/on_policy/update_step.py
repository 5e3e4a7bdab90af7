"""Takes one epoch of gradient steps. The eager form here works for every network and is the reference for others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor
from torch.optim import Adam

from fastagents_trainers.algorithms.base.smoothness import PRICE_IN_ADVANTAGES, Pairs, action_changes
from fastagents_trainers.algorithms.on_policy import maths
from fastagents_trainers.algorithms.on_policy.batch import Inputs, RolloutBatch
from fastagents_trainers.devices.capture import Captured
from fastagents_trainers.networks import Actor, Critic, Evaluation, SharedActorCritic
from fastagents_trainers.networks.optimizer import set_rate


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

    def apply(self, optimizer: Adam, epsilon: Tensor, beta: Tensor) -> None:
        """Writes the rates in place, where a captured step goes on reading them."""
        set_rate(optimizer, self.learning_rate)
        epsilon.fill_(self.epsilon)
        beta.fill_(self.beta)


Tagged = dict[str, Tensor]  # scalars by TensorBoard tag


class UpdateStep(Protocol):
    def steps(self, batch: RolloutBatch, targets: Targets, rates: Rates, minibatches: Tensor) -> Iterator[Tagged]:
        """Takes one step for each row of sequence indices, and yields its losses by TensorBoard tag."""


def evaluate(actor: Actor, inputs: Inputs, sequence_length: int) -> Evaluation:
    return actor.evaluate(
        inputs.obs, inputs.action_mask, inputs.continuous, inputs.discrete, inputs.memory, sequence_length
    )


def minibatch_losses(
    evaluation: Evaluation, values: Tensor, inputs: Inputs, rows: Targets, epsilon: float | Tensor, beta: float | Tensor
) -> maths.Losses:
    """Returns the losses of the minibatch whose `rows` come from `Targets.of`."""
    return maths.losses(
        evaluation,
        values,
        anchor_log_probs=rows.anchor_log_probs,
        advantage=rows.advantage,
        returns=rows.returns,
        real=inputs.real,
        epsilon=epsilon,
        beta=beta,
    )


def with_smoothness(loss: Tensor, actor: Actor, pairs: Pairs | None, smoothness: float) -> Tensor:
    """Adds the price of changing the action, as a mean over its components, like the policy loss."""
    return loss if pairs is None else loss + smoothness * PRICE_IN_ADVANTAGES * action_changes(actor, pairs).mean()


class EagerStep:
    """Takes PPO's steps through autograd. On CUDA each is a captured graph, and only gathering rows stays outside."""

    def __init__(
        self, actor: Actor, critic: Critic | SharedActorCritic, optimizer: Adam, smoothness: float = 0
    ) -> None:
        self._actor, self._critic, self._optimizer, self._smoothness = actor, critic, optimizer, smoothness
        self._epsilon, self._beta = (actor.version_number.new_zeros(()) for _ in range(2))
        self._step = Captured(self._gradient_step, self._beta.device, "PPO's gradient step")

    def steps(self, batch: RolloutBatch, targets: Targets, rates: Rates, minibatches: Tensor) -> Iterator[Tagged]:
        rates.apply(self._optimizer, self._epsilon, self._beta)
        for sequences in minibatches:
            inputs = batch.inputs(sequences)
            pairs = batch.pairs(inputs) if self._smoothness else None
            yield self._step(inputs, targets.of(inputs.steps, sequences), pairs, batch.sequence_length)

    def _gradient_step(self, inputs: Inputs, rows: Targets, pairs: Pairs | None, length: int) -> Tagged:
        self._optimizer.zero_grad()
        outputs = self._forward(inputs, rows.critic_memory, length)
        losses = minibatch_losses(*outputs, inputs, rows, self._epsilon, self._beta)
        with_smoothness(losses.total, self._actor, pairs, self._smoothness).backward()
        self._optimizer.step()
        return losses.tagged()

    def _forward(self, inputs: Inputs, critic_memory: Tensor | None, length: int) -> tuple[Evaluation, Tensor]:
        if isinstance(self._critic, SharedActorCritic):
            return self._critic.evaluate_with_values(
                inputs.obs, inputs.action_mask, inputs.continuous, inputs.discrete, inputs.memory, length
            )
        return evaluate(self._actor, inputs, length), self._critic.values(inputs.obs, critic_memory, length)[0]
