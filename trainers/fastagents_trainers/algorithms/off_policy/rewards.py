"""Computes the signals' rewards for replayed steps, and their totals per episode."""

from collections import defaultdict

import torch
from torch import Tensor

from fastagents_trainers.algorithms.base.trainer import Report
from fastagents_trainers.algorithms.off_policy.batch import ReplayBatch
from fastagents_trainers.algorithms.off_policy.buffer import ReplayBuffer
from fastagents_trainers.data.experience import Experience, Ids
from fastagents_trainers.signals.base import Rewards

_ROWS_PER_PASS = 256


class ReplayRewards(Rewards):
    def compute_rewards(self, batch: ReplayBatch) -> Tensor:
        """Returns the rewards [rows, signals], times each signal's strength."""
        rows = batch.for_signals()
        return torch.stack([signal.reward(rows) * signal.strength for signal in self._signals.values()], 1)

    def discount(self, batch: ReplayBatch) -> Tensor:
        """Returns the weight [rows, signals] of the next observation's value."""
        return (1 - batch.done[:, None] * self.stops_at_end) * self.gamma

    def of_sequences(self, buffer: ReplayBuffer, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Returns rewards and discounts, [sequences, length, signals]. It reads observations only if signals do."""
        reward, done = buffer.outcomes(rows).split(1, 2)
        if self.learning:
            passes = rows.split(max(1, _ROWS_PER_PASS // rows.shape[2]), 1)
            reward = torch.cat([self.compute_rewards(buffer.gather(some)) for some in passes])
        else:
            reward = torch.cat([reward * signal.strength for signal in self._signals.values()], 2)
        return reward.view(*rows.shape[1:], -1), (1 - done * self.stops_at_end) * self.gamma

    def report(self, experience: Experience, buffer: ReplayBuffer, slots: Ids) -> Report:
        """Returns the learned signals' totals for the episodes that end here. The run reports the extrinsic one."""
        report: Report = defaultdict(list)
        if self.learning and len(slots):
            steps = experience.steps[-len(slots) :]
            passes = buffer.single_steps(slots).split(_ROWS_PER_PASS, 1)
            earned = torch.cat([self.compute_rewards(buffer.gather(rows)) for rows in passes]).cpu()
            for episode, done, rewards in zip(steps.episode.tolist(), steps.done.tolist(), earned, strict=True):
                total = self._totals.pop(episode, 0.0) + rewards
                if not done:
                    self._totals[episode] = total
                    continue
                for (name, signal), value in zip(self._signals.items(), total.tolist(), strict=True):
                    if signal.learns:
                        report[f"Policy/{name.capitalize()} Reward"].append(value)
        for episode in experience.abandoned.tolist():
            self._totals.pop(episode, None)
        return dict(report)
