import math

import pytest

from collection.wire import GOODBYE, KEY, READY, agent, hello, step
from fastagents_comms.agents import split_key
from fastagents_comms.conversation import Conversation, Goodbye, Hello, Ready
from fastagents_comms.errors import ProtocolError, UserError


@pytest.fixture
def conversation():
    conversation = Conversation()
    assert conversation.read(hello()) == Hello("3.0.0", "1.5.0")
    assert conversation.read(READY) == Ready()
    return conversation


def test_records_become_columns_in_wire_order(conversation):
    agents = [
        agent(7, [1], reward=2, done=True, max_step_reached=True, action_mask=b"\1\1"),
        agent(7, [2], action_mask=b"\1\0", group_id=4, group_reward=0.5),
        agent(0, [3]),
    ]
    (rows,) = conversation.read(step(agents, introduce=[KEY])).agents
    assert (rows.brain.behavior, rows.brain.team, rows.decisions) == ("Walker", 0, 2)
    assert rows.agent_id == (7, 7, 0)
    assert rows.reward == (2, 0, 0)
    assert rows.done == rows.interrupted == (True, False, False)
    assert (rows.group_id, rows.group_reward) == ((0, 4, 0), (0, 0.5, 0))
    assert rows.obs[0].tolist() == [[1], [2], [3]]
    assert rows.action_mask.tolist() == [[True, True], [False, True], [True, True]]


def test_a_late_behavior_is_no_new_handshake_and_empty_lists_are_left_out(conversation):
    late = "Late?team=2"
    first = conversation.read(step({KEY: [agent()], late: []}, introduce=[KEY]))
    second = conversation.read(step({KEY: [agent()], late: [agent(1, done=True)]}, introduce=[late]))
    assert [rows.brain.key for rows in first.agents] == [KEY]
    assert [rows.brain.key for rows in second.agents] == [KEY, late]


def test_pressing_play_again_forgets_the_earlier_shapes(conversation):
    conversation.read(step([agent(obs=[1])], introduce=[KEY]))
    assert conversation.read(GOODBYE) == Goodbye()
    conversation.read(hello())
    assert conversation.read(step([agent(obs=[1, 2])], introduce=[KEY])).agents[0].obs[0].shape == (1, 2)


@pytest.mark.parametrize("api", ["0.15.0", "2.0.0", "API-14"])
def test_another_major_version_is_refused_by_name(api):
    with pytest.raises(UserError, match=f"communication version {api}"):
        Conversation().read(hello(api=api))


def test_a_step_before_the_handshake_is_refused():
    with pytest.raises(ProtocolError, match="before the handshake"):
        Conversation().read(step([agent()], introduce=[KEY]))


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (b"\xff\xff", "not an ML-Agents message"),
        (step([agent()]), "Walker.*before their behavior parameters"),
        (step([agent(action_mask=b"\0\0\0")], introduce=[KEY]), "mask has 3 entries .* 2 choices"),
    ],
    ids=["garbage", "no parameters", "mask"],
)
def test_unusable_messages_are_refused_with_their_cause(conversation, message, cause):
    with pytest.raises(ProtocolError, match=cause):
        conversation.read(message)


@pytest.mark.parametrize(
    ("key", "parts"),
    [("A?team=1", ("A", 1)), ("a: b#c?d?team=-2", ("a: b#c?d", -2)), ("A", ("A", 0)), ("A?team=x", ("A?team=x", 0))],
)
def test_a_key_is_free_text_and_a_team(key, parts):
    assert split_key(key) == parts


@pytest.mark.parametrize(
    ("value", "problem"), [(math.nan, "NaN"), (-math.inf, "NaN"), (3.4e38, "too large"), (-1e8, "too large")]
)
def test_an_observation_that_cannot_be_used_is_named_and_its_reward_kept(conversation, value, problem):
    (rows,) = conversation.read(step([agent(obs=[3, 4]), agent(obs=[1, value], reward=-1)], introduce=[KEY])).agents
    assert (rows.fault.what, rows.fault.non_finite.tolist()) == ("value 1 of sensor '0'", [False, True])
    assert problem in rows.fault.problem
    assert (rows.obs[0].tolist(), rows.reward) == ([[3, 4], [1, 0]], (0, -1))


@pytest.mark.parametrize(("value", "kept"), [(math.nan, 0), (-math.inf, -1e8), (1e20, 1e8)])
@pytest.mark.parametrize(("key", "what"), [("reward", "a reward"), ("group_reward", "a group reward")])
def test_a_reward_that_cannot_be_used_is_named_and_spoils_no_observation(conversation, key, what, value, kept):
    (rows,) = conversation.read(step([agent(), agent(**{key: value})], introduce=[KEY])).agents
    assert (rows.fault.what, rows.fault.records, rows.fault.non_finite.any()) == (what, 1, False)
    assert getattr(rows, key) == (0, kept)


def test_many_large_numbers_are_no_fault(conversation):
    agents = [agent(number, [9e7], reward=9e7, group_reward=-9e7) for number in range(3)]
    (rows,) = conversation.read(step(agents, introduce=[KEY])).agents
    assert (rows.fault, rows.obs[0].tolist(), rows.reward) == (None, [[9e7]] * 3, (9e7,) * 3)


def test_a_value_that_is_huge_from_the_start_is_no_fault_but_its_neighbour_is(conversation):
    assert conversation.read(step([agent(obs=[1.7e9, 0])], introduce=[KEY])).agents[0].fault is None
    agents = [agent(obs=[1.8e9, 0]), agent(obs=[1.8e9, 1.8e9]), agent(obs=[1e18, 0])]
    assert conversation.read(step(agents)).agents[0].fault.non_finite.tolist() == [False, True, True]
