"""The critic learns after the actor is published and then judges steps as they arrive. Nothing else changes."""

import itertools
import signal
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import fake_graphs
from fake_graphs import SIGNALS
from fastagents.demo.account import episode_returns
from fastagents.training.learner import Learner
from fastagents.training.threads import LearnerThreads
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.algorithms.on_policy.maths import POLICY_LOSS, VALUE_LOSS
from fastagents_trainers.algorithms.ppo.trainer import PPOTrainer
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.settings import CuriositySettings, NetworkSettings, RNDSettings
from harness import behavior, wait_until
from made_records import make_records
from replay_games import CPU, tensors_of


def learner_of(case):
    torch.manual_seed(0)
    trainer = fake_graphs.trainer_of(case)
    return trainer, Learner("Bot", trainer, None)


def deliveries(trainer):
    """Three agents play as a group, and a fourth alone. Episodes run on from one delivery into the next."""
    assembler, rows = Assembler(), np.arange(48)
    agents = (rows % 4).astype(np.int32)
    for seed in itertools.count():
        records = make_records(48, trainer.setup.spec, trainer.actor.memory_size, seed=seed, done=rows // 4 == 9)
        groups = (agents < 3).astype(np.int32) * trainer.in_groups
        yield assembler.add(replace(records, agent_id=agents, group_id=groups, message=12 * seed + rows // 4))


def rollouts(trainer):
    for experience in deliveries(trainer):
        trainer.add(experience)
        yield trainer.take()


@pytest.mark.parametrize(
    ("case", "smoothness", "defers"),
    [
        ("ppo_memory", 0, True),
        ("ppo_cloning", 0.5, True),
        ("ppo_signals", 0, True),
        ("ppo", 0, False),
        ("ppo_sensors", 0, True),
        ("ppo_sensors", 0.5, True),
        ("poca", 0.5, True),
        ("poca_groups", 0, True),
        ("poca_groups_memory", 0, True),
    ],
)
def test_weights_and_statistics_equal_those_of_one_piece(case, smoothness, defers):
    def trained(may_defer):
        trainer, learner = learner_of(case)
        trainer.smoothness, seen = smoothness, []
        for step, work in zip((0, 40, 80), rollouts(trainer), strict=False):
            report, published = learner.update(work, step, may_defer=may_defer), learner.weights()
            assert learner.has_deferred == (may_defer and defers) == (VALUE_LOSS not in report)
            seen.append((published, report | (learner.catch_up(step) if learner.has_deferred else {})))
        return seen, tensors_of(trainer), torch.get_rng_state()

    assert_close(trained(True), trained(False), rtol=0, atol=0)


NORMALIZED_RND = SIGNALS | {"rnd": RNDSettings(network_settings=NetworkSettings(normalize=True))}
SEEING = {"curiosity": CuriositySettings(network_settings=NetworkSettings(vis_encode_type="match3"))}


@pytest.mark.parametrize(
    ("case", "network", "signals", "early_values", "early_rewards"),
    [
        ("ppo_signals", {}, SIGNALS, True, True),
        ("ppo_signals", {"normalize": True}, SIGNALS, False, True),
        ("ppo_signals", fake_graphs.MEMORY | {"normalize": False}, SIGNALS, False, True),
        ("ppo_signals", {}, NORMALIZED_RND, True, False),
        ("ppo_sensors", {"vis_encode_type": "match3"}, SEEING, True, True),
        ("poca_groups", {}, SIGNALS, False, True),
    ],
)
def test_looking_ahead_takes_work_out_of_the_pause_and_changes_no_target(
    monkeypatch, case, network, signals, early_values, early_rewards
):
    kind, spec, hyper, *_ = fake_graphs.CASES[case]
    monkeypatch.setitem(fake_graphs.CASES, case, (kind, spec, hyper, network, signals))

    def prepared(looks_ahead):
        trainer, _ = learner_of(case)
        arriving, rows = deliveries(trainer), Counter()
        for step in (0, 150):
            for number, experience in enumerate(itertools.islice(arriving, 4)):
                trainer.add(experience)
                if looks_ahead and number != 1:
                    trainer.look_ahead(experience)
            if not step:
                trainer.update(trainer.take(), step)
        count_rows(trainer.critic.value_heads, "forward", len, rows, "values")
        count_rows(trainer.signals["curiosity"], "reward", lambda batch: len(batch.done), rows, "rewards")
        targets, read_report = trainer.prepare(RolloutBatch(trainer.take(), CPU))
        return (targets.advantage, targets.returns, read_report(), tensors_of(trainer)), rows

    def count_rows(owner, method, length, rows, key):
        inner = getattr(owner, method)
        monkeypatch.setattr(owner, method, lambda given: rows.update({key: length(given)}) or inner(given))

    (ahead, fewer), (plain, rows) = prepared(True), prepared(False)
    assert_close(ahead, plain, rtol=1e-3, atol=1e-4)
    assert [fewer[key] < rows[key] / 2 for key in ("values", "rewards")] == [early_values, early_rewards]


def test_a_strength_that_is_edited_holds_for_the_rewards_that_were_computed_before():
    trainer, _ = learner_of("ppo_signals")
    experience, settings = next(deliveries(trainer)), trainer.setup.settings
    trainer.add(experience)
    trainer.look_ahead(experience)
    muted = settings.reward_signals | {"rnd": replace(settings.reward_signals["rnd"], strength=0.0)}
    trainer.reconfigure(replace(settings, reward_signals=muted))
    assert trainer.update(trainer.take(), 0)["Policy/Rnd Reward"] == [0.0] * 4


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

    def watched_look(trainer, experience):
        look_ahead(trainer, experience)
        looked_after.append(events[-1])

    look_ahead, looked_after = PPOTrainer.look_ahead, []
    monkeypatch.setattr(PPOTrainer, "look_ahead", watched_look)
    monkeypatch.setattr(LearnerThreads, "spare", lambda *_: 1)
    monkeypatch.setattr(Learner, "catch_up", slow_catch_up)
    monkeypatch.setattr(Learner, "update", watched_update)
    settings = behavior(max_steps=6000, hyperparameters={"buffer_size": buffer})
    run = bench.learn({"behaviors": {"Pick": settings}}, "--num-envs", 2, scene="Pick")
    assert events == ["actor", "critic"] * max(5, len(events) // 2)
    assert set(looked_after) == {"critic"}
    assert run.mean_return() > 0.7
    assert not run.logged("WARNING")


def test_ctrl_c_while_the_players_collect_ends_the_run_cleanly(bench, monkeypatch):
    look_ahead, versions = PPOTrainer.look_ahead, set()

    def interrupting(trainer, experience):
        if not versions:
            signal.raise_signal(signal.SIGINT)
        versions.add(trainer.version)
        look_ahead(trainer, experience)

    monkeypatch.setattr(LearnerThreads, "spare", lambda *_: 1)
    monkeypatch.setattr(PPOTrainer, "look_ahead", interrupting)
    settings = behavior(max_steps=10**7, hyperparameters={"buffer_size": 8192, "batch_size": 4096})
    run = bench.learn({"behaviors": {"Pick": settings}}, "--num-envs", 2, scene="Pick")
    assert versions == {1}
    assert not run.logged("WARNING")
