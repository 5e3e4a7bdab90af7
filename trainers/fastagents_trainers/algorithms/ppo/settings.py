"""PPO has these hyperparameters."""

from dataclasses import dataclass
from typing import ClassVar

from fastagents_trainers.algorithms.on_policy.settings import ClippedObjective, OnPolicyHyperparameters


@dataclass(frozen=True)
class _CriticChoice(ClippedObjective):
    shared_critic: bool = False


@dataclass(frozen=True)
class PPOHyperparameters(OnPolicyHyperparameters, _CriticChoice):
    """Adds `shared_critic`. Inheriting it puts it before the schedules, where `configuration.yaml` has it."""

    descriptions: ClassVar = {
        "shared_critic": "Let the policy and the value estimate share their layers, which saves time with images."
    }
