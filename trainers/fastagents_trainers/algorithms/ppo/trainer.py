"""The PPO trainer has a critic that sees what its own agent sees."""

from functools import cached_property, partial
from itertools import tee

import torch

from fastagents_trainers.algorithms.base.trainer import Report, Setup
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.algorithms.on_policy.trainer import OnPolicyTrainer
from fastagents_trainers.algorithms.on_policy.update_step import EagerStep, Rates, Targets, UpdateStep
from fastagents_trainers.algorithms.on_policy.values import CriticMemory, Estimates
from fastagents_trainers.algorithms.ppo.fused import FusedStep
from fastagents_trainers.algorithms.ppo.separate import SeparateStep
from fastagents_trainers.algorithms.ppo.settings import PPOHyperparameters
from fastagents_trainers.devices.capture import captures
from fastagents_trainers.networks import Actor, Critic, SharedActorCritic


class PPOTrainer(OnPolicyTrainer):
    adam_key = "Optimizer:value_optimizer"

    def __init__(self, setup: Setup) -> None:
        spec, settings, device = setup.spec, setup.settings, setup.device
        assert isinstance(settings.hyperparameters, PPOHyperparameters)
        network, names = settings.network_settings, list(settings.reward_signals)
        actor: Actor
        self.critic: Critic | SharedActorCritic
        if settings.hyperparameters.shared_critic:
            actor = self.critic = SharedActorCritic(spec, network, names).to(device)
        else:
            actor, self.critic = Actor(spec, network).to(device), Critic(spec, network, names).to(device)
        super().__init__(setup, actor, self.critic)
        self._critic_memory = CriticMemory(self.critic.memory_size)

    @cached_property
    def update_step(self) -> UpdateStep:
        if FusedStep.suits(self.actor, self.setup.device):
            memory = self.setup.settings.network_settings.memory
            length = memory.sequence_length if memory else 1
            sequences = max(1, self.hyper.batch_size // length)
            return FusedStep(self.actor, self.critic, self.optimizer, sequences, length, self.smoothness)
        if isinstance(self.critic, Critic) and self.setup.device.type == "cpu" and not captures(self.setup.device):
            return SeparateStep(self.actor, self.critic, self.optimizer, self.smoothness)
        return EagerStep(self.actor, self.critic, self.optimizer, self.smoothness)

    def _epochs(self, batch: RolloutBatch, targets: Targets, rates: Rates) -> Report:
        """A critic of its own has fixed targets, so its steps give the same weights after the actor's as beside."""
        step = self.update_step
        if not (self.may_defer and isinstance(step, FusedStep | SeparateStep) and self.critic is not self.actor):
            return super()._epochs(batch, targets, rates)
        now, later = tee(self._shuffled(batch))
        steps = partial(step.steps, batch, targets, rates)
        signals_now = any(signal.draws_numbers for signal in self.signals.values())
        self.deferred = partial(
            self._take_steps, batch, later, partial(steps, only="critic"), with_signals=not signals_now
        )
        return self._take_steps(batch, now, partial(steps, only="actor"), with_signals=signals_now)

    def _estimate(self, batch: RolloutBatch) -> Estimates:
        if not self.critic.memory_size:
            return Estimates(torch.cat([self.critic.values(obs)[0] for obs in batch.record_passes()]), None)
        features = torch.cat([self.critic.features(obs) for obs in batch.record_passes()])
        return Estimates(*self._critic_memory.values(batch, features, self.critic.values_from, len(self.signals)))
