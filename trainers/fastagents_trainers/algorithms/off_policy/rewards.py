"""What the reward signals pay for replayed steps, and their totals per episode."""

from collections import defaultdict
from collections.abc import Mapping

import torch
from torch import Tensor

from fastagents_trainers.algorithms.base.trainer import Report
from fastagents_trainers.algorithms.off_policy.batch import ReplayBatch
from fastagents_trainers.algorithms.off_policy.buffer import ReplayBuffer
from fastagents_trainers.data.experience import Experience, Ids
from fastagents_trainers.devices.capture import Captured
from fastagents_trainers.signals import RewardSignal, SignalBatch

_ROWS_PER_PASS = 256


class ReplayRewards:
    def __init__(self, signals: Mapping[str, RewardSignal], device: torch.device) -> None:
        self._signals = signals
        self.learning = [signal for signal in signals.values() if signal.learns]
        self._gamma = torch.tensor([signal.gamma for signal in signals.values()], device=device)
        self._stops = torch.tensor([float(not signal.ignores_done) for signal in signals.values()], device=device)
        self.learn = Captured(self._gradient_step, device, "The reward signals' gradient step")
        self._totals: dict[int, Tensor] = {}  # by episode

    def compute_rewards(self, batch: ReplayBatch) -> Tensor:
        """[rows, signals], times each signal's strength."""
        rows = batch.for_signals()
        return torch.stack([signal.reward(rows) * signal.strength for signal in self._signals.values()], 1)

    def discount(self, batch: ReplayBatch) -> Tensor:
        """[rows, signals]: what the next observation's value counts for."""
        return (1 - batch.done[:, None] * self._stops) * self._gamma

    def _gradient_step(self, rows: SignalBatch) -> dict[str, Tensor]:
        return {tag: value for signal in self.learning for tag, value in signal.update(rows).items()}

    def report(self, experience: Experience, buffer: ReplayBuffer, slots: Ids) -> Report:
        """For the episodes that end here. The run itself reports the extrinsic signal."""
        report: Report = defaultdict(list)
        if self.learning and len(slots):
            steps = experience.steps[-len(slots) :]
            passes = buffer.single_steps(slots).split(_ROWS_PER_PASS, 1)
            paid = torch.cat([self.compute_rewards(buffer.gather(rows)) for rows in passes]).cpu()
            for episode, done, rewards in zip(steps.episode.tolist(), steps.done.tolist(), paid, strict=True):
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
