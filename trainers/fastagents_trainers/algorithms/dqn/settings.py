"""DQN has these hyperparameters."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from fastagents_trainers.algorithms.off_policy.settings import OffPolicyHyperparameters
from fastagents_trainers.settings.rules import Count, Follows, Fraction, NonNegative, Positive, Schedule


@dataclass(frozen=True)
class DQNHyperparameters(OffPolicyHyperparameters):
    gamma: Fraction = 0.99
    exploration_schedule: Schedule = "linear"
    exploration_initial_eps: Fraction = 0.1
    exploration_final_eps: Fraction = 0.05
    target_update_interval: Count = 10000
    tau: NonNegative = 0.005
    steps_per_update: Positive = 1.0
    save_replay_buffer: bool = False
    reward_signal_steps_per_update: Annotated[Positive, Follows("steps_per_update")] = 1.0

    descriptions: ClassVar = {
        "gamma": "If it is not 0.99, it replaces the gamma of the extrinsic reward signal.",
        "exploration_schedule": "linear lowers the share of random actions to the final one; constant keeps it.",
        "exploration_initial_eps": "Share of actions that are random at the start.",
        "exploration_final_eps": "Share of actions that are random at the end of the schedule.",
        "target_update_interval": "Steps after which the target network becomes an exact copy of the trained one.",
    }
