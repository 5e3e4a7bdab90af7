"""Our reader and writer against the protobuf library, with the field types that Unity declares."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from comms.unity_protos import UnityMessageProto
from fastagents_comms import replies
from fastagents_comms.conversation import Conversation

FLOATS = st.floats(-9e7, 9e7, width=32)  # larger ones are faults
INTS = st.integers(-(2**31), 2**31 - 1)
COLUMNS = {
    "id": ("agent_id", INTS),
    "reward": ("reward", FLOATS),
    "done": ("done", st.booleans()),
    "max_step_reached": ("interrupted", st.booleans()),
    "group_id": ("group_id", INTS),
    "group_reward": ("group_reward", FLOATS),
}


def request(**output):
    return UnityMessageProto(header={"status": 200}, unity_output=output).SerializeToString()


def connected(api="1.5.0"):
    conversation = Conversation()
    conversation.read(request(rl_initialization_output={"communication_version": api, "package_version": "4.0.1"}))
    return conversation


def step(agents_by_key, continuous, branches):
    actions = {
        "num_continuous_actions": continuous,
        "num_discrete_actions": len(branches),
        "discrete_branch_sizes": branches,
    }
    brains = [{"brain_name": key, "action_spec": actions} for key in agents_by_key]
    message = UnityMessageProto.FromString(request(rl_initialization_output={"brain_parameters": brains}))
    for key, agents in agents_by_key.items():  # protobuf 4 takes no dict as the value of a map
        for fields in agents:
            message.unity_output.rl_output.agentInfos[key].value.add(**fields)
    return message.SerializeToString()


def exactly(size, elements):
    return st.lists(elements, min_size=size, max_size=size)


def agents(shapes, choices):
    sensors = [
        st.fixed_dictionaries(
            {"shape": st.just(s), "float_data": st.builds(dict, data=exactly(int(np.prod(s)), FLOATS))}
        )
        for s in shapes
    ]
    fields = {name: values for name, (_, values) in COLUMNS.items()}
    fields |= {"observations": st.tuples(*sensors), "action_mask": st.just([]) | exactly(choices, st.booleans())}
    return st.lists(st.fixed_dictionaries(fields), min_size=1, max_size=3)


@given(
    st.lists(st.lists(st.integers(1, 2), min_size=1, max_size=3) | st.just([0]), max_size=3),
    st.lists(st.integers(1, 3), max_size=2),
    st.dictionaries(st.text(max_size=5), st.integers(0, 300), min_size=1, max_size=2),
    st.data(),
)
def test_every_field_is_read_as_it_was_written(shapes, branches, teams, data):
    sent = {f"{name}?team={team}": data.draw(agents(shapes, sum(branches))) for name, team in teams.items()}
    read = connected().read(step(sent, 1, branches)).agents
    assert {rows.brain.behavior: rows.brain.team for rows in read} == teams
    for rows in read:
        listed = sent[rows.brain.key]
        for field, (column, _) in COLUMNS.items():
            assert list(getattr(rows, column)) == [agent[field] for agent in listed]
        assert [list(sensor.shape[1:]) for sensor in rows.obs] == shapes
        assert (rows.decisions, rows.fault) == (sum(not agent["done"] for agent in listed), None)
        for row, agent in enumerate(listed):
            values = [sensor["float_data"]["data"] for sensor in agent["observations"]]
            assert [sensor[row].ravel().tolist() for sensor in rows.obs] == values
            masked = [] if agent["done"] else agent["action_mask"]
            assert rows.action_mask[row].tolist() == ([not flag for flag in masked] or [True] * sum(branches))


@given(
    key=st.text(max_size=80),
    count=st.sampled_from([1, 2, 300]),
    continuous=st.sampled_from([0, 1, 31, 32]),
    branches=st.lists(st.sampled_from([1, 2, 128, 129, 16384, 16385]), max_size=3),
    legacy=st.booleans(),
    side_channel=st.binary(max_size=200),
    reset=st.booleans(),
)
def test_every_action_is_written_as_unity_reads_it(key, count, continuous, branches, legacy, side_channel, reset):
    conversation, rng = connected("1.0.0" if legacy else "1.5.0"), np.random.default_rng(count)
    conversation.read(step({key: [{"done": True}]}, continuous, branches))
    floats = rng.standard_normal((count, continuous), np.float32)
    choices = rng.integers(0, np.array(branches, int), (count, len(branches)))
    choices[0] = np.array(branches) - 1
    reply = replies.step([conversation.writers[key].write(floats, choices)], side_channel, reset=reset)
    message = UnityMessageProto.FromString(reply)
    got = message.unity_input.rl_input
    assert (message.header.status, got.command, got.side_channel) == (200, reset, side_channel)
    assert list(got.agent_actions) == [key]
    for action, mine, chosen in zip(got.agent_actions[key].value, floats.tolist(), choices.tolist(), strict=True):
        fields = action.vector_actions_deprecated, action.continuous_actions, action.discrete_actions
        assert list(map(list, fields)) == ([mine + chosen, [], []] if legacy else [[], mine, chosen])


@given(INTS, st.integers(1, 2**31 - 1))
def test_the_welcome_is_written_as_unity_reads_it(seed, areas):
    welcome = UnityMessageProto.FromString(replies.welcome(seed, areas)).unity_input.rl_initialization_input
    assert (welcome.seed, welcome.num_areas, welcome.communication_version) == (seed, areas, "1.5.0")
    assert welcome.capabilities.multiAgentGroups
    assert not welcome.capabilities.trainingAnalytics
