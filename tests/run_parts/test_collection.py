"""A collector's seats and dispatcher, driven by hand-written requests, with no sockets."""

import asyncio
import contextlib
import functools
import os
import sys

import onnx.parser

from fastagents.collection.dispatcher import Dispatcher
from fastagents.collection.launching import LaunchGate
from fastagents.collection.messages import (
    Allow,
    CollectorPlan,
    Delivery,
    EditorLeft,
    Ended,
    GameStats,
    Met,
    Policy,
    Reset,
    Restarting,
    SeatPlan,
    SetParameters,
)
from fastagents.collection.seat import Seat
from fastagents_comms import replies, side_channels
from fastagents_comms.calls import reply_of
from fastagents_comms.lifeline import Lifeline
from fastagents_comms.players import Launch, RestartLimits
from harness import PATIENCE_S, posix_only
from run_parts.wire import GOODBYE, KEY, READY, agent, hello, read_reply, step

# It chooses what it observes, and its memory counts its decisions.
ECHO = onnx.parser.parse_model("""
    <ir_version: 7, opset_import: ["": 11]>
    echo (float[n, 1] obs_0, float[n, 2] action_masks, float[n, 2] gumbel_noise, float[n, 1] recurrent_in)
        => (int64[n, 1] discrete, float[n, 1] log_probs, float[n] entropy, float[n, 1] recurrent_out) {
        discrete = Cast <to = 7> (obs_0)
        log_probs = Neg(obs_0)
        entropy = ReduceSum <axes = [1], keepdims = 0> (action_masks)
        one = Constant <value = float {1}> ()
        recurrent_out = Add(recurrent_in, one)
    }
""").SerializeToString()
UNLIMITED = RestartLimits(-1, -1, 0)


def in_a_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), PATIENCE_S))

    return run


async def settle():
    for _ in range(5):
        await asyncio.sleep(0)


class Table:
    """Two seats and their dispatcher. The test is the supervisor and the players."""

    def __init__(self, launch=None, lifeline=None, timeout_s=None):
        self.events, self.failures = [], []
        seats = tuple(SeatPlan(worker, 0, worker, launch) for worker in range(2))
        plan = CollectorPlan(0, seats, 0, 1, "auto", b"engine ", b"first", timeout_s, UNLIMITED)
        self.dispatcher = Dispatcher(plan, self.events.append, self.failures.append)
        self.seats = [Seat(seat, plan, self.dispatcher, lifeline, LaunchGate(2), self.events.append) for seat in seats]

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def connect(self, worker=0):
        await reply_of(self.seats[worker].exchange, hello())
        return read_reply(await reply_of(self.seats[worker].exchange, READY))

    async def call(self, request, worker=0):
        """The task that holds the reply, which may not have come yet."""
        task = asyncio.ensure_future(reply_of(self.seats[worker].exchange, request))
        await settle()
        return task

    async def begin(self, chunk=1, limit=100, record=True):
        """Player 0 connects, and its agent 0 makes one decision."""
        await self.connect()
        reply = await self.call(step([agent()], introduce=[KEY]))
        (brain,) = self.seen(Met)[0].brains
        self.dispatcher.obey([Policy((KEY,), brain, ECHO, 7, False, record), Allow("Walker", limit, chunk)])
        await reply

    async def choices(self, agents, worker=0, **more):
        reply = read_reply(await reply_of(self.seats[worker].exchange, step(agents, **more)))
        return [action.discrete[0] for entry in reply.behaviors for action in entry.value.actions]

    async def first(self, kind):
        """Watches seat 0 until it has such an event."""
        watcher = asyncio.ensure_future(self.seats[0].watch())
        while not self.seen(kind):
            await asyncio.sleep(0.01)
        watcher.cancel()
        await self.seats[0].dismiss(3)
        return self.seen(kind)[0]


@in_a_loop
async def test_a_new_behavior_is_announced_once_and_its_players_wait_for_a_policy():
    table, calls = Table(), []
    for worker in range(2):
        await table.connect(worker)
        calls.append(await table.call(step([agent()], introduce=[KEY]), worker))
    assert len(table.seen(Met)) == 1
    assert not any(call.done() for call in calls)


@in_a_loop
async def test_players_that_are_ready_together_each_get_their_own_actions():
    table = Table()
    await table.begin(chunk=6)
    await table.connect(1)
    assert await asyncio.gather(
        table.choices([agent(0, [0], done=True), agent(0, [1]), agent(1, [0])]),
        table.choices([agent(0, [0]), agent(5, [1], done=True), agent(1, [0]), agent(2, [1])], 1, introduce=[KEY]),
    ) == [[1, 0], [0, 0, 1]]
    (delivery,) = table.seen(Delivery)
    records = delivery.records
    assert (delivery.decisions, delivery.messages, delivery.entropy) == (6, 3, 2)
    assert records.agent_id.tolist() == [0, 0, 0, 1, 0, 5, 1, 2]
    assert records.discrete[:, 0].tolist() == [0, 0, 1, 0, 0, 0, 0, 1]
    assert records.version.tolist() == [7, 0, 7, 7, 7, 0, 7, 7]
    assert (records.stream == records.stream[0]).tolist() == [True] * 4 + [False] * 4


@in_a_loop
async def test_past_its_allowance_a_decision_is_held_but_an_ending_runs_no_network(monkeypatch):
    table = Table()
    await table.begin(limit=1)
    with monkeypatch.context() as patch:
        patch.delattr("fastagents.collection.acting.Actor.decide")
        assert await reply_of(table.seats[0].exchange, step([agent(done=True)])) == replies.step([])
    held = await table.call(step([agent(obs=[1])]))
    assert not held.done()
    table.dispatcher.obey([Allow("Walker", 2, 1)])
    assert read_reply(await held).behaviors[0].value.actions[0].discrete == [1]
    assert table.seen(Delivery)[-1].records.done.tolist() == [True, False]


@in_a_loop
async def test_memory_follows_each_agent_and_ends_with_its_episode():
    table = Table()
    await table.begin()

    async def memories(*agents):
        await table.choices(list(agents))
        records = table.seen(Delivery)[-1].records
        return records.memory[~records.done, 0].tolist()

    assert await memories(agent(1), agent(0)) == [0, 1]
    assert await memories(agent(0), agent(1)) == [2, 1]
    assert await memories(agent(0, done=True), agent(0), agent(1), agent(1, done=True)) == [0, 2]
    assert await memories(agent(0), agent(1)) == [1, 0]
    await table.choices([agent(0, done=True)])
    assert await memories(agent(0), agent(1)) == [0, 1]


@in_a_loop
async def test_a_reset_carries_the_new_parameters_and_cuts_trajectories_and_memories():
    table = Table()
    await table.begin()
    table.dispatcher.obey([SetParameters(b"second"), Reset()])
    assert await reply_of(table.seats[0].exchange, step([agent()])) == replies.step([], b"second", reset=True)
    await table.choices([agent()])
    before, after = table.seen(Delivery)
    assert after.closed_streams == (before.records.stream[0],) != (after.records.stream[0],)
    assert after.records.memory.tolist() == [[0]]
    assert (await table.connect(1)).side_channel == b"engine second"


@in_a_loop
async def test_opponents_are_counted_but_neither_recorded_nor_held():
    table = Table()
    await table.begin(chunk=3, limit=0, record=False)
    assert await table.choices([agent(0, [1]), agent(1, [0])]) == [1, 0]
    assert table.seen(Delivery) == [Delivery(0, "Walker", opponent_decisions=3)]


@in_a_loop
async def test_in_lock_step_even_opponents_and_newcomers_wait_for_the_verdict_on_a_delivery():
    table = Table()
    await table.begin(record=False)
    table.dispatcher.obey([Allow("Walker", 100, 1, settled=1)])
    await table.choices([agent()])
    held = await table.call(step([agent()]))
    assert not held.done()
    table.dispatcher.obey([Allow("Walker", 100, 1, settled=2)])
    await held
    await table.call(step({"Late?team=0": [agent(1)]}, introduce=["Late?team=0"]))
    assert len(table.seen(Met)) == 1
    table.dispatcher.obey([Allow("Walker", 100, 1, settled=3)])
    assert len(table.seen(Met)) == 2


@in_a_loop
async def test_a_most_recent_statistic_comes_from_the_first_player_only():
    table = Table()
    await table.begin()
    await table.connect(1)
    stats = b"".join(
        side_channels.frame(side_channels.STATS, bytes([1, 0, 0, 0, 97, *bytes(4), n, 0, 0, 0])) for n in (1, 2)
    )
    for worker in range(2):
        await table.choices([agent()], worker, introduce=[KEY], side_channel=stats)
    assert [[stat.aggregation for stat in event.stats] for event in table.seen(GameStats)] == [[1, 2], [2]]


@in_a_loop
async def test_a_behavior_that_comes_back_with_other_sensors_is_refused_with_both_shapes():
    table = Table()
    await table.begin()
    assert await reply_of(table.seats[0].exchange, GOODBYE) == replies.STOP
    assert table.seen(EditorLeft)
    await table.connect()
    held = await table.call(step([agent(obs=[0, 0])], introduce=[KEY]))
    (failure,) = table.failures
    assert "has observations [2]" in str(failure)
    assert "began this run with observations [1]" in str(failure)
    await table.seats[0].dismiss(3)
    assert await held == replies.STOP


@in_a_loop
async def test_a_game_of_another_major_version_is_told_to_stop_and_ends_the_run():
    table = Table()
    assert await reply_of(table.seats[0].exchange, hello(api="0.15.0")) == replies.STOP
    assert "communication version 0.15.0" in table.seen(Ended)[0].reason


@in_a_loop
async def test_the_editor_must_connect_in_time_but_may_pause():
    assert "The editor did not connect within" in (await Table(timeout_s=0.01).first(Ended)).reason
    table = Table(timeout_s=0.01)
    await table.begin()
    watcher = asyncio.ensure_future(table.seats[0].watch())
    await asyncio.sleep(0.6)
    assert await table.choices([agent(obs=[1])]) == [1]
    watcher.cancel()


@contextlib.contextmanager
def silent_player(tmp_path):
    """A table whose player process starts, and then does nothing."""
    launch = Launch([sys.executable, "-c", "import time; time.sleep(600)"], tmp_path / "log", os.environ)
    with contextlib.closing(Lifeline()) as lifeline:
        yield Table(launch, lifeline, timeout_s=0.01)


@posix_only
@in_a_loop
async def test_silence_is_explained_by_how_far_the_player_came(tmp_path):
    with silent_player(tmp_path) as table:
        assert "Player 0 never connected within" in (await table.first(Ended)).reason
    with silent_player(tmp_path) as table:
        await table.connect()
        assert "no agent asked for a decision within" in (await table.first(Ended)).reason
    with silent_player(tmp_path) as table:
        await table.begin()
        assert "Player 0 stopped answering" in (await table.first(Restarting)).reason


@posix_only
@in_a_loop
async def test_a_player_whose_call_is_held_does_not_time_out(tmp_path):
    with silent_player(tmp_path) as table:
        await table.begin(limit=1)
        watcher = asyncio.ensure_future(table.seats[0].watch())
        held = await table.call(step([agent()]))
        await asyncio.sleep(0.6)
        table.dispatcher.obey([Allow("Walker", 2, 1)])
        reply = await held
        watcher.cancel()
        await reply_of(table.seats[0].exchange, GOODBYE)
        await table.seats[0].dismiss(3)
    assert reply != replies.STOP
    assert table.seen(Restarting) + table.seen(Ended) == []
