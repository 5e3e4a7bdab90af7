"""The PPO trainer: a critic that sees what its own agent sees."""

import torch

from fastagents_trainers.gpu.capture import captures
from fastagents_trainers.networks import Actor, Critic, SharedActorCritic
from fastagents_trainers.ppo.batch import Batch
from fastagents_trainers.ppo.captured import CapturedDescent
from fastagents_trainers.ppo.descent import Descent, EagerDescent
from fastagents_trainers.ppo.fused import FusedDescent
from fastagents_trainers.ppo.on_policy import OnPolicyTrainer
from fastagents_trainers.ppo.values import CriticMemory, Estimates
from fastagents_trainers.settings import PPOHyperparameters
from fastagents_trainers.trainer import Setup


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

    def _make_descent(self) -> Descent:
        if captures(self.setup.device):
            return CapturedDescent(self.actor, self.critic, self.optimizer, self.setup.device)
        if FusedDescent.suits(self.actor, self.setup.device):
            memory = self.setup.settings.network_settings.memory
            length = memory.sequence_length if memory else 1
            return FusedDescent(
                self.actor, self.critic, self.optimizer, max(1, self.hyper.batch_size // length), length
            )
        return EagerDescent(self.actor, self.critic, self.optimizer)

    def _estimate(self, batch: Batch) -> Estimates:
        if not self.critic.memory_size:
            return Estimates(torch.cat([self.critic.values(obs)[0] for obs in batch.record_passes()]), None)
        features = torch.cat([self.critic.features(obs) for obs in batch.record_passes()])
        return Estimates(*self._critic_memory.values(batch, features, self.critic.values_from, len(self.signals)))
