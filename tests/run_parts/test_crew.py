"""Lost collectors and retired players, with a transport that starts nothing."""

from unittest.mock import Mock

import pytest

from fastagents.collection.messages import CollectorLost, Retired, SeatPlan, Stop, deal
from fastagents.config import load, parse_flags
from fastagents.seating import plan_groups, restart_limits
from fastagents.training.crew import Crew
from fastagents_comms.errors import UserError
from fastagents_comms.players import RestartLimits

GROUPS = deal([SeatPlan(worker, 0, 0, None) for worker in range(3)], 2, 1)  # players 0 and 2, and player 1


def options(*flags):
    return load(parse_flags(list(flags))).options


def crew_of(*flags):
    return Crew(Mock(), plan_groups(options(*flags), GROUPS, 0, b""), iter(()))


def lose(crew, worker, *, delivered):
    (index,) = [index for index, plan in crew.plans.items() if worker in [seat.worker for seat in plan.seats]]
    if delivered:
        crew.note_delivery(index)
    crew.replace(CollectorLost(index))


def workers(crew):
    return sorted(seat.worker for plan in crew.plans.values() for seat in plan.seats)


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
    crew = crew_of()
    for _ in range(20):
        lose(crew, 1, delivered=True)
    assert workers(crew) == [0, 1, 2]
    assert [call.args[0].pause_s for call in crew.transport.start.call_args_list[2:6]] == [0, 1, 2, 4]


@pytest.mark.parametrize(("flags", "losses", "delivered"), [("", 5, False), ("--max-lifetime-restarts 1", 2, True)])
def test_a_collector_that_is_given_up_ends_the_run_only_if_it_is_the_last(flags, losses, delivered):
    crew = crew_of(*flags.split())
    for _ in range(losses):
        lose(crew, 1, delivered=delivered)
    assert workers(crew) == [0, 2]
    for _ in range(losses - 1):
        lose(crew, 0, delivered=delivered)
    with pytest.raises(UserError, match="ended from outside"):
        lose(crew, 0, delivered=delivered)


def test_a_retired_player_comes_back_neither_with_its_collector_nor_on_another_node():
    crew = crew_of()
    assert crew.retire(Retired(2, "It crashed."))
    lose(crew, 0, delivered=True)
    assert crew.retire(Retired(1, "It crashed."))
    crew.transport.send.assert_called_with([Stop()], [1])
    crew.replace(CollectorLost(1))
    assert [len(plan.seats) for plan in crew.plans.values()] == [1]
    crew.replace(CollectorLost(*crew.plans, with_node=True))
    crew.seat(GROUPS)
    assert workers(crew) == [0]
    assert not crew.retire(Retired(0, "It crashed."))
