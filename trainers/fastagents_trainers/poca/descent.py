"""POCA's gradient step: PPO's losses, and one more for the baseline."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.optim import Adam

from fastagents_trainers.networks import Actor
from fastagents_trainers.poca.critic import GroupCritic
from fastagents_trainers.poca.sets import SetMaker
from fastagents_trainers.ppo.batch import Batch
from fastagents_trainers.ppo.descent import POLICY_LOSS, VALUE_LOSS, Rates, Targets, descend, evaluate, minibatch_losses
from fastagents_trainers.ppo.maths import mean_of_real
from fastagents_trainers.trainer import Setup

BASELINE_LOSS = "Losses/Baseline Loss"
BASELINE_WEIGHT = 0.25


def clipped_error(baselines: Tensor, old_baselines: Tensor, returns: Tensor, epsilon: float) -> Tensor:
    """Squared, with nothing to gain from moving further than `epsilon` from the old estimate."""
    clipped = old_baselines + (baselines - old_baselines).clamp(-epsilon, epsilon)
    return torch.maximum((returns - baselines).square(), (returns - clipped).square())


class GroupDescent:
    def __init__(self, actor: Actor, critic: GroupCritic, optimizer: Adam, setup: Setup) -> None:
        self._actor = actor
        self._critic = critic
        self._optimizer = optimizer
        self._setup = setup

    def steps(self, batch: Batch, targets: Targets, rates: Rates, minibatches: Tensor) -> Iterator[dict[str, Tensor]]:
        assert targets.baselines is not None
        rollout, length, sets = batch.rollout, batch.sequence_length, SetMaker(batch, self._setup)
        epoch = rollout.steps.record[rollout.sequences[minibatches.cpu().numpy()]]
        for sequences, records in zip(minibatches, epoch, strict=True):
            inputs = batch.inputs(sequences)
            memory = None if targets.critic_memory is None else targets.critic_memory[sequences]
            features = self._critic.features(sets.of(records.ravel()))
            values, baselines = self._critic.values_from(features, memory, length)[0].chunk(2, 1)
            losses = minibatch_losses(evaluate(self._actor, inputs, length), values, inputs, targets, rates)
            old_baselines, returns = (t.index_select(0, inputs.steps) for t in (targets.baselines, targets.returns))
            baseline = mean_of_real(clipped_error(baselines, old_baselines, returns, rates.epsilon), inputs.real)
            descend(self._optimizer, losses.total + BASELINE_WEIGHT * baseline, rates.learning_rate)
            yield {
                POLICY_LOSS: losses.policy.detach(),
                VALUE_LOSS: losses.value.detach(),
                BASELINE_LOSS: baseline.detach(),
            }
