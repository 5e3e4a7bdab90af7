"""Reads the trainer's replies as Unity does, and refuses those that Unity would throw on or misread."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastagents_comms.specs import parse_version

from .errors import Refusal
from .package import Package
from .scene import Actions, Array, Behavior, Records


def read_welcome(reply: Any, package: Package) -> Any:
    """Returns the `Welcome` in the first reply."""
    welcome = reply.input.welcome
    if not welcome.HasField("capabilities"):
        raise Refusal("The first reply has no capabilities.")
    if not re.fullmatch(r"\d+(\.\d+){1,3}", welcome.communication_version):
        raise Refusal(f"The communication version '{welcome.communication_version}' is not dotted numbers.")
    if package.version == (1, 0, 8) and (parse_version(welcome.package_version) or (0, 0, 0)) > (0, 25, 999):
        raise Refusal(f"Package 1.0.8 drops a trainer whose version is {welcome.package_version}.")
    return welcome


def read_step(reply: Any) -> Any:
    """Returns the `StepInput` in any later reply."""
    if not reply.input.HasField("step"):
        raise Refusal("A reply with status 200 has no rl_input.")
    return reply.input.step


def read_actions(entries: Sequence[Any], behavior: Behavior, asked: Sequence[Records], package: Package) -> Actions:
    """Reads one action for each decision in `asked`. With no entries at all, the agents get zeros."""
    count = sum(len(records.ids) for records in asked)
    if not entries:
        return Actions(
            np.zeros((count, behavior.continuous), np.float32), np.zeros((count, len(behavior.branches)), np.int64)
        )
    if len(entries) != count:
        raise Refusal(f"'{behavior.key}' asked for {count} decisions and got {len(entries)} actions.")

    if package.legacy_actions:
        values = _table([entry.legacy[:] for entry in entries], behavior.continuous + len(behavior.branches), "legacy")
        continuous, discrete = np.hsplit(values, [behavior.continuous])
    else:
        continuous = _table([entry.continuous[:] for entry in entries], behavior.continuous, "continuous")
        discrete = _table([entry.discrete[:] for entry in entries], len(behavior.branches), "discrete")
    actions = Actions(continuous.astype(np.float32), discrete.astype(np.int64))
    if behavior.branches:
        _check_choices(actions.discrete, behavior, asked)
    return actions


def _table(rows: list[list[float]], width: int, field: str) -> Array:
    if wrong := set(map(len, rows)) - {width}:
        raise Refusal(f"An action has {wrong.pop()} {field} values where the agent takes {width}.")
    table = np.array(rows, np.float64)
    if not np.isfinite(table).all():
        raise Refusal("An action is NaN or infinite.")
    return table


def _check_choices(discrete: Array, behavior: Behavior, asked: Sequence[Records]) -> None:
    if ((discrete < 0) | (discrete >= behavior.branches)).any():
        raise Refusal(f"A discrete action of '{behavior.key}' is outside its branches {list(behavior.branches)}.")
    starts = np.cumsum((0, *behavior.branches[:-1]))
    at = 0
    for records in asked:
        choices, at = discrete[at : at + len(records.ids)], at + len(records.ids)
        if records.forbidden is not None:
            had_a_choice = ~np.logical_and.reduceat(records.forbidden, starts, axis=1)
            if (np.take_along_axis(records.forbidden, starts + choices, axis=1) & had_a_choice).any():
                raise Refusal(f"An agent of '{behavior.key}' got an action that its mask forbids.")
