"""What the reward signals pay for a rollout, and their totals per episode."""

from collections.abc import Mapping

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fastagents_trainers.algorithms.base.trainer import Report
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.devices.capture import Captured
from fastagents_trainers.signals import RewardSignal, SignalBatch


class RolloutRewards:
    def __init__(self, signals: Mapping[str, RewardSignal], device: torch.device) -> None:
        self._signals = signals
        self.learning = [signal for signal in signals.values() if signal.learns]
        self.needs_next_obs = any(signal.needs_next_obs for signal in signals.values())
        self.gamma = torch.tensor([signal.gamma for signal in signals.values()], device=device)
        self.stops_at_end = torch.tensor([not signal.ignores_done for signal in signals.values()], device=device)
        self._step = Captured(self._gradient_step, device, "The reward signals' gradient step")
        self._totals: dict[int, NDArray[np.float64]] = {}

    def compute_rewards(self, batch: RolloutBatch) -> Tensor:
        """[steps, signals], times each signal's strength."""
        signals = self._signals.values()
        if not self.learning:
            return torch.stack([batch.reward * signal.strength for signal in signals], 1)
        passes = (batch.for_signals(inputs, with_next=self.needs_next_obs) for inputs in batch.step_passes())
        return torch.cat([torch.stack([s.reward(rows) * s.strength for s in signals], 1) for rows in passes])

    def learn(self, batch: RolloutBatch, sequences: Tensor) -> dict[str, Tensor]:
        """Each signal takes one step on a minibatch. Returns their losses."""
        if not self.learning:
            return {}
        return self._step(batch.for_signals(batch.inputs(sequences), with_next=self.needs_next_obs))

    def _gradient_step(self, rows: SignalBatch) -> dict[str, Tensor]:
        return {tag: loss.reshape(()) for signal in self.learning for tag, loss in signal.update(rows).items()}

    def report(self, batch: RolloutBatch, rewards: Tensor) -> Report:
        """For the episodes that end in this rollout. The run itself reports the extrinsic signal, without delay."""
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
