"""Lost collectors and retired players, with a transport that starts nothing."""

import queue
from unittest.mock import Mock

import pytest

from fastagents.collection.assignment import plan_groups, restart_limits
from fastagents.collection.messages import (
    Assigned,
    CollectorLost,
    PlayerPlan,
    Retired,
    SampleBatch,
    Side,
    Stop,
    Stream,
    deal,
)
from fastagents.collection.pool import CollectorPool
from fastagents.config import load, parse_flags
from fastagents_comms.errors import UserError
from fastagents_comms.players import RestartLimits
from made_records import make_records

GROUPS = deal([PlayerPlan(worker, 0, 0, None) for worker in range(3)], 2, 1)  # players 0 and 2, and player 1
INBOX = queue.SimpleQueue()


def options(*flags):
    return load(parse_flags(list(flags))).options


def pool_of(*flags):
    pool = CollectorPool(Mock(), INBOX, plan_groups(options(*flags), GROUPS, 0, b""), iter(()))
    pool.add_behavior("A", 1, tag_episodes=True)
    return pool


def tell(pool, event):
    INBOX.put(event)
    return pool.poll()


def lose(pool, worker, *, delivered):
    (index,) = [index for index, plan in pool.plans.items() if worker in [player.worker for player in plan.players]]
    if delivered:
        tell(pool, SampleBatch(index, "A", 1))
    tell(pool, CollectorLost(index))


def workers(pool):
    return sorted(player.worker for plan in pool.plans.values() for player in plan.players)


@pytest.mark.parametrize(
    ("flags", "limits"),
    [
        ("", (-1, -1, 60)),
        ("--max-lifetime-restarts 10", (10, -1, 60)),
        ("--restarts-rate-limit-n 1", (-1, 1, 60)),
        ("--restarts-rate-limit-period-s 5", (-1, 1, 5)),
    ],
)
def test_only_the_limits_that_the_user_set_apply(flags, limits):
    assert restart_limits(options(*flags.split())) == RestartLimits(*limits)


def test_a_collector_that_delivers_is_replaced_however_often_with_growing_pauses():
    pool = pool_of()
    for _ in range(20):
        lose(pool, 1, delivered=True)
    assert workers(pool) == [0, 1, 2]
    assert [call.args[0].pause_s for call in pool.transport.start.call_args_list[2:6]] == [0, 1, 2, 4]


@pytest.mark.parametrize(("flags", "losses", "delivered"), [("", 5, False), ("--max-lifetime-restarts 1", 2, True)])
def test_a_collector_that_is_given_up_ends_the_run_only_if_it_is_the_last(flags, losses, delivered):
    pool = pool_of(*flags.split())
    for _ in range(losses):
        lose(pool, 1, delivered=delivered)
    assert workers(pool) == [0, 2]
    for _ in range(losses - 1):
        lose(pool, 0, delivered=delivered)
    with pytest.raises(UserError, match="ended from outside"):
        lose(pool, 0, delivered=delivered)


@pytest.mark.parametrize(("code", "words"), [(-9, "was ended from outside"), (1, "exited with code 1.")])
def test_a_lost_collector_is_said_to_be_killed_only_if_it_was(caplog, code, words):
    tell(pool_of(), CollectorLost(0, exit_code=code))
    assert f"Collector 0 {words}" in caplog.text


def test_a_retired_player_comes_back_neither_with_its_collector_nor_on_another_node():
    pool = pool_of()
    assert tell(pool, Retired(2, "It crashed.")) is None
    lose(pool, 0, delivered=True)
    assert tell(pool, Retired(1, "It crashed.")) is None
    pool.transport.send.assert_called_with([Stop(ends_run=False)], [1])
    tell(pool, CollectorLost(1))
    assert [len(plan.players) for plan in pool.plans.values()] == [1]
    tell(pool, CollectorLost(*pool.plans, with_node=True))
    tell(pool, Assigned(GROUPS))
    assert workers(pool) == [0]
    with pytest.raises(UserError, match="It crashed"):
        tell(pool, Retired(0, "It crashed."))


def test_an_episode_is_tagged_with_its_player_team_and_policies():
    pool, streams = pool_of(), (Stream(0, player=2, team=1), Stream(1024, player=0, team=0))
    old, new = (frozenset({Side("A?team=1", snapshot, True)}) for snapshot in (7, 8))

    def episodes(lineup, **columns):
        records = make_records(2, stream=[0, 1024], agent_id=[5, 6], **columns)
        return tell(pool, SampleBatch(0, "A", 0, records, streams=streams, lineups=((0, lineup),))).episodes

    assert episodes(old) == []
    (short,) = episodes(new, done=[False, True], reward=[1, 4])
    (long,) = episodes(new, done=[True, False], reward=[2, 0])
    assert (short.player, short.team, short.agent_id, short.reward, short.lineups) == (0, 0, 6, 4, {old: 1})
    assert (long.player, long.team, long.agent_id, long.reward, long.length) == (2, 1, 5, 3, 2)
    assert long.lineups == {old: 0.5, new: 0.5}
