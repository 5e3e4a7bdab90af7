"""The fairness of a sample, on made records whose true mean is known."""

from statistics import fmean

import numpy as np
import pytest

from fastagents.collection.messages import SampleBatch, Stream
from fastagents.collection.sampling import StepLinker
from fastagents.evaluation.returns import mean_return
from fastagents.evaluation.sample import Sample
from fastagents_comms.errors import UserError
from made_records import make_records, vector_spec

SHORT, LONG, LONG_SHARE = 1, 30, 0.3
TRUE_MEAN = LONG_SHARE * LONG + (1 - LONG_SHARE) * SHORT


class Feed:
    """Hands a sample the rows (message, agent, done, reward) of one player."""

    def __init__(self, size, max_length=1000, *, warm_up=False):
        self.sample = Sample(0, 0, size, max_length, warm_up=warm_up, whole=False)
        self._linker = StepLinker(1.0, tag_episodes=False)

    def add(self, rows, stream=0, closed=(), spec=None, **columns):
        columns |= dict(zip(("message", "agent_id", "done", "reward"), zip(*rows, strict=True), strict=True))
        records = make_records(len(rows), spec, stream=[stream] * len(rows), **columns)
        batch = SampleBatch(0, "B", 0, records, streams=(Stream(stream, 0, 0),), closed_streams=closed)
        self.sample.add(self._linker.add(batch))


def unequal_episodes(rng, agents, *, new_ids):
    """Yields the rows of 30 messages at a time. An episode earns about 1 for each step, so its length is its return."""
    ids, left, rows = list(range(agents)), [None] * agents, []
    for message in range(10**6):
        for slot in range(agents):
            reward = 0 if left[slot] is None else 1 + rng.normal(0, 0.1)
            if left[slot] == 0:
                rows.append((message, ids[slot], True, reward))
                ids[slot] += agents * new_ids
            if not left[slot]:
                left[slot], reward = LONG if rng.random() < LONG_SHARE else SHORT, 0
            rows.append((message, ids[slot], False, reward))
            left[slot] -= 1
        if message % 30 == 29:
            yield rows
            rows = []


def trial(seed):
    """Returns the estimate from 100 episodes of 25 agents, and the mean of the 100 that ended first."""
    feed = Feed(100)
    for rows in unequal_episodes(np.random.default_rng(seed), 25, new_ids=seed % 2):
        feed.add(rows)
        if feed.sample.is_complete:
            break
    by_end = sorted((one for one in feed.sample._begun if one.ended), key=lambda one: one.seen_at)
    return mean_return([feed.sample]), fmean(one.reward for one in by_end[:100])


def test_the_interval_covers_the_truth_95_times_in_100_when_episodes_are_very_unequal():
    estimates, first_ended = zip(*map(trial, range(120)), strict=True)
    covered = fmean(one.interval[0] <= TRUE_MEAN <= one.interval[1] for one in estimates)
    assert 0.91 <= covered <= 0.99
    assert fmean(one.mean for one in estimates) == pytest.approx(TRUE_MEAN, abs=0.3)
    assert fmean(first_ended) < TRUE_MEAN - 1.5


def one_step_episodes(rewards, agent=0):
    return [row for at, reward in enumerate(rewards) for row in ((at, agent, False, 0), (at + 1, agent, True, reward))]


def test_a_slow_agent_keeps_its_share_while_a_quick_one_plays_on():
    feed = Feed(2)
    feed.add([(0, 1, False, 0), *one_step_episodes([1, 2, 3])])
    assert not feed.sample.is_complete
    feed.add([(4, 1, True, 50)])
    assert feed.sample.is_complete
    assert sorted(one.reward for one in feed.sample.ended()) == [1, 50]


def test_after_a_reset_each_agents_first_episode_is_left_out():
    feed = Feed(2, warm_up=True)
    feed.add(one_step_episodes([1, 2, 3, 4]))
    assert [one.reward for one in feed.sample.ended()] == [2, 3]


def test_an_episode_that_a_crash_cut_short_is_counted_as_lost_and_replaced():
    feed = Feed(2)
    feed.add([*one_step_episodes([1]), (1, 0, False, 0)], closed=(0,))
    feed.add(one_step_episodes([7]), stream=1)
    assert (feed.sample.lost, [one.reward for one in feed.sample.ended()]) == (1, [1, 7])


def test_a_player_that_never_finishes_an_episode_is_not_restarted_for_ever():
    feed = Feed(2)
    with pytest.raises(UserError, match="started 5 times without finishing an episode"):
        for stream in range(6):
            feed.add([(0, 0, False, 0)], stream, closed=(stream,))


def test_the_change_of_action_is_a_mean_over_actions_in_which_any_other_choice_counts_as_one():
    feed = Feed(1)
    rows = [(0, 0, False, 0), (1, 0, False, 0), (2, 0, False, 0), (3, 0, True, 0)]
    actions = {"continuous": [[-1], [0.5], [0.25], [9]], "discrete": [[0], [4], [4], [0]]}
    feed.add(rows, spec=vector_spec(continuous=1, branches=[5]), **actions)
    (episode,) = feed.sample.ended()
    assert (episode.length, episode.change) == (3, (1.5 + 1) / 2 + 0.25 / 2)


def test_agents_that_all_earn_the_same_still_get_an_interval():
    feed = Feed(10)
    feed.add([(message, agent, bool(message), message) for message in (0, 1) for agent in range(16)])
    assert mean_return([feed.sample]).interval == pytest.approx((0.66, 1.34), abs=0.01)
