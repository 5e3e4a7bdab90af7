"""This table lists the algorithms. It names trainers by path, so that reading a config never imports torch."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import Any

from fastagents_trainers.algorithms.auto import settings as auto
from fastagents_trainers.algorithms.dqn.settings import DQNHyperparameters
from fastagents_trainers.algorithms.on_policy.settings import OnPolicyHyperparameters
from fastagents_trainers.algorithms.ppo.settings import PPOHyperparameters
from fastagents_trainers.algorithms.sac.settings import SACHyperparameters
from fastagents_trainers.settings import Hyperparameters, NetworkSettings, TrainerSettings


@dataclass(frozen=True)
class Algorithm:
    hyperparameters: type[Hyperparameters]
    trainer: str  # "module:Class"
    suits: str  # the games that it is for, in the description of `trainer_type`
    off_policy: bool = False  # it learns as well from older weights' steps, so players need not pause for updates
    network: NetworkSettings = field(default_factory=NetworkSettings)  # the defaults of `network_settings`
    # Takes the settings, the behavior's spec and whether it has groups. Returns the settings to train with, and why.
    adapt: Callable[[TrainerSettings, Any, bool], tuple[TrainerSettings, str]] | None = None


_HERE = "fastagents_trainers.algorithms"
ALGORITHMS: dict[str, Algorithm] = {
    "ppo": Algorithm(PPOHyperparameters, f"{_HERE}.ppo.trainer:PPOTrainer", "most games"),
    "poca": Algorithm(OnPolicyHyperparameters, f"{_HERE}.poca.trainer:POCATrainer", "groups"),
    "sac": Algorithm(SACHyperparameters, f"{_HERE}.sac.trainer:SACTrainer", "slow simulations", off_policy=True),
    "dqn": Algorithm(DQNHyperparameters, f"{_HERE}.dqn.trainer:DQNTrainer", "discrete actions only", off_policy=True),
    "auto": Algorithm(
        auto.AutoHyperparameters,
        f"{_HERE}.auto.trainer:AutoTrainer",
        "the fewest steps of any game, with no hyperparameters",
        off_policy=True,
        network=auto.NETWORK,
        adapt=auto.adapt,
    ),
}


def trainer_class(name: str) -> type[Any]:
    """Imports the trainer of a `trainer_type`."""
    trainer: type[Any] = resolve_name(ALGORITHMS[name].trainer)
    return trainer


def default_settings(trainer_type: str = TrainerSettings.trainer_type, **changes: Any) -> TrainerSettings:
    """Returns the settings of a behavior whose config gives only these keys."""
    algorithm = ALGORITHMS[trainer_type]
    keys: dict[str, Any] = {"network_settings": algorithm.network, **changes}
    return TrainerSettings(trainer_type, hyperparameters=algorithm.hyperparameters(), **keys)


def switched(settings: TrainerSettings, trainer_type: str) -> TrainerSettings:
    """Returns the settings for another algorithm, with its own hyperparameters and size of network."""
    if settings.trainer_type == trainer_type:
        return settings
    algorithm, old = ALGORITHMS[trainer_type], settings.network_settings
    network = replace(
        algorithm.network, memory=old.memory, vis_encode_type=old.vis_encode_type, deterministic=old.deterministic
    )
    hyperparameters = algorithm.hyperparameters()
    return replace(settings, trainer_type=trainer_type, hyperparameters=hyperparameters, network_settings=network)
