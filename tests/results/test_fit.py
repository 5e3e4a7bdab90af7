"""What is said to have changed when a checkpoint does not fit."""

from dataclasses import replace

import pytest

from fastagents.results.checkpoints import Checkpoint
from fastagents.results.compatibility import mismatch
from fastagents_comms.specs import ActionSpec, BehaviorSpec, DimensionProperty, ObservationSpec, ObservationType
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.policy_spec import PolicySpec
from fastagents_trainers.networks import Actor
from fastagents_trainers.settings import MemorySettings, NetworkSettings


def policy_spec(sensors=None, actions=(2, (3,)), trainer_type="ppo", **network):
    specs = [
        ObservationSpec(shape, (DimensionProperty.NONE,) * len(shape), ObservationType.DEFAULT, name)
        for name, shape in (sensors or {"Rays": (5,), "Vector": (3,)}).items()
    ]
    settings = replace(NetworkSettings(hidden_units=8), **network)
    return PolicySpec("B", trainer_type, BehaviorSpec(specs, ActionSpec(*actions)), settings, (3, 0, 0))


def changes(before, now, *, described=True):
    old, new = ({"Policy": Actor(one.spec, one.network, one.trainer_type == "sac")} for one in (before, now))
    return mismatch(new, now, Checkpoint(0, state.save(old), {}), before if described else None)


@pytest.mark.parametrize("described", [True, False], ids=["ours", "mlagents"])
@pytest.mark.parametrize(
    ("change", "text"),
    [
        ({}, None),
        ({"actions": (4, (3,))}, "Continuous Actions was 2 and is now 4"),
        ({"actions": (2, (3, 2))}, "Discrete Branches was [3] and is now [3, 2]"),
        ({"hidden_units": 4, "num_layers": 3}, "hidden_units was 8 and is now 4; num_layers was 2 and is now 3"),
        ({"normalize": True, "vis_encode_type": "resnet"}, "normalize was false and is now true"),
        ({"memory": MemorySettings(4, 16)}, "memory_size was none and is now 16"),
        ({"vis_encode_type": "resnet", "deterministic": True}, None),
        ({"sensors": {"Eyes": (5,), "Vector": (3,)}}, None),
    ],
)
def test_actions_and_network_keys_are_named(change, text, described):
    assert changes(policy_spec(), policy_spec(**change), described=described) == text


@pytest.mark.parametrize(
    ("sensors", "text"),
    [
        ({"Rays": (5,), "Vector": (4,)}, "'Rays' (5), 'Vector' (4)"),
        ({"Rays": (4,), "Vector": (4,)}, "'Rays' (4), 'Vector' (4)"),
        ({"Rays": (5,), "Vector": (3,), "View": (3, 20, 20)}, "'Rays' (5), 'Vector' (3), 'View' (3x20x20)"),
    ],
)
def test_sensors_are_named_even_if_the_weights_keep_their_shape(sensors, text):
    assert (
        changes(policy_spec(), policy_spec(sensors)) == f"the sensors were 'Rays' (5), 'Vector' (3) and are now {text}"
    )


def test_sensors_may_not_swap_places_but_a_buffer_may_grow():
    assert "are now 'B' (2), 'A' (2)" in changes(
        policy_spec({"A": (2,), "B": (2,)}), policy_spec({"B": (2,), "A": (2,)})
    )
    assert changes(policy_spec({"Foes": (4, 2)}), policy_spec({"Foes": (9, 2)})) is None


def test_another_algorithm_is_named():
    assert changes(policy_spec(), policy_spec(trainer_type="sac")) == "trainer_type was ppo and is now sac"


def test_a_checkpoint_of_mlagents_knows_only_the_total_of_its_sensors():
    found = changes(policy_spec(), policy_spec({"Vector": (9,)}), described=False)
    assert found == "the total size of the observations was 8 and is now 9"
