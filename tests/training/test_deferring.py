"""The critic learns after the actor is published, and nothing else changes."""

import itertools

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import fake_graphs
from fastagents.demo.account import episode_returns
from fastagents.training.learner import Learner
from fastagents.training.threads import LearnerThreads
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.on_policy.maths import POLICY_LOSS, VALUE_LOSS
from fastagents_trainers.data.assembly import Assembler
from harness import behavior, wait_until
from made_records import make_records
from replay_games import tensors_of

WITHOUT_GAIL = {name: signal for name, signal in fake_graphs.SIGNALS.items() if name != "gail"}


def learner_of(case):
    torch.manual_seed(0)
    trainer = fake_graphs.trainer_of(case)
    return trainer, Learner("Bot", trainer, None)


def rollouts(trainer):
    assembler = Assembler()
    for seed in itertools.count():
        done = np.arange(44) % 11 == 10
        trainer.add(
            assembler.add(make_records(44, trainer.setup.spec, trainer.actor.memory_size, seed=seed, done=done))
        )
        yield trainer.take()


@pytest.mark.parametrize(
    ("case", "smoothness", "defers"),
    [
        ("ppo_memory", 0, True),
        ("ppo_cloning", 0.5, True),
        ("ppo_signals", 0, True),
        ("without_gail", 0, True),
        ("ppo", 0, False),
        ("ppo_sensors", 0, True),
        ("ppo_sensors", 0.5, True),
        ("poca", 0, False),
    ],
)
def test_weights_and_statistics_equal_those_of_one_piece(monkeypatch, case, smoothness, defers):
    monkeypatch.setitem(fake_graphs.CASES, "without_gail", (*fake_graphs.CASES["ppo_signals"][:-1], WITHOUT_GAIL))

    def trained(may_defer):
        trainer, learner = learner_of(case)
        trainer.smoothness, seen = smoothness, []
        for step, work in zip((0, 40, 80), rollouts(trainer), strict=False):
            report, published = learner.update(work, step, may_defer=may_defer), learner.weights()
            assert learner.has_deferred == (may_defer and defers) == (VALUE_LOSS not in report)
            seen.append((published, report | (learner.catch_up(step) if learner.has_deferred else {})))
        return seen, tensors_of(trainer), torch.get_rng_state()

    assert_close(trained(True), trained(False), rtol=0, atol=0)


def test_a_critic_that_breaks_is_undone_alone_and_ends_the_run_if_it_goes_on():
    trainer, learner = learner_of("ppo_memory")
    critic, works = {key: value.clone() for key, value in trainer.critic.named_parameters()}, rollouts(trainer)

    def spoil():
        next(trainer.critic.parameters()).data.fill_(torch.nan)
        return {VALUE_LOSS: [0.0]}

    def update():
        assert POLICY_LOSS in learner.update(next(works), 0, may_defer=True)
        published, trainer.deferred = learner.weights(), spoil
        assert learner.catch_up(0) == {}
        assert_close(learner.weights(), published, rtol=0, atol=0)
        assert_close(dict(trainer.critic.named_parameters()), critic, rtol=0, atol=0)

    for _ in range(4):
        update()
    with pytest.raises(UserError, match="5 updates of Bot in a row"):
        update()


def test_an_actor_that_breaks_takes_its_deferred_steps_with_it(monkeypatch):
    trainer, learner = learner_of("ppo_memory")
    update = trainer.update

    def spoil(work, step):
        update(work, step)
        assert trainer.deferred
        trainer.actor.action_model.continuous.mu.bias.data.fill_(torch.nan)

    monkeypatch.setattr(trainer, "update", spoil)
    assert learner.update(next(rollouts(trainer)), 0, may_defer=True) == {}
    assert not learner.has_deferred


def test_players_collect_with_the_new_actor_while_the_critic_learns(bench, monkeypatch):
    buffer, catch_up, update, events = 512, Learner.catch_up, Learner.update, []

    def decisions():
        return sum(len(episode_returns(path)) for path in bench.folder.glob("account-*"))

    def slow_catch_up(learner, step):
        if "critic" not in events:
            wait_until(lambda: decisions() >= step + buffer, "the players to fill the next buffer")
        events.append("critic")
        return catch_up(learner, step)

    def watched_update(learner, work, step, **options):
        assert work.records.version[work.steps.record].max() == events.count("actor")
        events.append("actor")
        return update(learner, work, step, **options)

    monkeypatch.setattr(LearnerThreads, "spare", lambda *_: 1)
    monkeypatch.setattr(Learner, "catch_up", slow_catch_up)
    monkeypatch.setattr(Learner, "update", watched_update)
    settings = behavior(max_steps=6000, hyperparameters={"buffer_size": buffer})
    run = bench.learn({"behaviors": {"Pick": settings}}, "--num-envs", 2, scene="Pick")
    assert events == ["actor", "critic"] * max(5, len(events) // 2)
    assert run.mean_return() > 0.7
    assert not run.logged("WARNING")
