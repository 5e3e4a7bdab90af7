"""Computes the signals' rewards for a rollout, and their totals per episode."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import torch
from torch import Tensor

from fastagents_trainers.algorithms.base.trainer import Report
from fastagents_trainers.algorithms.on_policy.batch import Inputs, RolloutBatch, rows_per_pass
from fastagents_trainers.algorithms.on_policy.early import EarlyRows
from fastagents_trainers.data.experience import Experience, Records, Steps
from fastagents_trainers.signals import SignalBatch
from fastagents_trainers.signals.base import Rewards, RewardSignal


class RolloutRewards(Rewards):
    def __init__(self, signals: Mapping[str, RewardSignal], device: torch.device) -> None:
        super().__init__(signals, device)
        self._early = EarlyRows()
        self._strengths: list[float] = []  # with which those rows were computed

    def look_ahead(self, experience: Experience) -> None:
        """Computes the learned rewards of the steps that begin and end in this delivery."""
        if not self.learning or any(signal.rewards_change_it for signal in self.learning):
            return
        self._note_strengths()
        first, records, size = experience.first_serial, experience.records, rows_per_pass(experience.records)
        steps = experience.steps[experience.steps.record >= first]
        for some in (steps[start : start + size] for start in range(0, len(steps), size)):
            before, after = records[some.record - first], records[some.next_record - first]
            self._early.add(some.record, self._learned(_signal_batch(before, after, some, self.gamma.device)))

    def compute_rewards(self, batch: RolloutBatch) -> Tensor:
        """Returns the rewards [steps, signals], times each signal's strength."""
        columns: dict[RewardSignal, Tensor] = {}
        if self.learning:
            self._note_strengths()
            serials = batch.rollout.serials[batch.rollout.steps.record]
            rows = self._early.take(serials, batch, partial(self._learned_at, batch))
            columns.update(zip(self.learning, rows.unbind(1), strict=True))
        return torch.stack([columns[s] if s.learns else batch.reward * s.strength for s in self._signals.values()], 1)

    def _learned_at(self, batch: RolloutBatch, steps: Tensor) -> Tensor:
        return self._learned(self._rows(batch, batch.single_steps(steps)))

    def _learned(self, rows: SignalBatch) -> Tensor:
        return torch.stack([signal.reward(rows) * signal.strength for signal in self.learning], 1)

    def _note_strengths(self) -> None:
        """Drops the early rewards if an edit of the config has changed a strength since."""
        if (strengths := [signal.strength for signal in self.learning]) != self._strengths:
            self._strengths = strengths
            self._early.forget()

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


def _signal_batch(before: Records, after: Records, steps: Steps, device: torch.device) -> SignalBatch:
    tensor = partial(torch.as_tensor, device=device)
    return SignalBatch(
        obs=list(map(tensor, before.obs)),
        next_obs=list(map(tensor, after.obs)),
        continuous=tensor(before.continuous),
        discrete=tensor(before.discrete),
        done=tensor(steps.done).float(),
        reward=tensor(steps.reward),
    )
