"""The PPO trainer has a critic that sees what its own agent sees."""

from functools import cached_property

import numpy as np
import torch

from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch, observation_passes
from fastagents_trainers.algorithms.on_policy.early import EarlyRows
from fastagents_trainers.algorithms.on_policy.trainer import OnPolicyTrainer
from fastagents_trainers.algorithms.on_policy.update_step import UpdateStep
from fastagents_trainers.algorithms.on_policy.values import CriticMemory, Estimates
from fastagents_trainers.algorithms.ppo.fused import FusedStep
from fastagents_trainers.algorithms.ppo.settings import PPOHyperparameters
from fastagents_trainers.algorithms.ppo.update_step import EagerStep
from fastagents_trainers.data.experience import Experience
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
        self._early_values = EarlyRows()

    @cached_property
    def update_step(self) -> UpdateStep:
        if FusedStep.suits(self.actor, self.setup.device):
            memory = self.setup.settings.network_settings.memory
            length = memory.sequence_length if memory else 1
            sequences = max(1, self.hyper.batch_size // length)
            return FusedStep(self.actor, self.critic, self.optimizer, sequences, length, self.smoothness)
        return EagerStep(self.actor, self.critic, self.optimizer, self.smoothness)

    @torch.no_grad()
    def look_ahead(self, experience: Experience) -> None:
        """A normaliser takes in the whole rollout before any value is computed, and a memory needs whole episodes."""
        super().look_ahead(experience)
        records = experience.records
        is_normalized = self.setup.settings.network_settings.normalize and any(obs.ndim == 2 for obs in records.obs)
        if not (is_normalized or self.critic.memory_size):
            values = torch.cat([self.critic.values(obs)[0] for obs in observation_passes(records, self.setup.device)])
            self._early_values.add(experience.first_serial + np.arange(len(records)), values)

    def _estimate(self, batch: RolloutBatch) -> Estimates:
        critic = self.critic
        if not critic.memory_size:
            serials = batch.rollout.serials
            values = self._early_values.take(serials, batch, lambda some: critic.values(batch.observed(some))[0])
            return Estimates(values, None)
        features = torch.cat([critic.features(obs) for obs in batch.record_passes()])
        return Estimates(*self._critic_memory.values(batch, features, critic.values_from, len(self.signals)))
