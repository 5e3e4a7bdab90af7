"""Checks that a checkpoint fits the game and the config, and says what changed in the words of Unity and the YAML."""

import re
from collections.abc import Mapping
from typing import Any

from torch import Tensor

from fastagents.results.checkpoints import Checkpoint
from fastagents.results.mlagents_game import saved_actions
from fastagents_comms.specs import ActionSpec, BehaviorSpec, ObservationSpec, ObservationType, sensors_moved
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.policy_spec import PolicySpec

Traits = dict[str, object]  # by the subject of a sentence, such as "hidden_units"

_LAYER = re.compile(r"network_body\._body_endoder\.(seq_)?layers\.\d+\.bias")
_FIRST_LAYER = "network_body._body_endoder.seq_layers.0.weight"
_MEANS = "action_model._continuous_distribution.mu.weight"
_SQUASHED = "action_model._continuous_distribution.log_sigma.weight"
_GREEDY = "action_model._discrete_distribution.exploration"
_WIDTHS = ("hidden_units", "memory_size")


def mismatch(modules: state.Modules, now: PolicySpec, checkpoint: Checkpoint, before: PolicySpec | None) -> str | None:
    """Says what keeps the checkpoint from filling `modules`, or returns None. `before` is its policy spec, if any.

    Weights of the right shapes do not fit either if the sensors that feed them have changed.
    """
    differing = state.differences(modules, checkpoint.modules)
    changes = _sensor_changes(before.spec, now.spec) if before else []
    if not (differing or changes):
        return None
    if before:
        changes += _changes(_described(before), _described(now))
    else:
        ours = state.save({"Policy": modules["Policy"]})["Policy"]
        changes += _changes(_measured(checkpoint.modules["Policy"]), _measured(ours))
    if changes:
        return "; ".join(changes)
    if "Policy" in differing:
        return "its sensors, network_settings or trainer_type are not what they were"
    return "trainer_type or shared_critic is not what it was"


def game_changes(before: BehaviorSpec, now: BehaviorSpec) -> list[str]:
    return _sensor_changes(before, now) + _changes(_actions(before.action_spec), _actions(now.action_spec))


def network_changes(
    modules: state.Modules, now: PolicySpec, checkpoint: Checkpoint, before: PolicySpec | None
) -> tuple[list[str], list[str]]:
    """Returns the changes of the config that the policy can be carried over, and then those that it cannot."""
    saved, ours = checkpoint.modules["Policy"], state.save({"Policy": modules["Policy"]})["Policy"]
    old, new = (_described(before), _described(now)) if before else (_measured(saved), _measured(ours))
    specs = [now.spec, before.spec] if before else [now.spec]
    has_vectors = all(any(len(sensor.shape) == 1 for sensor in spec.observation_specs) for spec in specs)
    has_hyper = [any("hypernet" in name for name in policy) for policy in (saved, ours)]
    carried: list[str] = []
    broken: list[str] = []
    for name in (*_WIDTHS, "num_layers", "vis_encode_type", *["normalize"] * has_vectors):
        if changes := _changes(old, {key: value for key, value in new.items() if key == name}):
            was, size = old[name], new[name]
            if not (name in _WIDTHS and isinstance(was, int) and isinstance(size, int) and size > was):
                broken += changes
            elif name == "hidden_units" and all(has_hyper) and size % was:
                broken += [f"{changes[0]}, and with a goal sensor only a multiple keeps the bot exactly"]
            else:
                carried += changes
    if has_hyper[0] and now.network.goal_conditioning_type == "none":
        broken.append("goal_conditioning_type was hyper and is now none")
    change = f"trainer_type was {before.trainer_type if before else 'another'} and is now {now.trainer_type}"
    if _MEANS in saved and _MEANS in ours and (_SQUASHED in saved) != (_SQUASHED in ours):
        broken.append(f"{change}, which makes continuous actions in another way")
    elif (_GREEDY in saved) != (_GREEDY in ours):
        broken.append(f"{change}, which makes its choices in another way")
    return carried, broken


def _changes(before: Traits, now: Traits) -> list[str]:
    changed = [name for name in now if name in before and before[name] != now[name]]
    return [f"{name} was {_shown(before[name])} and is now {_shown(now[name])}" for name in changed]


def _shown(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) or value is None else str(value)


def _sensor_changes(before: BehaviorSpec, now: BehaviorSpec) -> list[str]:
    """Describes how the sensors changed. One may be renamed, but not moved: Unity orders them by name."""
    old, new = before.observation_specs, now.observation_specs
    if not sensors_moved(before, now) and list(map(_form, old)) == list(map(_form, new)):
        return []
    return [f"the sensors were {', '.join(map(_sensor, old))} and are now {', '.join(map(_sensor, new))}"]


def _form(sensor: ObservationSpec) -> tuple[object, ...]:
    """Returns the part of a sensor's shape that weights depend on, which excludes a buffer sensor's capacity."""
    return ("buffer", sensor.shape[1]) if len(sensor.shape) == 2 else tuple(sensor.shape)


def _sensor(sensor: ObservationSpec) -> str:
    return f"'{sensor.name}' ({'x'.join(map(str, sensor.shape))})"


def _actions(actions: ActionSpec) -> Traits:
    branches = [int(size) for size in actions.discrete_branches]
    return {"Continuous Actions": actions.continuous_size, "Discrete Branches": branches}


def _described(policy_spec: PolicySpec) -> Traits:
    """Returns the traits that a policy spec states, without the settings that have no effect with its sensors."""
    network, actions, sensors = policy_spec.network, policy_spec.spec.action_spec, policy_spec.spec.observation_specs
    goals = [sensor.name for sensor in sensors if sensor.observation_type == ObservationType.GOAL_SIGNAL]
    traits = _actions(actions) | {
        "the list of goal sensors": goals,
        "trainer_type": policy_spec.trainer_type,
        "normalize": network.normalize,
        "hidden_units": network.hidden_units,
        "num_layers": network.num_layers,
        "memory_size": network.memory and network.memory.memory_size,
    }
    if any(len(sensor.shape) == 3 for sensor in sensors):
        traits["vis_encode_type"] = network.vis_encode_type
    if goals:
        traits["goal_conditioning_type"] = network.goal_conditioning_type
    return traits


def _measured(policy: Mapping[str, Tensor]) -> Traits:
    """Reads the traits off the weights, for a checkpoint of mlagents-learn, which does not describe itself."""
    memory = policy.get("network_body.lstm.lstm.weight_hh_l0")
    traits = _actions(saved_actions(policy)) | {
        "normalize": any(name.endswith("running_mean") for name in policy),
        "memory_size": None if memory is None else 2 * memory.shape[1],
    }
    if biases := [bias for name, bias in policy.items() if _LAYER.fullmatch(name)]:
        traits |= {"hidden_units": len(biases[0]), "num_layers": len(biases)}
    only_vectors = not any("processors" in name and name.endswith("weight") for name in policy)
    if only_vectors and _FIRST_LAYER in policy:
        traits["the total size of the observations"] = policy[_FIRST_LAYER].shape[1]
    return traits
