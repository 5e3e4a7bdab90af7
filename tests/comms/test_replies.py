"""Replies that are written byte by byte, read back by the protobuf library."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastagents_comms import replies
from fastagents_comms.agents import Brain
from fastagents_comms.schema import UnityMessage
from fastagents_comms.specs import ActionSpec, BehaviorSpec


def writer(continuous, branches, key="Bär?team=1", legacy=False):
    spec = BehaviorSpec([], ActionSpec(continuous, tuple(branches)))
    return replies.ActionWriter(Brain(key, key, 0, spec, ()), legacy=legacy)


def test_the_shortest_replies_keep_the_fields_whose_presence_unity_needs():
    assert replies.step([]).hex(" ") == "0a 03 08 c8 01 1a 02 0a 00"
    assert replies.step([], reset=True).hex(" ") == "0a 03 08 c8 01 1a 04 0a 02 20 01"
    assert replies.STOP.hex(" ") == "0a 03 08 90 03"


def test_welcome_suits_every_package():
    message = UnityMessage.FromString(replies.welcome(seed=2**31 - 1, num_areas=3))
    welcome = message.input.welcome
    assert (message.header.status, welcome.seed, welcome.num_areas) == (200, 2**31 - 1, 3)
    assert welcome.communication_version == "1.5.0"
    assert not re.search(r"\d+\.\d+\.\d+", welcome.package_version)  # package 1.0.8 would compare it
    assert [field.number for field, _ in welcome.capabilities.ListFields()] == [1, 2, 3, 4, 6, 7]


@given(
    agents=st.sampled_from([1, 2, 50, 200]),
    size=st.sampled_from([0, 1, 31, 32, 40]),
    branches=st.lists(st.sampled_from([1, 2, 128, 129, 16384, 16385]), max_size=4),
    legacy=st.booleans(),
)
def test_actions_of_any_size_are_read_back_in_order(agents, size, branches, legacy):
    rng = np.random.default_rng(0)
    continuous = rng.uniform(-1, 1, (agents, size)).astype(np.float32)
    discrete = rng.integers(np.array(branches, np.int64), size=(agents, len(branches)))
    discrete[0] = np.array(branches) - 1
    reply = replies.step([writer(size, branches, legacy=legacy).write(continuous, discrete)])
    (entry,) = UnityMessage.FromString(reply).input.step.behaviors
    assert entry.key == "Bär?team=1"
    read = [(list(action.legacy), list(action.continuous), list(action.discrete)) for action in entry.value.actions]
    rows = zip(continuous.tolist(), discrete.tolist(), strict=True)
    assert read == [(floats + choices, [], []) if legacy else ([], floats, choices) for floats, choices in rows]


def test_a_later_write_leaves_an_earlier_one_alone():
    def write(with_writer, count, value):
        return with_writer.write(np.full((count, 1), value, np.float32), np.full((count, 1), value))

    reused, cases = writer(1, [3]), [(count, value) for value in (1, 2) for count in (1, 1, *range(2, 40))]
    assert [write(reused, *case) for case in cases] == [write(writer(1, [3]), *case) for case in cases]


@pytest.mark.parametrize("reset", [False, True])
def test_a_whole_reply_has_the_bytes_that_the_library_writes(reset):
    first = writer(2, [3], "A?team=0").write(np.array([[0.5, -1]], np.float32), np.array([[2]]))
    second = writer(0, [2, 2], "B?team=0").write(np.empty((2, 0), np.float32), np.array([[0, 1], [1, 0]]))
    behaviors = [
        {"key": "A?team=0", "value": {"actions": [{"continuous": [0.5, -1], "discrete": [2]}]}},
        {"key": "B?team=0", "value": {"actions": [{"discrete": [0, 1]}, {"discrete": [1, 0]}]}},
    ]
    step = {"behaviors": behaviors, "command": int(reset), "side_channel": b"x" * 200}
    expected = UnityMessage(header={"status": 200}, input={"step": step}).SerializeToString()
    assert replies.step([first, second], b"x" * 200, reset=reset) == expected
