"""One epoch of gradient steps. The eager form here works for every network and is the reference for the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor
from torch.optim import Adam

from fastagents_trainers.algorithms.on_policy import maths
from fastagents_trainers.algorithms.on_policy.batch import Inputs, RolloutBatch
from fastagents_trainers.networks import Actor, Critic, Evaluation, SharedActorCritic
from fastagents_trainers.networks.optimizer import set_rate


@dataclass(frozen=True, slots=True)
class Targets:
    """What the epochs of one update aim at."""

    anchor_log_probs: Tensor  # [steps, components]
    advantage: Tensor  # [steps, components], standardised and weighted by importance
    returns: Tensor  # [steps, signals]
    critic_memory: Tensor | None  # [sequences, memory size]
    baselines: Tensor | None = None  # [steps, signals], if advantages are not measured from the values

    def of(self, steps: Tensor, sequences: Tensor) -> "Targets":
        """One minibatch's rows."""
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


POLICY_LOSS, VALUE_LOSS = "Losses/Policy Loss", "Losses/Value Loss"


class UpdateStep(Protocol):
    def steps(
        self, batch: RolloutBatch, targets: Targets, rates: Rates, minibatches: Tensor
    ) -> Iterator[dict[str, Tensor]]:
        """Takes one step for each row of sequence indices, and yields its losses by TensorBoard tag."""


def evaluate(actor: Actor, inputs: Inputs, sequence_length: int) -> Evaluation:
    return actor.evaluate(
        inputs.obs, inputs.action_mask, inputs.continuous, inputs.discrete, inputs.memory, sequence_length
    )


def minibatch_losses(
    evaluation: Evaluation, values: Tensor, inputs: Inputs, rows: Targets, epsilon: float | Tensor, beta: float | Tensor
) -> maths.Losses:
    """`rows` come from `Targets.of`."""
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


class EagerStep:
    def __init__(self, actor: Actor, critic: Critic | SharedActorCritic, optimizer: Adam) -> None:
        self._actor = actor
        self._critic = critic
        self._optimizer = optimizer

    def steps(
        self, batch: RolloutBatch, targets: Targets, rates: Rates, minibatches: Tensor
    ) -> Iterator[dict[str, Tensor]]:
        set_rate(self._optimizer, rates.learning_rate)
        for sequences in minibatches:
            losses = self.losses(batch, targets, rates, sequences)
            self._optimizer.zero_grad()
            losses.total.backward()
            self._optimizer.step()
            yield {POLICY_LOSS: losses.policy.detach(), VALUE_LOSS: losses.value.detach()}

    def losses(self, batch: RolloutBatch, targets: Targets, rates: Rates, sequences: Tensor) -> maths.Losses:
        inputs = batch.inputs(sequences)
        rows = targets.of(inputs.steps, sequences)
        outputs = self._forward(inputs, rows.critic_memory, batch.sequence_length)
        return minibatch_losses(*outputs, inputs, rows, rates.epsilon, rates.beta)

    def _forward(self, inputs: Inputs, critic_memory: Tensor | None, length: int) -> tuple[Evaluation, Tensor]:
        if isinstance(self._critic, SharedActorCritic):
            return self._critic.evaluate_with_values(
                inputs.obs, inputs.action_mask, inputs.continuous, inputs.discrete, inputs.memory, length
            )
        return evaluate(self._actor, inputs, length), self._critic.values(inputs.obs, critic_memory, length)[0]
