"""This table lists the algorithms. It names trainers by path, so that reading a config never imports torch."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from fastagents_trainers.algorithms.dqn.settings import DQNHyperparameters
from fastagents_trainers.algorithms.on_policy.settings import OnPolicyHyperparameters
from fastagents_trainers.algorithms.ppo.settings import PPOHyperparameters
from fastagents_trainers.algorithms.sac.settings import SACHyperparameters
from fastagents_trainers.settings import Hyperparameters, TrainerSettings


@dataclass(frozen=True)
class Algorithm:
    hyperparameters: type[Hyperparameters]
    trainer: str  # "module:Class"
    suits: str  # the games that it is for, in the description of `trainer_type`
    off_policy: bool = False  # it learns as well from older weights' steps, so players need not pause for updates


_HERE = "fastagents_trainers.algorithms"
ALGORITHMS: dict[str, Algorithm] = {
    "ppo": Algorithm(PPOHyperparameters, f"{_HERE}.ppo.trainer:PPOTrainer", "most games"),
    "poca": Algorithm(OnPolicyHyperparameters, f"{_HERE}.poca.trainer:POCATrainer", "groups"),
    "sac": Algorithm(SACHyperparameters, f"{_HERE}.sac.trainer:SACTrainer", "slow simulations", off_policy=True),
    "dqn": Algorithm(DQNHyperparameters, f"{_HERE}.dqn.trainer:DQNTrainer", "discrete actions only", off_policy=True),
}


def trainer_class(name: str) -> type[Any]:
    """Imports the trainer of a `trainer_type`."""
    trainer: type[Any] = resolve_name(ALGORITHMS[name].trainer)
    return trainer


def default_settings(trainer_type: str = TrainerSettings.trainer_type, **changes: Any) -> TrainerSettings:
    """Returns the settings of a behavior whose config gives only these keys."""
    return TrainerSettings(trainer_type, hyperparameters=ALGORITHMS[trainer_type].hyperparameters(), **changes)
