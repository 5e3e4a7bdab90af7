"""Opponent pools and the league. Here a number stands for a set of weights."""

import itertools
import random

import pytest

from fastagents.collection.messages import Side
from fastagents.training.opponents import League, OpponentPool
from fastagents_trainers.settings import SelfPlaySettings


def snapshots(window=3, ratio=0.0, saves=0):
    settings = SelfPlaySettings(
        save_steps=10, team_change=50, swap_steps=20, window=window, play_against_latest_model_ratio=ratio
    )
    snapshots = OpponentPool(settings, 0, step=0)
    for weights in range(1, saves + 1):
        snapshots.latest.weights = weights
        snapshots.save_if_due(11 * weights)
    return snapshots


def pool(snapshots):
    return sorted(member.weights for member in snapshots.pool)


def against(snapshot):
    return frozenset({Side("Duel?team=0", None, learns=True), Side("Duel?team=1", snapshot.number, learns=False)})


def league_of(*pools):
    league = League()
    league.opponent_pools += pools
    return league


@pytest.mark.parametrize(("saves", "expected"), [(0, [0, 0, 0]), (2, [0, 1, 2]), (5, [3, 4, 5])])
def test_the_window_holds_the_newest_snapshots(saves, expected):
    assert pool(snapshots(saves=saves)) == expected


def test_each_rule_fires_when_its_count_exceeds_the_setting():
    one = snapshots()
    one.latest.weights = 1
    one.save_if_due(10)
    assert pool(one) == [0, 0, 0]
    assert [one.team_change_is_due(step) for step in (50, 51, 101, 102)] == [False, True, False, True]
    assert [one.swap_is_due(steps) for steps in (10, 10, 1)] == [False, False, True]
    one.swap([1], random.Random(0))
    assert not one.swap_is_due(20)


def test_opponents_are_the_latest_weights_by_the_ratio_and_otherwise_any_snapshot():
    one, rng = snapshots(ratio=0.7, saves=3), random.Random(0)
    one.latest.weights = 4
    one.swap(list(range(3000)), rng)
    drawn = [opponent.weights for opponent in one.opponents.values()]
    assert [drawn.count(weights) / 3000 for weights in (1, 2, 3, 4)] == pytest.approx([0.1, 0.1, 0.1, 0.7], abs=0.03)


@pytest.mark.parametrize(("result", "change"), [(1, 1 / 11), (0.5, 0.5 - 10 / 11), (0, -10 / 11)])
def test_elo_moves_from_the_opponent_to_the_learner(result, change):
    """A lead of 400 points expects ten wins in eleven games."""
    learner, other = snapshots(), snapshots()
    learner.latest.elo = 1600
    other.swap([1], random.Random(0))
    league_of(learner, other).rate(learner, result, {against(other.opponents[1]): 1})
    assert learner.latest.elo == pytest.approx(1600 + change)
    assert other.opponents[1].elo == pytest.approx(1200 - change)


def test_elo_comes_from_those_who_played_even_if_they_have_since_left_the_pool():
    one = snapshots(window=2)
    gone, stays = one.pool
    gone.elo = 1600
    one.save_if_due(11)
    one.opponents = {1: one.pool[0]}
    league_of(one).rate(one, 1, {against(gone): 0.5, against(stays): 0.25, against(one.latest): 0.25})
    assert one.latest.elo == pytest.approx(1200 + 0.5 * 10 / 11 + 0.25 * 0.5)
    assert [member.elo for member in one.pool] == [1200, 1200 - 0.25 * 0.5]


def test_the_first_team_seen_starts_and_all_take_turns():
    league, turns = League(), []
    for team in (5, 2, 5, 9):
        league.join(team)
    for _ in range(4):
        turns.append(league.learning_team)
        league.change_team()
    assert turns == [5, 2, 9, 5]


@pytest.mark.parametrize(("window", "restored", "after_a_save"), [(2, [3, 4], [4, 9]), (3, [2, 3, 4], [3, 4, 9])])
def test_a_restored_pool_keeps_its_newest_and_replaces_its_oldest_next(window, restored, after_a_save):
    one = snapshots(window)
    one.restore(snapshots(saves=4).state())
    one.latest.weights = 9
    one.save_if_due(54)
    assert pool(one) == restored
    one.save_if_due(55)
    assert pool(one) == after_a_save


def test_a_larger_window_keeps_the_whole_pool():
    one = snapshots(window=5)
    one.restore(snapshots(saves=4).state())
    assert pool(one) == [0, 0, 2, 3, 4]


def test_the_ladder_stays_thin_and_spans_the_run_across_a_resume():
    before = snapshots(saves=1000)
    one = OpponentPool(before.settings, 1000, step=11_000)
    one.restore(before.state())
    assert one.ladder == before.ladder
    for weights in range(1001, 2001):
        one.latest.weights = weights
        one.save_if_due(11 * weights)
    shares = [rung.step / 22_000 for rung in one.ladder]
    assert all(rung.step == 11 * rung.weights for rung in one.ladder)
    assert (len(shares), shares[0], shares[-1]) == (8, 0, 1)
    assert shares[1] < 0.1 and max(later - earlier for earlier, later in itertools.pairwise(shares)) < 0.4
