"""Checks a user's actions before they go to the game, which checks none."""

from typing import Any

import numpy as np
from mlagents_envs.exception import UnityActionException
from numpy.typing import NDArray

from fastagents_comms.specs import ActionSpec


def check_actions(name: str, spec: ActionSpec, count: int, continuous: NDArray[Any], discrete: NDArray[Any]) -> None:
    """Raises unless the arrays hold a valid action for each of `count` agents."""
    for kind, values, size in (
        ("continuous", continuous, spec.continuous_size),
        ("discrete", discrete, len(spec.discrete_branches)),
    ):
        if values.shape != (count, size):
            raise UnityActionException(
                f"Behavior '{name}' needs {kind} actions of the shape {(count, size)}, with one row for each agent, "
                f"but was given {values.shape}."
            )
    if not np.isfinite(continuous).all():
        raise UnityActionException(f"A continuous action for '{name}' is NaN or infinite. Has the policy diverged?")
    if discrete.size and ((discrete < 0) | (discrete >= spec.discrete_branches) | (discrete % 1 != 0)).any():
        raise UnityActionException(
            f"A discrete action for '{name}' is no choice of its branch. Give whole numbers from 0 to below "
            f"{list(spec.discrete_branches)}."
        )
