"""The PPO trainer: from a full buffer to new weights."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Adam

from fastagents_trainers.cloning import Cloning
from fastagents_trainers.experience import Experience
from fastagents_trainers.networks import Actor, Critic, Evaluation, SharedActorCritic, adam
from fastagents_trainers.ppo import maths
from fastagents_trainers.ppo.batch import Batch, Inputs
from fastagents_trainers.ppo.rewards import RolloutRewards
from fastagents_trainers.ppo.values import CriticMemory
from fastagents_trainers.rollout import Rollout, RolloutBuffer
from fastagents_trainers.schedules import LEARNING_RATE_FLOOR, scheduled
from fastagents_trainers.settings import PPOHyperparameters
from fastagents_trainers.signals import make_signals
from fastagents_trainers.trainer import Report, Setup, Trainer

ACTION_SCALE = 3.0  # Unity gets a third of the sampled action


@dataclass(frozen=True, slots=True)
class Targets:
    """What the epochs of one update aim at, by step."""

    anchor_log_probs: Tensor  # [steps, components]
    advantage: Tensor  # [steps, components], standardised and weighted by importance
    returns: Tensor  # [steps, signals]
    critic_memory: Tensor | None  # [sequences, memory size]


@dataclass(frozen=True, slots=True)
class Rates:
    learning_rate: float
    epsilon: float
    beta: float


class PPOTrainer(Trainer[Rollout]):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        spec, settings, device = setup.spec, setup.settings, setup.device
        assert isinstance(settings.hyperparameters, PPOHyperparameters)
        self.hyper = settings.hyperparameters
        network, names = settings.network_settings, list(settings.reward_signals)
        self.critic: Critic | SharedActorCritic
        if self.hyper.shared_critic:
            self.actor = self.critic = SharedActorCritic(spec, network, names).to(device)
        else:
            self.actor, self.critic = Actor(spec, network).to(device), Critic(spec, network, names).to(device)
        self.networks = nn.ModuleList(dict.fromkeys([self.actor, self.critic]))
        self.optimizer = adam(self.networks.parameters(), self.hyper.learning_rate, device)
        self.signals = make_signals(spec, settings, setup.demonstrations, device, ACTION_SCALE)
        self.cloning = (
            Cloning(self.actor, settings, setup.demonstrations, device, ACTION_SCALE)
            if settings.behavioral_cloning
            else None
        )
        self._rewards = RolloutRewards(self.signals, device)
        self._critic_memory = CriticMemory(self.critic.memory_size)
        sequence_length = network.memory.sequence_length if network.memory else None
        self._buffer = RolloutBuffer(self.steps_per_update, settings.time_horizon, sequence_length)

    @property
    def steps_per_update(self) -> int:
        """A buffer smaller than one minibatch would teach nothing."""
        return max(self.hyper.buffer_size, self.hyper.batch_size)

    def add(self, experience: Experience) -> None:
        self._buffer.add(experience)

    def due(self, step: int) -> bool:
        return self._buffer.full

    def take(self) -> Rollout:
        return self._buffer.take()

    def update(self, work: Rollout, step: int) -> Report:
        batch = Batch(work, self.setup.device)
        rates = self.rates(step)
        targets, report = self.prepare(batch)
        report |= self._epochs(batch, targets, rates)
        report |= {
            "Policy/Learning Rate": [rates.learning_rate],
            "Policy/Epsilon": [rates.epsilon],
            "Policy/Beta": [rates.beta],
        }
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
    def prepare(self, batch: Batch) -> tuple[Targets, Report]:
        """Normalisers, rewards, values and advantages, in ML-Agents' order."""
        settings = self.setup.settings
        if settings.network_settings.normalize:
            vectors = [sensor[batch.record] if sensor.dim() == 2 else sensor[:0] for sensor in batch.obs]
            self.actor.update_normalizers(vectors)
            if self.critic is not self.actor:
                self.critic.update_normalizers(vectors)
        rewards = self._rewards.pay(batch)
        record_values, critic_memory = self._values(batch)
        values = record_values[batch.record]
        next_values = record_values[batch.next_record] * ~(batch.truly_ended[:, None] & self._rewards.stops_at_end)
        advantages = maths.advantages(
            rewards, values, next_values, batch.cut, self._rewards.gamma, self.hyper.lambd, settings.time_horizon
        )
        anchor = self._anchor(batch)
        advantage = maths.standardized(advantages.mean(1), batch.padding)[:, None]
        targets = Targets(
            anchor, advantage * maths.importance(anchor, batch.log_probs), advantages + values, critic_memory
        )
        estimates = zip(self.signals, values.mean(0).tolist(), strict=True)
        report = {f"Policy/{name.capitalize()} Value Estimate": [value] for name, value in estimates}
        return targets, report | self._rewards.report(batch, rewards)

    def losses(self, inputs: Inputs, targets: Targets, sequences: Tensor, rates: Rates) -> maths.Losses:
        length = len(inputs.steps) // len(sequences)
        if isinstance(self.critic, SharedActorCritic):
            evaluation, values = self.critic.evaluate_with_values(
                inputs.obs, inputs.allowed, inputs.continuous, inputs.discrete, inputs.memory, length
            )
        else:
            evaluation = self._evaluate(inputs, length)
            memory = None if targets.critic_memory is None else targets.critic_memory[sequences]
            values, _ = self.critic.values(inputs.obs, memory, length)
        return maths.losses(
            evaluation,
            values,
            anchor_log_probs=targets.anchor_log_probs.index_select(0, inputs.steps),
            advantage=targets.advantage.index_select(0, inputs.steps),
            returns=targets.returns.index_select(0, inputs.steps),
            real=inputs.real,
            epsilon=rates.epsilon,
            beta=rates.beta,
        )

    def modules(self) -> dict[str, nn.Module | Adam]:
        of_signals = {key: module for signal in self.signals.values() for key, module in signal.modules().items()}
        return {
            "Policy": self.actor,
            "Optimizer:value_optimizer": self.optimizer,
            "Optimizer:critic": self.critic,
            **of_signals,
        }

    def extra_state(self) -> dict[str, Any]:
        state: dict[str, Any] = {"signals": {name: signal.extra_state() for name, signal in self.signals.items()}}
        return state | ({"cloning": self.cloning.extra_state()} if self.cloning else {})

    def load_extra_state(self, state: Mapping[str, Any]) -> None:
        for name, saved in state.get("signals", {}).items():
            if name in self.signals:
                self.signals[name].load_extra_state(saved)
        if self.cloning and "cloning" in state:
            self.cloning.load_extra_state(state["cloning"])

    def _epochs(self, batch: Batch, targets: Targets, rates: Rates) -> Report:
        self.optimizer.param_groups[0]["lr"] = rates.learning_rate
        size = max(1, self.hyper.batch_size // batch.sequence_length)
        count = len(batch.sequences)
        seen: defaultdict[str, list[Tensor]] = defaultdict(list)
        for _ in range(self.hyper.num_epoch):
            for sequences in torch.randperm(count, device=batch.device)[: count // size * size].view(-1, size):
                if self.stopping.is_set():
                    break
                inputs = batch.inputs(sequences)
                losses = self.losses(inputs, targets, sequences, rates)
                self.optimizer.zero_grad()
                losses.total.backward()
                self.optimizer.step()
                seen["Losses/Policy Loss"].append(losses.policy.detach())
                seen["Losses/Value Loss"].append(losses.value.detach())
                if self._rewards.learning:
                    rows = batch.for_signals(inputs, with_next=self._rewards.needs_next_obs)
                    for signal in self._rewards.learning:
                        for tag, value in signal.update(rows).items():
                            seen[tag].append(value)
        stacked = {tag: torch.stack(values) for tag, values in seen.items()}
        return {tag: (v.abs() if tag == "Losses/Policy Loss" else v).tolist() for tag, v in stacked.items()}

    def _evaluate(self, inputs: Inputs, length: int) -> Evaluation:
        return self.actor.evaluate(
            inputs.obs, inputs.allowed, inputs.continuous, inputs.discrete, inputs.memory, length
        )

    def _values(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        """Each record's values, and the critic's memory at the start of each sequence."""
        if not self.critic.memory_size:
            return torch.cat([self.critic.values(obs)[0] for obs in batch.record_passes()]), None
        features = torch.cat([self.critic.features(obs) for obs in batch.record_passes()])
        values, before = self._critic_memory.roll(batch, features, self.critic.values_from, len(self.signals))
        return values, before[batch.record[batch.sequences[:, 0]]]

    def _anchor(self, batch: Batch) -> Tensor:
        """The log-probabilities that the clip is measured from: as acted, or as now for steps of older weights."""
        rollout = batch.rollout
        stale = rollout.records.version[rollout.steps.record] < self.version
        anchor = batch.log_probs.clone()
        if stale.any():
            sequences = batch.tensor(np.flatnonzero(stale[rollout.sequences].any(axis=1)))
            for some in sequences.split(max(1, batch.rows_per_pass // batch.sequence_length)):
                inputs = batch.inputs(some)
                log_probs = self._evaluate(inputs, batch.sequence_length).log_probs
                real = slice(None) if inputs.real is None else inputs.real.bool()
                anchor[inputs.steps[real]] = log_probs[real]
        return anchor
