"""Takes POCA's gradient step, which has PPO's losses and one more for the baseline."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.optim import Adam

from fastagents_trainers.algorithms.base.smoothness import Pairs
from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.on_policy.batch import Inputs, RolloutBatch
from fastagents_trainers.algorithms.on_policy.update_step import (
    Rates,
    Tagged,
    Targets,
    evaluate,
    minibatch_losses,
    with_smoothness,
)
from fastagents_trainers.algorithms.poca.critic import GroupCritic
from fastagents_trainers.algorithms.poca.sets import SetMaker, Sets
from fastagents_trainers.devices.capture import Captured, captures
from fastagents_trainers.networks import Actor
from fastagents_trainers.signals.base import mean_of_real

BASELINE_LOSS = "Losses/Baseline Loss"
BASELINE_WEIGHT = 0.25


def clipped_error(baselines: Tensor, old_baselines: Tensor, returns: Tensor, epsilon: Tensor) -> Tensor:
    """Returns the squared error, with nothing to gain from moving further than `epsilon` from the old estimate."""
    clipped = old_baselines + (baselines - old_baselines).clamp(-epsilon, epsilon)
    return torch.maximum((returns - baselines).square(), (returns - clipped).square())


class GroupStep:
    def __init__(self, actor: Actor, critic: GroupCritic, optimizer: Adam, setup: Setup, smoothness: float) -> None:
        self._smoothness = smoothness
        self._actor, self._critic, self._optimizer, self._setup = actor, critic, optimizer, setup
        self._epsilon, self._beta = torch.zeros((), device=setup.device), torch.zeros((), device=setup.device)
        self._step = Captured(self._gradient_step, setup.device, "POCA's gradient step")

    def steps(self, batch: RolloutBatch, targets: Targets, rates: Rates, minibatches: Tensor) -> Iterator[Tagged]:
        rates.apply(self._optimizer, self._epsilon, self._beta)
        for sequences, sets in zip(minibatches, self._sets(batch, minibatches), strict=True):
            inputs = batch.inputs(sequences)
            pairs = batch.pairs(inputs) if self._smoothness else None
            yield self._step(inputs, sets, targets.of(inputs.steps, sequences), pairs, batch.sequence_length)

    def _sets(self, batch: RolloutBatch, minibatches: Tensor) -> Iterator[Sets]:
        maker, rollout = SetMaker(batch, self._setup), batch.rollout
        if captures(batch.device):
            return map(maker.of_one_shape, batch.record[batch.sequences[minibatches]].flatten(1))
        epoch = rollout.steps.record[rollout.sequences[minibatches.cpu().numpy()]]
        return (maker.of(records.ravel()) for records in epoch)

    def _gradient_step(self, inputs: Inputs, sets: Sets, rows: Targets, pairs: Pairs | None, length: int) -> Tagged:
        assert rows.baselines is not None
        self._optimizer.zero_grad()
        features = self._critic.features(sets)
        values, baselines = self._critic.values_from(features, rows.critic_memory, length)[0].chunk(2, 1)
        evaluation = evaluate(self._actor, inputs, length)
        losses = minibatch_losses(evaluation, values, inputs, rows, self._epsilon, self._beta)
        baseline = mean_of_real(clipped_error(baselines, rows.baselines, rows.returns, self._epsilon), inputs.real)
        with_smoothness(losses.total + BASELINE_WEIGHT * baseline, self._actor, pairs, self._smoothness).backward()
        self._optimizer.step()
        return losses.tagged() | {BASELINE_LOSS: baseline.detach()}
