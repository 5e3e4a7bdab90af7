"""Every algorithm with a replay buffer has these hyperparameters."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

from fastagents_trainers.settings import RATE_HELP, RATE_SCHEDULE_HELP, Hyperparameters
from fastagents_trainers.settings.rules import Amount, Count, NonNegative, Schedule


@dataclass(frozen=True)
class OffPolicyHyperparameters:
    learning_rate: NonNegative = 3e-4
    learning_rate_schedule: Schedule = "constant"
    batch_size: Count = 128
    buffer_size: Count = 50000
    buffer_init_steps: Amount = 0

    descriptions: ClassVar = {
        "learning_rate": RATE_HELP,
        "learning_rate_schedule": RATE_SCHEDULE_HELP,
        "batch_size": "Steps drawn from the replay buffer for each gradient step.",
        "buffer_size": "Steps that the replay buffer remembers. It should span many episodes.",
        "buffer_init_steps": "Steps gathered before learning starts.",
        "tau": "Share of the way that the target network moves toward the trained one. Usually 0.005 to 0.01.",
        "steps_per_update": "Agent steps for each gradient step. Higher runs faster and learns less from each step.",
        "save_replay_buffer": "Save the replay buffer with the run, so that --resume starts with it. It can be large.",
        "reward_signal_steps_per_update": "Agent steps for each update of curiosity, RND or GAIL.",
    }


class ReplayHyperparameters(Hyperparameters, Protocol):
    """The off-policy trainer reads these. Each algorithm declares them where its `configuration.yaml` lists them."""

    @property
    def buffer_init_steps(self) -> int: ...
    @property
    def steps_per_update(self) -> float: ...
    @property
    def reward_signal_steps_per_update(self) -> float: ...
    @property
    def save_replay_buffer(self) -> bool: ...
