"""Drives a Unity build from a user's own Python: ML-Agents' low-level API, Gymnasium, PettingZoo and side channels."""

import importlib
from typing import TYPE_CHECKING, Any

from mlagents_envs.base_env import (
    ActionSpec,
    ActionTuple,
    BaseEnv,
    BehaviorSpec,
    DecisionStep,
    DecisionSteps,
    DimensionProperty,
    ObservationSpec,
    ObservationType,
    TerminalStep,
    TerminalSteps,
)
from mlagents_envs.exception import (
    UnityActionException,
    UnityCommunicationException,
    UnityCommunicatorStoppedException,
    UnityEnvironmentException,
    UnityException,
    UnityObservationException,
    UnitySideChannelException,
    UnityTimeOutException,
    UnityWorkerInUseException,
)

from fastagents.demo import player_command
from fastagents.envs.channels import (
    EngineConfig,
    EngineConfigurationChannel,
    EnvironmentParametersChannel,
    FloatPropertiesChannel,
    RawBytesChannel,
    StatsAggregationMethod,
    StatsSideChannel,
)
from fastagents.envs.environment import UnityEnvironment
from fastagents_comms.channels import IncomingMessage, OutgoingMessage, SideChannel

DEMO = tuple(player_command())  # as `file_name`, it starts the built-in player

# The names that need a further library are left out, so that `import *` works without it.
__all__ = [
    "DEMO",
    "ActionSpec",
    "ActionTuple",
    "BaseEnv",
    "BehaviorSpec",
    "DecisionStep",
    "DecisionSteps",
    "DimensionProperty",
    "EngineConfig",
    "EngineConfigurationChannel",
    "EnvironmentParametersChannel",
    "FloatPropertiesChannel",
    "IncomingMessage",
    "ObservationSpec",
    "ObservationType",
    "OutgoingMessage",
    "RawBytesChannel",
    "SideChannel",
    "StatsAggregationMethod",
    "StatsSideChannel",
    "TerminalStep",
    "TerminalSteps",
    "UnityActionException",
    "UnityCommunicationException",
    "UnityCommunicatorStoppedException",
    "UnityEnvironment",
    "UnityEnvironmentException",
    "UnityException",
    "UnityObservationException",
    "UnitySideChannelException",
    "UnityTimeOutException",
    "UnityWorkerInUseException",
]

_MODULES = {
    "GymEnv": "single",
    "VectorEnv": "vector",
    "ParallelEnv": "parallel",
    "SB3VecEnv": "sb3",
    "export_policy": "export",
}
_PACKAGES = {"gymnasium": "gymnasium", "pettingzoo": "pettingzoo", "stable_baselines3": "stable-baselines3"}

if TYPE_CHECKING:
    from fastagents.envs.export import export_policy as export_policy
    from fastagents.envs.parallel import ParallelEnv as ParallelEnv
    from fastagents.envs.sb3 import SB3VecEnv as SB3VecEnv
    from fastagents.envs.single import GymEnv as GymEnv
    from fastagents.envs.vector import VectorEnv as VectorEnv
else:

    def __getattr__(name: str) -> Any:
        """Loads Gymnasium, PettingZoo and torch only for the names that need them."""
        if name not in _MODULES:
            raise AttributeError(f"module 'fastagents.envs' has no attribute '{name}'")
        try:
            return getattr(importlib.import_module(f"fastagents.envs.{_MODULES[name]}"), name)
        except ModuleNotFoundError as error:
            if not (package := _PACKAGES.get(str(error.name).partition(".")[0])):
                raise
            raise ModuleNotFoundError(f"{name} needs {package}. Run: pip install {package}", name=error.name) from None
