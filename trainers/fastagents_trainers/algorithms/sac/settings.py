"""SAC has these hyperparameters."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from fastagents_trainers.algorithms.off_policy.settings import OffPolicyHyperparameters
from fastagents_trainers.settings.rules import Follows, NonNegative, Positive


@dataclass(frozen=True)
class SACHyperparameters(OffPolicyHyperparameters):
    tau: NonNegative = 0.005
    steps_per_update: Positive = 1.0
    save_replay_buffer: bool = False
    init_entcoef: NonNegative = 1.0
    reward_signal_steps_per_update: Annotated[Positive, Follows("steps_per_update")] = 1.0

    descriptions: ClassVar = {"init_entcoef": "How much random actions are encouraged at first. It then tunes itself."}
