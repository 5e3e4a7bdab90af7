"""Exports a policy that was trained through an environment, for Unity."""

import os
from pathlib import Path
from typing import Any

from torch import nn

from fastagents.envs.game import Game
from fastagents.system.files import write_atomically
from fastagents_comms.errors import UserError
from fastagents_comms.specs import BehaviorSpec, describe
from fastagents_trainers.export.plain import plain_model


def export_policy(
    policy: Any, env: Any, path: str | os.PathLike[str], *, behavior: str | None = None, unwrapped: bool = False
) -> Path:
    """Writes an `nn.Sequential`, or a Stable-Baselines3 model with an `MlpPolicy`, as an ONNX file.

    `env` is the environment that it plays, open or closed. The file is in the form that the game's package loads.
    `unwrapped` vouches that no wrapper changed its observations or actions in training, where the model cannot tell.
    """
    if any(kind.__module__.startswith("stable_baselines3.") for kind in type(policy).__mro__):
        from fastagents.envs.sb3 import acting_network, unwrap

        policy, env = acting_network(policy, env, unwrapped=unwrapped), unwrap(env)[0]
    if not isinstance(policy, nn.Module):
        raise UserError(f"{type(policy).__name__} is neither a torch module nor a model of Stable-Baselines3.")
    if not isinstance(game := getattr(env, "__dict__", {}).get("game"), Game):
        raise UserError(
            f"{type(env).__name__} is no environment of fastagents.envs. A wrapper may change observations or actions, "
            "which Unity would not repeat. If it changes neither, give env.unwrapped."
        )
    model = plain_model(policy, _spec(game, behavior or getattr(env, "behavior", None)), game.package)
    write_atomically(Path(path), model)
    return Path(path)


def _spec(game: Game, behavior: str | None) -> BehaviorSpec:
    brains = [brain for brain in game.brains.values() if behavior in (None, brain.behavior, brain.key)]
    if len({(brain.behavior, describe(brain.spec)) for brain in brains}) != 1:
        raise UserError(f"Name the policy's behavior with behavior=. Those met so far are {list(game.brains)}.")
    return brains[0].spec
