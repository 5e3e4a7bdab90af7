"""The PPO trainer has a critic that sees what its own agent sees."""

from functools import cached_property

import torch

from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.algorithms.on_policy.trainer import OnPolicyTrainer
from fastagents_trainers.algorithms.on_policy.update_step import EagerStep, UpdateStep
from fastagents_trainers.algorithms.on_policy.values import CriticMemory, Estimates
from fastagents_trainers.algorithms.ppo.fused import FusedStep
from fastagents_trainers.algorithms.ppo.settings import PPOHyperparameters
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
        return EagerStep(self.actor, self.critic, self.optimizer, self.smoothness)

    def _estimate(self, batch: RolloutBatch) -> Estimates:
        if not self.critic.memory_size:
            return Estimates(torch.cat([self.critic.values(obs)[0] for obs in batch.record_passes()]), None)
        features = torch.cat([self.critic.features(obs) for obs in batch.record_passes()])
        return Estimates(*self._critic_memory.values(batch, features, self.critic.values_from, len(self.signals)))
