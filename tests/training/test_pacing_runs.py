"""What players do while an update takes its time. In the scene Pick, every decision ends an episode."""

import pytest

from fastagents.collection.pool import CollectorPool
from fastagents.demo.account import episode_returns
from fastagents_trainers.algorithms.ppo.trainer import PPOTrainer
from harness import behavior, wait_until

BUFFER = 1024
IN_FLIGHT = 400  # more than collectors may hold undelivered


@pytest.fixture
def standstill(bench, monkeypatch):
    """Waits until `at_least` decisions are made and the pool has run dry, or the players have gone far beyond that.

    Returns the decisions by then.
    """
    poll, empty_polls = CollectorPool.poll, []

    def counting(pool):
        event = poll(pool)
        empty_polls[:] = [] if event else [*empty_polls, None]
        return event

    def decisions():
        return sum(len(episode_returns(path)) for path in bench.folder.glob("account-*"))

    def wait(at_least):
        wait_until(lambda: decisions() >= at_least, "the players to go on")
        empty_polls.clear()
        wait_until(lambda: len(empty_polls) >= 2 or decisions() > at_least + 2 * IN_FLIGHT, "the players to stop")
        return decisions()

    monkeypatch.setattr(CollectorPool, "poll", counting)
    return wait


@pytest.fixture
def watch(bench, monkeypatch, standstill):
    """Holds the first update until `at_least` decisions are made and the players stand still.

    Returns the decisions by then, and for each update how many versions its oldest step lags behind.
    """

    def learn(*flags, at_least, threaded):
        update, held, lags = PPOTrainer.update, [], []

        def slow_update(trainer, work, step):
            if not held:
                held.append(standstill(at_least))
            lags.append(trainer.version - work.records.version[work.steps.record].min())
            return update(trainer, work, step)

        monkeypatch.setattr(PPOTrainer, "update", slow_update)
        settings = behavior(max_steps=8000, threaded=threaded, hyperparameters={"buffer_size": BUFFER})
        run = bench.learn({"behaviors": {"Pick": settings}}, "--num-envs", 2, *flags, scene="Pick")
        assert run.mean_return() > 0.7
        return held[0], lags

    return learn


def test_sync_pauses_the_players_and_beats_threaded(watch):
    decisions, lags = watch("--sync", at_least=BUFFER, threaded=True)
    assert decisions < BUFFER + IN_FLIGHT
    assert max(lags) <= 1  # the steps that were under way


def test_overlap_lets_the_players_fill_one_more_buffer_and_no_more(watch):
    decisions, lags = watch("--overlap", at_least=2 * BUFFER, threaded=False)
    assert decisions < 2 * BUFFER + IN_FLIGHT
    assert 1 <= max(lags) <= 2


def test_players_stop_at_max_steps_even_if_an_update_is_still_running(bench, monkeypatch, standstill):
    update = PPOTrainer.update

    def slow_update(trainer, work, step):
        standstill(400)
        return update(trainer, work, step)

    monkeypatch.setattr(PPOTrainer, "update", slow_update)
    run = bench.learn({"behaviors": {"Pick": behavior(max_steps=400)}}, "--overlap", scene="Pick")
    assert 400 < run.step("Pick") < 400 + IN_FLIGHT
