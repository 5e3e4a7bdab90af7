"""Replays the bytes that Unity's own client sent through the server and the decoder.

The expected values come from Unity's own message types and from Pillow.
"""

import asyncio
import io
import json
import struct

import hpack
import numpy as np
import pytest
from PIL import Image

from comms.unity_protos import UnityMessageProto
from fastagents_comms import grpcio_server, replies, server
from fastagents_comms.conversation import Conversation, Goodbye, Hello, Ready, Step
from fastagents_comms.side_channels import STATS, Aggregation, Stat
from fastagents_comms.specs import ObservationType
from harness import free_ports
from shared_data import SHARED, needs_shared

pytestmark = needs_shared

CAPTURES = SHARED / "golden" / "captures"
FROM_2_0 = {"Hybrid", "Entities", "Goal", "Poca"}
BEHAVIORS = {
    "1.0.8": {"Cont", "Masked", "CameraOnly"},
    "2.0.1": FROM_2_0 | {"Gray"},
    "2.3.0": FROM_2_0 | {"Camera"},
    "3.0.0": FROM_2_0 | {"Camera"},
    "4.0.0": FROM_2_0 | {"Camera"},
    "4.0.0-stacked": {"StackGrid"},
}
ACTIONS = {"Cont": (2, ()), "Hybrid": (2, (4, 2)), "Poca": (0, (4,)), "Masked": (0, (4, 2)), "CameraOnly": (0, (4, 2))}
DATA, HEADERS, RST_STREAM, GOAWAY, END_STREAM = 0, 1, 3, 7, 1
PNG = b"\x89PNG\r\n\x1a\n"


def messages(name):
    return [path.read_bytes() for path in sorted((CAPTURES / f"{name}.messages").iterdir())]


def calls_ended(sent):
    """How many calls the start of a client's stream holds whole."""
    at, count = 24, 0  # after the preface
    while at + 9 <= len(sent) and (end := at + 9 + int.from_bytes(sent[at : at + 3], "big")) <= len(sent):
        count += sent[at + 3] == DATA and sent[at + 4] & END_STREAM
        at = end
    return count


async def replay(name, serve, handler):
    """Sends each piece once the calls before it are answered. Returns each call's reply and gRPC status."""
    port, stream, at = free_ports(), (CAPTURES / f"{name}.client.bin").read_bytes(), 0
    decoder, body, answers = hpack.Decoder(), b"", []
    async with serve(port, handler):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for side, size in json.loads((CAPTURES / f"{name}.order.json").read_bytes()):
            if side == "client":
                writer.write(stream[at : (at := at + size)])
            while len(answers) < calls_ended(stream[:at]):
                head = await reader.readexactly(9)
                kind, payload = head[3], await reader.readexactly(int.from_bytes(head[:3], "big"))
                assert kind not in (RST_STREAM, GOAWAY)
                body += payload if kind == DATA else b""
                headers = dict(decoder.decode(payload)) if kind == HEADERS else {}
                if "grpc-status" in headers:
                    answers.append((body, headers["grpc-status"]))
                    body = b""
        writer.close()
        await writer.wait_closed()
    return answers


@pytest.mark.parametrize("name", BEHAVIORS)
@pytest.mark.parametrize("serve", [server.serve, grpcio_server.serve], ids=["own", "grpcio"])
def test_the_server_receives_and_answers_every_call(name, serve):
    received = []

    def echo(request, respond):
        received.append(bytes(request))
        respond(received[-1])

    answers = asyncio.run(asyncio.wait_for(replay(name, serve, echo), 60))
    assert received == messages(name)
    assert answers == [(struct.pack(">?I", False, len(message)) + message, "0") for message in received]


def expected_observation(sent, channels_first):
    if not sent.compressed_data:
        return np.float32(sent.float_data.data).reshape(sent.shape)
    pictures = [np.asarray(Image.open(io.BytesIO(PNG + rest))) for rest in sent.compressed_data.split(PNG)[1:]]
    planes = np.concatenate(pictures, 2).transpose(2, 0, 1)
    if sent.compressed_channel_mapping and sent.shape[0 if channels_first else 2] > 1:
        # Early in an episode, a stack's empty older frame is one black PNG, however many channels the sensor has.
        planes = np.pad(planes, [(len(sent.compressed_channel_mapping) - len(planes), 0), (0, 0), (0, 0)])
        return planes[np.array(sent.compressed_channel_mapping) >= 0]
    return planes if sent.shape[0 if channels_first else 2] == 3 else planes.mean(0, keepdims=True).round()


@pytest.mark.parametrize("name", BEHAVIORS)
def test_the_decoder_reads_what_unity_sent(name):
    conversation = Conversation()
    hello, ready, *steps, goodbye = map(conversation.read, messages(name))
    assert [type(event) for event in (hello, ready, *steps, goodbye)] == [Hello, Ready, *[Step] * 4, Goodbye]
    assert hello.package_version.startswith(name[:5])
    for step, message in zip(steps, messages(name)[2:-1], strict=True):
        listed = UnityMessageProto.FromString(message).unity_output.rl_output.agentInfos
        assert {rows.brain.behavior for rows in step.agents} == BEHAVIORS[name]
        for rows in step.agents:
            sent = listed[rows.brain.key].value
            assert (rows.decisions, rows.fault) == (2, None)
            got = zip(
                rows.agent_id, rows.reward, rows.done, rows.interrupted, rows.group_id, rows.group_reward, strict=True
            )
            assert list(got) == [(a.id, a.reward, a.done, a.max_step_reached, a.group_id, a.group_reward) for a in sent]
            for row, agent in enumerate(sent):
                if not agent.done:
                    masked = list(agent.action_mask) or [False] * rows.action_mask.shape[1]
                    assert (~rows.action_mask[row]).tolist() == masked
                for column, observation in zip(rows.obs, agent.observations, strict=True):
                    np.testing.assert_array_equal(column[row], expected_observation(observation, name >= "3"))

    for brain in (rows.brain for rows in steps[0].agents):
        if brain.behavior in ACTIONS:
            assert tuple(brain.spec.action_spec) == ACTIONS[brain.behavior]
        goals = [s.shape for s in brain.spec.observation_specs if s.observation_type == ObservationType.GOAL_SIGNAL]
        assert goals == ([(4,)] if brain.behavior == "Goal" else [])
    stats = {stat for step in steps for stat in step.messages.get(STATS, ())}
    assert Stat("Game/Sevens", 7, Aggregation.AVERAGE) in stats
    kinds = {"Game/Sevens": Aggregation.AVERAGE, "Game/Level": Aggregation.MOST_RECENT}
    if name >= "2":
        kinds |= {"Game/Count": Aggregation.SUM, "Game/Cue": Aggregation.HISTOGRAM}
    assert {stat.key: stat.aggregation for stat in stats} == kinds


@pytest.mark.parametrize("name", BEHAVIORS)
def test_actions_are_written_where_that_package_reads_them(name):
    conversation = Conversation()
    *_, step = map(conversation.read, messages(name)[:3])
    for brain in (rows.brain for rows in step.agents):
        actions = brain.spec.action_spec
        continuous, discrete = [0.5] * actions.continuous_size, [1] * actions.discrete_size
        written = conversation.writers[brain.key].write(np.float32([continuous] * 2), np.int64([discrete] * 2))
        sent = UnityMessageProto.FromString(replies.step([written])).unity_input.rl_input.agent_actions[brain.key].value
        got = [(list(a.vector_actions_deprecated), list(a.continuous_actions), list(a.discrete_actions)) for a in sent]
        assert got == [(continuous + discrete, [], []) if name == "1.0.8" else ([], continuous, discrete)] * 2
