"""Lost collectors and retired players, with a transport that starts nothing."""

from unittest.mock import Mock

import pytest

from fastagents.collection.assignment import plan_groups, restart_limits
from fastagents.collection.messages import CollectorLost, PlayerPlan, Retired, Stop, deal
from fastagents.collection.pool import CollectorPool
from fastagents.config import load, parse_flags
from fastagents_comms.errors import UserError
from fastagents_comms.players import RestartLimits

GROUPS = deal([PlayerPlan(worker, 0, 0, None) for worker in range(3)], 2, 1)  # players 0 and 2, and player 1


def options(*flags):
    return load(parse_flags(list(flags))).options


def pool_of(*flags):
    return CollectorPool(Mock(), plan_groups(options(*flags), GROUPS, 0, b""), iter(()))


def lose(pool, worker, *, delivered):
    (index,) = [index for index, plan in pool.plans.items() if worker in [seat.worker for seat in plan.players]]
    if delivered:
        pool.note_delivery(index)
    pool.replace(CollectorLost(index))


def workers(pool):
    return sorted(seat.worker for plan in pool.plans.values() for seat in plan.players)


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


def test_a_retired_player_comes_back_neither_with_its_collector_nor_on_another_node():
    pool = pool_of()
    assert pool.retire(Retired(2, "It crashed."))
    lose(pool, 0, delivered=True)
    assert pool.retire(Retired(1, "It crashed."))
    pool.transport.send.assert_called_with([Stop()], [1])
    pool.replace(CollectorLost(1))
    assert [len(plan.players) for plan in pool.plans.values()] == [1]
    pool.replace(CollectorLost(*pool.plans, with_node=True))
    pool.seat(GROUPS)
    assert workers(pool) == [0]
    assert not pool.retire(Retired(0, "It crashed."))
