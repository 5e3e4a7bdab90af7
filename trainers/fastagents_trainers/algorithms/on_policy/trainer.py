"""Turns a full buffer into new weights for PPO and POCA, which differ in their critics."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Adam

from fastagents_trainers.algorithms.base.schedules import LEARNING_RATE_FLOOR, scheduled
from fastagents_trainers.algorithms.base.trainer import Report, Setup, Trainer
from fastagents_trainers.algorithms.on_policy import maths
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.algorithms.on_policy.maths import POLICY_LOSS
from fastagents_trainers.algorithms.on_policy.rewards import RolloutRewards
from fastagents_trainers.algorithms.on_policy.rollout import Rollout, RolloutBuffer
from fastagents_trainers.algorithms.on_policy.settings import OnPolicyHyperparameters
from fastagents_trainers.algorithms.on_policy.update_step import Rates, Tagged, Targets, UpdateStep, evaluate
from fastagents_trainers.algorithms.on_policy.values import Estimates
from fastagents_trainers.data.experience import Experience
from fastagents_trainers.networks import Actor, ObservationEncoder, adam
from fastagents_trainers.settings import TrainerSettings
from fastagents_trainers.signals.base import mean_of_real

_MEASURED_SHARE, _MOST_MEASURED = 8, 512  # one step in so many, up to so many, shows how far an update has gone


class OnPolicyTrainer(Trainer[Rollout]):
    action_scale = 3.0  # Unity gets a third of the sampled action
    live_hyperparameters = (
        *("learning_rate", "beta", "epsilon", "lambd", "num_epoch"),
        *("learning_rate_schedule", "beta_schedule", "epsilon_schedule"),
    )
    adam_key: ClassVar[str]  # in a checkpoint
    buffer_type: ClassVar[type[RolloutBuffer]] = RolloutBuffer

    def __init__(self, setup: Setup, actor: Actor, critic: nn.Module) -> None:
        """The networks are on the device already, and may be one and the same."""
        super().__init__(setup, actor, setup.settings)
        settings, device = setup.settings, setup.device
        assert isinstance(settings.hyperparameters, OnPolicyHyperparameters)
        self.hyper = settings.hyperparameters
        self._critic = critic
        self.networks = nn.ModuleList(dict.fromkeys([actor, critic]))
        self.optimizer = adam(self.networks.parameters(), self.hyper.learning_rate, device)
        self._rewards = RolloutRewards(self.signals, device)
        memory = settings.network_settings.memory
        sequence_length = memory.sequence_length if memory else None
        self._buffer = self.buffer_type(self.steps_per_update, settings.time_horizon, sequence_length)

    @property
    def steps_per_update(self) -> int:
        """Returns `buffer_size`, raised to one minibatch, because a smaller buffer would teach nothing."""
        return max(self.hyper.buffer_size, self.hyper.batch_size)

    def reconfigure(self, settings: TrainerSettings) -> None:
        super().reconfigure(settings)
        assert isinstance(settings.hyperparameters, OnPolicyHyperparameters)
        self.hyper = settings.hyperparameters

    def add(self, experience: Experience) -> None:
        self._buffer.add(experience)

    def look_ahead(self, experience: Experience) -> None:
        self._rewards.look_ahead(experience)

    def due(self, step: int) -> bool:
        return self._buffer.full

    def take(self) -> Rollout:
        return self._buffer.take()

    def update(self, work: Rollout, step: int) -> Report:
        batch = RolloutBatch(work, self.setup.device)
        rates = self.rates(step)
        targets, read_report = self.prepare(batch)
        losses = self._epochs(batch, targets, rates)
        in_force = {"Learning Rate": rates.learning_rate, "Epsilon": rates.epsilon, "Beta": rates.beta}
        report = read_report() | losses | {f"Policy/{name}": [rate] for name, rate in in_force.items()}
        if not self.stopping.is_set():
            report |= self._policy_change(batch, targets, rates)
        if self.cloning and not self.stopping.is_set():
            report |= {tag: [value] for tag, value in self.cloning.update(step).items()}
        self.version += 1
        return report

    def rates(self, step: int) -> Rates:
        hyper, end = self.hyper, self.setup.settings.max_steps
        return Rates(
            scheduled(hyper.learning_rate_schedule, hyper.learning_rate, LEARNING_RATE_FLOOR, step, end),
            scheduled(hyper.epsilon_schedule, hyper.epsilon, maths.EPSILON_FLOOR, step, end),
            scheduled(hyper.beta_schedule, hyper.beta, maths.BETA_FLOOR, step, end),
        )

    @torch.no_grad()
    def prepare(self, batch: RolloutBatch) -> tuple[Targets, Callable[[], Report]]:
        """Updates the normalisers and computes the targets, as ML-Agents does. Only the report waits for a GPU."""
        settings = self.setup.settings
        if settings.network_settings.normalize:
            vectors = [sensor[batch.record] if sensor.dim() == 2 else sensor[:0] for sensor in batch.obs]
            for encoder in self.networks.modules():
                if isinstance(encoder, ObservationEncoder):
                    encoder.update_normalizers(vectors)
        rewards = self._rewards.compute_rewards(batch)
        estimates = self._estimate(batch)
        values = estimates.values[batch.record]
        next_values = estimates.values[batch.next_record] * ~(batch.truly_ended[:, None] & self._rewards.stops_at_end)
        advantages = maths.advantages(
            rewards, values, next_values, batch.cut, self._rewards.gamma, self.hyper.lambd, settings.time_horizon
        )
        returns = advantages + values
        baselines = None
        if estimates.baselines is not None:
            baselines = estimates.baselines[batch.record]
            advantages = returns - baselines
        anchor = self._anchor(batch)
        advantage = maths.standardized(advantages.mean(1), batch.padding)[:, None]
        weighted = advantage * maths.importance(anchor, batch.log_probs)

        def read_report() -> Report:
            report = self._means("Value Estimate", values) | self._rewards.report(batch, rewards)
            report["Policy/Explained Variance"] = [maths.explained_variance(values.mean(1), returns.mean(1)).item()]
            return report if baselines is None else report | self._means("Baseline Estimate", baselines)

        return Targets(anchor, weighted, returns, estimates.memory, baselines), read_report

    def benchmark_steps(self, experience: Experience, count: int) -> Callable[[], object]:
        self.add(experience)
        batch = RolloutBatch(self.take(), self.setup.device)
        targets, size = self.prepare(batch)[0], max(1, self.hyper.batch_size // batch.sequence_length)
        minibatches = torch.randint(len(batch.sequences), (count, size), device=batch.device)

        def learn() -> None:
            steps = self.update_step.steps(batch, targets, self.rates(0), minibatches)
            for sequences, _ in zip(minibatches, steps, strict=True):
                self._rewards.learn_from(batch, sequences)

        return learn

    def modules(self) -> dict[str, nn.Module | Adam]:
        return {
            "Policy": self.actor,
            self.adam_key: self.optimizer,
            "Optimizer:critic": self._critic,
            **self.signal_modules(),
        }

    @cached_property
    @abstractmethod
    def update_step(self) -> UpdateStep:
        """Builds the gradient step at the first update, by when any checkpoint has been loaded."""

    @abstractmethod
    def _estimate(self, batch: RolloutBatch) -> Estimates:
        """Runs the critic once over the rollout."""

    def _means(self, title: str, by_signal: Tensor) -> Report:
        means = zip(self.signals, by_signal.mean(0).tolist(), strict=True)
        return {f"Policy/{name.capitalize()} {title}": [mean] for name, mean in means}

    def _epochs(self, batch: RolloutBatch, targets: Targets, rates: Rates) -> Report:
        """Critic and signals have fixed targets, so their steps may come after the actor's as well as beside them."""
        epochs, steps = self._shuffled(batch), partial(self.update_step.steps, batch, targets, rates)
        if not (self.may_defer and self.update_step.is_separable):
            return self._take_steps(batch, epochs, steps, with_signals=True)
        self.deferred = partial(self._take_steps, batch, epochs, partial(steps, only="critic"), with_signals=True)
        return self._take_steps(batch, epochs, partial(steps, only="actor"), with_signals=False)

    def _shuffled(self, batch: RolloutBatch) -> list[Tensor]:
        """Returns each epoch's minibatches, as rows of sequence indices. All are drawn before GAIL draws anything."""
        size = max(1, self.hyper.batch_size // batch.sequence_length)
        count = len(batch.sequences)
        orders = [torch.randperm(count, device=batch.device) for _ in range(self.hyper.num_epoch)]
        return [order[: count // size * size].view(-1, size) for order in orders]

    def _take_steps(
        self,
        batch: RolloutBatch,
        epochs: list[Tensor],
        steps: Callable[[Tensor], Iterator[Tagged]],
        *,
        with_signals: bool,
    ) -> Report:
        seen: list[Tagged] = []
        for minibatches in epochs:
            for sequences, losses in zip(minibatches, steps(minibatches), strict=True):
                seen.append(losses | self._rewards.learn_from(batch, sequences) if with_signals else losses)
                if self.stopping.is_set():
                    return {}
        stacked = {tag: torch.stack([losses[tag] for losses in seen]) for tag in seen[0]}
        if POLICY_LOSS in stacked:
            stacked[POLICY_LOSS].abs_()
        return dict(zip(stacked, torch.stack(list(stacked.values())).tolist(), strict=True))

    @torch.no_grad()
    def _policy_change(self, batch: RolloutBatch, targets: Targets, rates: Rates) -> Report:
        """Measures the policy after the update on evenly spread steps, which leaves the gradient steps as they are."""
        count, length = len(batch.sequences), batch.sequence_length
        wanted = max(1, min(len(batch) // _MEASURED_SHARE, _MOST_MEASURED, batch.rows_per_pass) // length)
        inputs = batch.inputs(torch.arange(0, count, max(1, count // wanted), device=batch.device)[:wanted])
        log_ratio = evaluate(self.actor, inputs, length).log_probs - targets.anchor_log_probs[inputs.steps]
        kl, clipped = (mean_of_real(rows, inputs.real) for rows in maths.policy_change(log_ratio, rates.epsilon))
        return {"Policy/KL Divergence": [kl.item()], "Policy/Clip Fraction": [clipped.item()]}

    def _anchor(self, batch: RolloutBatch) -> Tensor:
        """Returns the log-probabilities that the clip starts from: as acted, or as now for older weights' steps."""
        rollout = batch.rollout
        stale = rollout.records.version[rollout.steps.record] < self.version
        anchor = batch.log_probs.clone()
        if stale.any():
            sequences = np.flatnonzero(stale[rollout.sequences].any(axis=1))
            size = max(1, batch.rows_per_pass // batch.sequence_length)
            for some in np.split(sequences, range(size, len(sequences), size)):
                inputs = batch.inputs(batch.tensor(some))
                log_probs = evaluate(self.actor, inputs, batch.sequence_length).log_probs
                real = slice(None) if inputs.real is None else batch.tensor(np.flatnonzero(rollout.real[some]))
                anchor[inputs.steps[real]] = log_probs[real]
        return anchor
