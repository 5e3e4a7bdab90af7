"""Takes POCA's gradient step, which has PPO's losses and one more for the baseline."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.optim import Adam

from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.algorithms.on_policy.update_step import AutogradStep, Minibatch, Tagged
from fastagents_trainers.algorithms.poca.critic import GroupCritic
from fastagents_trainers.algorithms.poca.sets import SetMaker, Sets
from fastagents_trainers.devices.capture import captures
from fastagents_trainers.networks import Actor
from fastagents_trainers.signals.base import mean_of_real

BASELINE_LOSS = "Losses/Baseline Loss"
BASELINE_WEIGHT = 0.25


def clipped_error(baselines: Tensor, old_baselines: Tensor, returns: Tensor, epsilon: Tensor) -> Tensor:
    """Returns the squared error, with nothing to gain from moving further than `epsilon` from the old estimate."""
    clipped = old_baselines + (baselines - old_baselines).clamp(-epsilon, epsilon)
    return torch.maximum((returns - baselines).square(), (returns - clipped).square())


class GroupStep(AutogradStep):
    """The critic does most of the work, so it shares no cores out to the actor."""

    def __init__(self, actor: Actor, critic: GroupCritic, optimizer: Adam, setup: Setup, smoothness: float) -> None:
        super().__init__(actor, critic, optimizer, smoothness, "POCA's gradient step")
        self._critic, self._setup = critic, setup

    def _contexts(self, batch: RolloutBatch, minibatches: Tensor) -> Iterator[Sets]:
        maker, rollout = SetMaker(batch, self._setup), batch.rollout
        if captures(batch.device):
            return map(maker.of_one_shape, batch.record[batch.sequences[minibatches]].flatten(1))
        epoch = rollout.steps.record[rollout.sequences[minibatches.cpu().numpy()]]
        return (maker.of(records.ravel()) for records in epoch)

    def _critic_loss(self, minibatch: Minibatch, losses: Tagged) -> Tensor:
        rows, features = minibatch.targets, self._critic.features(minibatch.context)
        assert rows.baselines is not None
        values, baselines = self._critic.values_from(features, rows.critic_memory, minibatch.length)[0].chunk(2, 1)
        errors = clipped_error(baselines, rows.baselines, rows.returns, self._epsilon)
        baseline = mean_of_real(errors, minibatch.inputs.real)
        losses[BASELINE_LOSS] = baseline.detach()
        return self._value_loss(minibatch, values, losses) + BASELINE_WEIGHT * baseline
