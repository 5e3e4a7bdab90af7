"""A collector's workers and dispatcher, driven by hand-written requests, with no sockets."""

import asyncio
import contextlib
import functools
import os
import struct
import sys
from dataclasses import replace
from unittest import mock

import onnx.parser

from collection.wire import GOODBYE, KEY, READY, agent, hello, read_reply, step
from fastagents.collection.dispatcher import Dispatcher
from fastagents.collection.launching import LaunchGate
from fastagents.collection.messages import (
    CollectorPlan,
    Credit,
    EditorLeft,
    Ended,
    GameStats,
    NewBehaviors,
    PlayerPlan,
    Reset,
    Restarting,
    Retired,
    SampleBatch,
    SetParameters,
    SetPolicy,
)
from fastagents.collection.worker import EnvWorker
from fastagents_comms import replies, side_channels
from fastagents_comms.calls import reply_of
from fastagents_comms.lifeline import Lifeline
from fastagents_comms.players import Launch, RestartLimits
from fastagents_comms.session import GameSettings
from harness import PATIENCE_S, posix_only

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


async def looked_past_the_timeout(worker):
    """Returns once its watcher has twice more looked for silence. The looks lie further apart than `timeout_s`."""
    with mock.patch.object(worker, "_find_silence", wraps=worker._find_silence) as looks:
        while looks.call_count < 2:
            await asyncio.sleep(0.01)


class Table:
    """Two workers and their dispatcher. The test is the supervisor and the players."""

    def __init__(self, launch=None, lifeline=None, timeout_s=None, parameters=b"first"):
        self.events, self.failures = [], []
        plans = tuple(PlayerPlan(worker, 0, worker, launch) for worker in range(2))
        plan = CollectorPlan(0, plans, 0, GameSettings(engine_settings=b"engine "), parameters, timeout_s, UNLIMITED)
        self.dispatcher = Dispatcher(plan, self.events.append, self.failures.append)
        self.workers = [
            EnvWorker(player, plan, self.dispatcher, lifeline, LaunchGate(2), self.events.append) for player in plans
        ]

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def connect(self, worker=0, package="3.0.0"):
        await reply_of(self.workers[worker].session.exchange, hello(package))
        return read_reply(await reply_of(self.workers[worker].session.exchange, READY))

    async def call(self, request, worker=0):
        """The task that holds the reply, which may not have come yet."""
        task = asyncio.ensure_future(reply_of(self.workers[worker].session.exchange, request))
        await settle()
        return task

    async def begin(self, chunk=1, limit=100, record=True, package="3.0.0"):
        """Player 0 connects, and its agent 0 makes one decision."""
        self.welcome = await self.connect(package=package)
        reply = await self.call(step([agent()], introduce=[KEY]))
        (brain,) = self.seen(NewBehaviors)[0].brains
        self.dispatcher.obey([SetPolicy((KEY,), brain, ECHO, 7, False, record), Credit("Walker", limit, chunk)])
        return read_reply(await reply)

    async def choices(self, agents, worker=0, **more):
        reply = read_reply(await reply_of(self.workers[worker].session.exchange, step(agents, **more)))
        return [action.discrete[0] for entry in reply.behaviors for action in entry.value.actions]

    async def first(self, kind):
        """Watches player 0 until it has such an event."""
        watcher = asyncio.ensure_future(self.workers[0].watch())
        while not self.seen(kind):
            await asyncio.sleep(0.01)
        watcher.cancel()
        await self.workers[0].dismiss(3)
        return self.seen(kind)[0]


@in_a_loop
async def test_a_new_behavior_is_announced_once_and_its_players_wait_for_a_policy():
    table, calls = Table(), []
    for worker in range(2):
        await table.connect(worker)
        calls.append(await table.call(step([agent()], introduce=[KEY]), worker))
    assert len(table.seen(NewBehaviors)) == 1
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
    (batch,) = table.seen(SampleBatch)
    records = batch.records
    assert (batch.decisions, batch.messages, batch.entropy) == (6, 3, 2)
    assert records.agent_id.tolist() == [0, 0, 0, 1, 0, 5, 1, 2]
    assert records.discrete[:, 0].tolist() == [0, 0, 1, 0, 0, 0, 0, 1]
    assert records.version.tolist() == [7, 0, 7, 7, 7, 0, 7, 7]
    assert (records.stream == records.stream[0]).tolist() == [True] * 4 + [False] * 4
    assert sorted(batch.streams) == [(records.stream[0], 0, 0), (records.stream[-1], 1, 0)]


@in_a_loop
async def test_past_its_credit_a_decision_is_held_but_an_ending_runs_no_network(monkeypatch):
    table = Table()
    await table.begin(limit=1)
    with monkeypatch.context() as patch:
        patch.delattr("fastagents.collection.policies.Policy.act")
        assert await reply_of(table.workers[0].session.exchange, step([agent(done=True)])) == replies.step([])
    held = await table.call(step([agent(obs=[1])]))
    assert not held.done()
    table.dispatcher.obey([Credit("Walker", 2, 1)])
    assert read_reply(await held).behaviors[0].value.actions[0].discrete == [1]
    assert table.seen(SampleBatch)[-1].records.done.tolist() == [True, False]


@in_a_loop
async def test_memory_follows_each_agent_and_ends_with_its_episode():
    table = Table()
    await table.begin()

    async def memories(*agents):
        await table.choices(list(agents))
        records = table.seen(SampleBatch)[-1].records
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
    assert await reply_of(table.workers[0].session.exchange, step([agent()])) == replies.step([], b"second", reset=True)
    await table.choices([agent()])
    before, after = table.seen(SampleBatch)
    assert after.closed_streams == (before.records.stream[0],) != (after.records.stream[0],)
    assert after.records.memory.tolist() == [[0]]
    assert (await table.connect(1)).side_channel == b"engine second"


@in_a_loop
async def test_opponents_are_counted_but_neither_recorded_nor_held():
    table = Table()
    await table.begin(chunk=3, limit=0, record=False)
    assert await table.choices([agent(0, [1]), agent(1, [0])]) == [1, 0]
    assert table.seen(SampleBatch) == [SampleBatch(0, "Walker", opponent_decisions=3)]


@in_a_loop
async def test_in_lock_step_even_opponents_and_newcomers_wait_for_the_verdict_on_a_batch():
    table = Table()
    await table.begin(record=False)
    table.dispatcher.obey([Credit("Walker", 100, 1, settled=1)])
    await table.choices([agent()])
    held = await table.call(step([agent()]))
    assert not held.done()
    table.dispatcher.obey([Credit("Walker", 100, 1, settled=2)])
    await held
    await table.call(step({"Late?team=0": [agent(1)]}, introduce=["Late?team=0"]))
    assert len(table.seen(NewBehaviors)) == 1
    table.dispatcher.obey([Credit("Walker", 100, 1, settled=3)])
    assert len(table.seen(NewBehaviors)) == 2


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
    assert await reply_of(table.workers[0].session.exchange, GOODBYE) == replies.STOP
    assert table.seen(EditorLeft)
    await table.connect()
    held = await table.call(step([agent(obs=[0, 0])], introduce=[KEY]))
    (failure,) = table.failures
    assert "has observations [2]" in str(failure)
    assert "began this run with observations [1]" in str(failure)
    await table.workers[0].dismiss(3)
    assert await held == replies.STOP


@in_a_loop
async def test_a_game_of_another_major_version_is_told_to_stop_and_ends_the_run():
    table = Table()
    assert await reply_of(table.workers[0].session.exchange, hello(api="0.15.0")) == replies.STOP
    assert "communication version 0.15.0" in (await table.first(Ended)).reason


@in_a_loop
async def test_the_editor_must_connect_in_time_but_may_pause():
    assert "The editor did not connect within" in (await Table(timeout_s=0.01).first(Retired)).reason
    table = Table(timeout_s=0.01)
    await table.begin()
    watcher = asyncio.ensure_future(table.workers[0].watch())
    await looked_past_the_timeout(table.workers[0])
    assert await table.choices([agent(obs=[1])]) == [1]
    watcher.cancel()


@in_a_loop
async def test_a_package_without_samplers_gets_new_constants_for_each_episode_and_player():
    sampler = side_channels.sampled_parameter("mass", 1, side_channels.Distribution.UNIFORM, (2, 3))
    table = Table(parameters=sampler)

    def mass(reply):
        ((_, payload),) = side_channels.frames(reply.side_channel.removeprefix(b"engine "))
        kind, value = struct.unpack("<if", payload[8:])
        assert kind == 0
        return value

    async def answer(*agents):
        return read_reply(await reply_of(table.workers[0].session.exchange, step(list(agents))))

    masses = [mass(await table.begin(package="1.0.8")), mass(table.welcome)]
    assert (await answer(agent())).side_channel == b""
    masses += [mass(await answer(agent(done=True), agent())), mass(await table.connect(1, "1.1.0-preview"))]
    table.dispatcher.obey([Reset()])
    masses += [mass(await answer(agent())), mass(await answer(agent())), mass(await table.connect(1, "1.1.0-preview"))]
    assert len(set(masses)) == 7
    assert all(2 <= value <= 3 for value in masses)
    assert (await table.connect(1, "1.2.0-preview")).side_channel == b"engine " + sampler


@in_a_loop
async def test_a_batch_says_from_which_record_each_policy_was_in_force():
    table = Table()
    await table.begin(chunk=4)
    await table.choices([agent(0), agent(1)])
    opponent = SetPolicy(("Walker?team=1",), table.seen(NewBehaviors)[0].brains[0], ECHO, 7, False, False, snapshot=5)
    table.dispatcher.obey([opponent])
    await table.choices([agent(0)])
    table.dispatcher.obey([replace(opponent, snapshot=6)])
    await table.choices([agent(n) for n in range(4)])
    assert [
        [(row, [side.snapshot for side in lineup if not side.learns]) for row, lineup in batch.lineups]
        for batch in table.seen(SampleBatch)
    ] == [[(0, []), (3, [5])], [(0, [6])]]


@in_a_loop
async def test_a_flush_delivers_the_last_decisions_and_even_an_ending_alone():
    table = Table()
    await table.begin(chunk=100)
    table.dispatcher.flush()
    await table.choices([agent(done=True, reward=5)])
    table.workers[0].turn_away()
    table.dispatcher.flush()
    decision, ending = table.seen(SampleBatch)
    assert (decision.decisions, ending.decisions, ending.entropy) == (1, 0, 2)
    assert (ending.records.reward.tolist(), ending.records.discrete.shape) == ([5], (1, 1))
    assert ending.closed_streams == (decision.records.stream[0],)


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
        assert "Player 0 never connected within" in (await table.first(Retired)).reason
    with silent_player(tmp_path) as table:
        await table.connect()
        assert "no agent asked for a decision within" in (await table.first(Retired)).reason
    with silent_player(tmp_path) as table:
        await table.begin()
        assert "Player 0 stopped answering" in (await table.first(Restarting)).reason


@posix_only
@in_a_loop
async def test_a_player_whose_call_is_held_does_not_time_out(tmp_path):
    with silent_player(tmp_path) as table:
        await table.begin(limit=1)
        watcher = asyncio.ensure_future(table.workers[0].watch())
        held = await table.call(step([agent()]))
        await looked_past_the_timeout(table.workers[0])
        table.dispatcher.obey([Credit("Walker", 2, 1)])
        reply = await held
        watcher.cancel()
        await reply_of(table.workers[0].session.exchange, GOODBYE)
        await table.workers[0].dismiss(3)
    assert reply != replies.STOP
    assert table.seen(Restarting) + table.seen(Retired) == []


@in_a_loop
async def test_a_build_that_has_gone_in_mid_run_is_a_fault_of_that_player_alone(tmp_path):
    with contextlib.closing(Lifeline()) as lifeline:
        table = Table(Launch([str(tmp_path / "gone")], tmp_path / "log", os.environ), lifeline)
        await table.begin()
        assert "Cannot start" in (await table.first(Restarting)).reason
