"""The POCA trainer: returns come from the group's value, and advantages are measured from each member's baseline."""

import numpy as np
import torch

from fastagents_trainers.networks import Actor
from fastagents_trainers.poca.critic import GroupCritic
from fastagents_trainers.poca.descent import GroupDescent
from fastagents_trainers.poca.rollout import GroupBuffer
from fastagents_trainers.poca.sets import SetMaker
from fastagents_trainers.ppo.batch import Batch
from fastagents_trainers.ppo.descent import Descent
from fastagents_trainers.ppo.on_policy import OnPolicyTrainer
from fastagents_trainers.ppo.values import CriticMemory, Estimates
from fastagents_trainers.trainer import Setup


class POCATrainer(OnPolicyTrainer):
    trains_groups = True
    adam_key = "Optimizer:adam"
    buffer_type = GroupBuffer

    def __init__(self, setup: Setup) -> None:
        network = setup.settings.network_settings
        actor = Actor(setup.spec, network).to(setup.device)
        self.critic = GroupCritic(setup.spec, network, setup.settings.reward_signals).to(setup.device)
        super().__init__(setup, actor, self.critic)
        self._critic_memory = CriticMemory(self.critic.memory_size)

    def _make_descent(self) -> Descent:
        return GroupDescent(self.actor, self.critic, self.optimizer, self.setup)

    def _estimate(self, batch: Batch) -> Estimates:
        """Mates arrive side by side, so a pass in order of arrival encodes nearly every record just once."""
        critic, sets = self.critic, SetMaker(batch, self.setup)
        critic.note_group_size(sets.largest)
        count, rows = len(batch.rollout.records), max(1, batch.rows_per_pass // sets.largest)
        passes = (critic.features(sets.of(records)) for records in np.split(np.arange(count), range(rows, count, rows)))
        if critic.memory_size:
            features = torch.cat(list(passes))
            both, memory = self._critic_memory.values(batch, features, critic.values_from, 2 * len(self.signals))
        else:
            both, memory = torch.cat([critic.values_from(features)[0] for features in passes]), None
        values, baselines = both.chunk(2, 1)
        return Estimates(values, memory, baselines)
