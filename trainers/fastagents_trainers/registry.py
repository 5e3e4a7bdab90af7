"""The table of algorithms. It names trainers by path, so that reading a config never imports torch."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from fastagents_trainers.settings import (
    DQNHyperparameters,
    Hyperparameters,
    OnPolicyHyperparameters,
    PPOHyperparameters,
    SACHyperparameters,
)


@dataclass(frozen=True)
class Algorithm:
    hyperparameters: type[Hyperparameters]
    trainer: str  # "module:Class"
    off_policy: bool = False  # it learns as well from older weights' steps, so players need not pause for updates


ALGORITHMS: dict[str, Algorithm] = {
    "ppo": Algorithm(PPOHyperparameters, "fastagents_trainers.ppo.trainer:PPOTrainer"),
    "poca": Algorithm(OnPolicyHyperparameters, "fastagents_trainers.poca.trainer:POCATrainer"),
    "sac": Algorithm(SACHyperparameters, "fastagents_trainers.sac.trainer:SACTrainer", off_policy=True),
    "dqn": Algorithm(DQNHyperparameters, "fastagents_trainers.dqn.trainer:DQNTrainer", off_policy=True),
}


def trainer_class(name: str) -> type[Any]:
    """Imports the trainer of a `trainer_type`."""
    trainer: type[Any] = resolve_name(ALGORITHMS[name].trainer)
    return trainer
