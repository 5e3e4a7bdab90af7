"""Computes the signals' rewards for a rollout, and their totals per episode."""

import numpy as np
import torch
from torch import Tensor

from fastagents_trainers.algorithms.base.trainer import Report
from fastagents_trainers.algorithms.on_policy.batch import Inputs, RolloutBatch
from fastagents_trainers.signals import SignalBatch
from fastagents_trainers.signals.base import Rewards


class RolloutRewards(Rewards):
    def compute_rewards(self, batch: RolloutBatch) -> Tensor:
        """Returns the rewards [steps, signals], times each signal's strength."""
        if not self.learning:
            return torch.stack([batch.reward * signal.strength for signal in self._signals.values()], 1)
        return torch.cat([self._weighted(self._rows(batch, inputs)) for inputs in batch.step_passes()])

    def learn_from(self, batch: RolloutBatch, sequences: Tensor) -> dict[str, Tensor]:
        """Takes one step of each signal on a minibatch, and returns their losses."""
        return self.learn(self._rows(batch, batch.inputs(sequences))) if self.learning else {}

    def _rows(self, batch: RolloutBatch, inputs: Inputs) -> SignalBatch:
        return batch.for_signals(inputs, with_next=any(signal.needs_next_obs for signal in self.learning))

    def report(self, batch: RolloutBatch, rewards: Tensor) -> Report:
        """Returns the learned signals' totals for the episodes that end here. The run reports the extrinsic one."""
        if not self.learning:
            return {}
        rollout = batch.rollout
        totals = np.add.reduceat(rewards.cpu().numpy().astype(np.float64), rollout.starts)
        episodes = rollout.steps.episode[rollout.starts].tolist()
        for episode, total in zip(episodes, totals, strict=True):
            total += self._totals.get(episode, 0.0)
            self._totals[episode] = total
        self._totals = {e: self._totals[e] for e in rollout.open_episodes.tolist() if e in self._totals}
        ended = totals[np.logical_or.reduceat(rollout.steps.done, rollout.starts)]
        return {
            f"Policy/{name.capitalize()} Reward": ended[:, column].tolist()
            for column, (name, signal) in enumerate(self._signals.items())
            if signal.learns
        }
