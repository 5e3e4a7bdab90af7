"""The POCA trainer takes returns from the group's value, and measures advantages from each member's baseline."""

from functools import cached_property

import numpy as np
import torch

from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.algorithms.on_policy.trainer import OnPolicyTrainer
from fastagents_trainers.algorithms.on_policy.update_step import UpdateStep
from fastagents_trainers.algorithms.on_policy.values import CriticMemory, Estimates
from fastagents_trainers.algorithms.poca.critic import GroupCritic
from fastagents_trainers.algorithms.poca.rollout import GroupBuffer
from fastagents_trainers.algorithms.poca.sets import SetMaker
from fastagents_trainers.algorithms.poca.update_step import GroupStep
from fastagents_trainers.networks import Actor


class POCATrainer(OnPolicyTrainer):
    trains_groups = True
    deferrable_share = 0.75
    adam_key = "Optimizer:adam"
    buffer_type = GroupBuffer

    def __init__(self, setup: Setup) -> None:
        network = setup.settings.network_settings
        actor = Actor(setup.spec, network).to(setup.device)
        self.critic = GroupCritic(setup.spec, network, setup.settings.reward_signals).to(setup.device)
        super().__init__(setup, actor, self.critic)
        self._critic_memory = CriticMemory(self.critic.memory_size)

    @cached_property
    def update_step(self) -> UpdateStep:
        return GroupStep(self.actor, self.critic, self.optimizer, self.setup, self.smoothness)

    def _estimate(self, batch: RolloutBatch) -> Estimates:
        """Runs the critic in order of arrival, which has mates side by side and so encodes most records once."""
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
