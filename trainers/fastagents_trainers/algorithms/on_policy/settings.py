"""PPO and POCA share these hyperparameters."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from fastagents_trainers.settings import RATE_HELP, RATE_SCHEDULE_HELP
from fastagents_trainers.settings.rules import Count, Follows, NonNegative, Schedule


@dataclass(frozen=True)
class ClippedObjective:
    batch_size: Count = 1024
    buffer_size: Count = 10240
    learning_rate: NonNegative = 3e-4
    beta: float = 5e-3
    epsilon: NonNegative = 0.2
    lambd: NonNegative = 0.95
    num_epoch: Count = 3


@dataclass(frozen=True)
class OnPolicyHyperparameters(ClippedObjective):
    """Holds POCA's hyperparameters, all of which PPO has too."""

    learning_rate_schedule: Schedule = "linear"
    beta_schedule: Annotated[Schedule, Follows("learning_rate_schedule")] = "linear"
    epsilon_schedule: Annotated[Schedule, Follows("learning_rate_schedule")] = "linear"

    descriptions: ClassVar = {
        "batch_size": "Steps in each gradient step. Usually 32 to 512 for discrete actions, and more for continuous.",
        "buffer_size": "Steps gathered for each update. Make it several times batch_size.",
        "learning_rate": RATE_HELP,
        "beta": "How much random actions are encouraged. Raise it if Policy/Entropy drops before the reward rises.",
        "epsilon": "How far one update may move the policy. Usually 0.1 to 0.3.",
        "lambd": "Near 1, learning trusts the rewards that came; lower, its own estimates. Usually 0.9 to 0.95.",
        "num_epoch": "Passes over the buffer in each update. Usually 3 to 10.",
        "learning_rate_schedule": RATE_SCHEDULE_HELP,
        "beta_schedule": "linear lowers beta until max_steps; constant keeps it.",
        "epsilon_schedule": "linear moves epsilon toward 0.1 until max_steps; constant keeps it.",
    }
