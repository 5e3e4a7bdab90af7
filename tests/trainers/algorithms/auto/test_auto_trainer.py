"""When auto learns, from which steps, and how much."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fake_graphs import MEMORY
from fastagents_comms.specs import ActionSpec, BehaviorSpec, ObservationSpec, ObservationType
from fastagents_trainers.algorithms.auto import trainer as auto
from fastagents_trainers.algorithms.auto.exploration import for_novelty, novelty
from fastagents_trainers.algorithms.auto.pace import Pace
from fastagents_trainers.algorithms.auto.returns import Returns
from fastagents_trainers.algorithms.auto.settings import adapt
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.registry import default_settings
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.settings import (
    CloningSettings,
    GAILSettings,
    RewardSignalSettings,
    RNDSettings,
    SelfPlaySettings,
)
from made_records import make_records, vector_spec
from recordings import recording, saved_and_loaded
from replay_games import Noise, make_trainer, tensors_of

SPEC = vector_spec(continuous=1, branches=(3,))
PINNED = {"steps_per_update": 10}


@pytest.fixture(autouse=True)
def short_warm_up(monkeypatch):
    monkeypatch.setattr(auto, "_WARM_UP", 50)
    monkeypatch.setattr(auto, "_LONG_WARM_UP", 150)
    monkeypatch.setattr("fastagents_trainers.devices.products.uses_bfloat16", lambda _: False)


def learn(trainer, *batches):
    assembler = Assembler()
    for records in batches:
        trainer.add(assembler.add(records))
        trainer.update(trainer.take(), 0)
    return trainer


@pytest.mark.parametrize(("rewards", "observations"), [(1024, 1), (1 / 1024, 1), (1, 1024), (1, 1 / 16)])
def test_the_scale_of_rewards_and_observations_changes_nothing(rewards, observations):
    def acting(reward_scale, observation_scale):
        batches = [make_records(100, SPEC, seed=seed, done=np.arange(100) == 99) for seed in range(2)]
        batches = [replace(b, reward=b.reward * reward_scale, obs=(b.obs[0] * observation_scale,)) for b in batches]
        trainer = learn(make_trainer("auto", SPEC, PINNED, {"normalize": True}), *batches)
        assert trainer.gradient_steps == 18
        return trainer.actor.network_body.features([torch.from_numpy(batches[0].obs[0])])

    assert_close(acting(rewards, observations), acting(1, 1), atol=1e-3, rtol=1e-3)


def test_max_steps_changes_nothing():
    short, endless = (
        tensors_of(learn(make_trainer("auto", SPEC, PINNED, max_steps=steps), make_records(200, SPEC)))
        for steps in (200, 5 * 10**20)
    )
    assert_close(short, endless, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("reward", "ends", "learns"),
    [(0, True, False), (-1, False, False), (-1, True, True), ([0] * 199 + [1], False, True)],
)
def test_rewards_teach_only_once_policies_earn_differently(reward, ends, learns):
    records = make_records(200, SPEC, reward=np.broadcast_to(reward, 200), done=ends & (np.arange(200) % 9 == 8))
    assert bool(learn(make_trainer("auto", SPEC, PINNED), records).extra_state()["age"]) is learns


def test_novelty_counts_deviations_whatever_the_scale_and_leaves_constants_out():
    vector = torch.tensor([[0.0, 0.1, 7], [0, 0.1, 7], [0, 0.1, 7], [0, 0.1, 7], [5, 0.1, 1007]])
    assert_close(novelty([vector]), torch.tensor([0.5, 0.5, 0.5, 0.5, 2]))
    assert_close(novelty([vector, torch.full((5, 3, 2, 2), 9, dtype=torch.uint8)]), novelty([vector]) / 2)
    assert_close(novelty([torch.empty(5, 0), vector]), novelty([vector]))


@pytest.mark.parametrize("network", [{}, MEMORY])
def test_without_rewards_it_learns_the_choice_that_shows_something_rare(network):
    trainer = make_trainer("auto", SPEC, {"steps_per_update": 2, "batch_size": 64}, {"normalize": True} | network)
    choices = np.random.default_rng(0).choice(3, (400, 1), p=[0.48, 0.48, 0.04])
    records = make_records(400, SPEC, trainer.actor.memory_size, reward=np.zeros(400), discrete=choices)
    records.obs[0][:] = np.any([np.roll(choices == 2, later) for later in (1, 2, 3)], 0)
    learn(trainer, records)
    body, seen = trainer.actor.network_body, torch.from_numpy(records.obs[0])
    features, _ = body.recall(body.features([seen]), torch.from_numpy(records.memory) if network else None, 1)
    logits = trainer.actor.action_model.discrete.forward(features, torch.from_numpy(records.action_mask))
    assert (logits.argmax(2) == 2).float().mean() > 0.9


@pytest.mark.parametrize("resumed", [False, True])
def test_the_first_reward_replaces_the_values_of_novelty(resumed, tmp_path):
    trainer = learn(make_trainer("auto", SPEC, PINNED), *[make_records(100, SPEC, reward=np.zeros(100))] * 3)
    assert trainer.critics.mean > 0.1
    if resumed:
        first, trainer = trainer, make_trainer("auto", SPEC, PINNED)
        state.load(trainer.modules(), saved_and_loaded(state.save(first.modules())))
        trainer.load_extra_state(first.extra_state())
        trainer.start(200, tmp_path)
        assert not learn(trainer, make_records(200, SPEC, reward=np.zeros(200))).extra_state()["age"]
    learn(trainer, *[make_records(100, SPEC, reward=1e-4 * (np.arange(100) == 50))] * 2)
    assert trainer.critics.mean.abs() < 1e-4
    assert 0 < trainer.critics.deviation < 1e-4


@pytest.mark.parametrize("reward", [0.0, 1.0])
def test_a_first_reward_in_a_saved_buffer_is_learnt_from_after_a_resume(reward, tmp_path):
    first, second = (make_trainer("auto", SPEC, PINNED | {"save_replay_buffer": True}) for _ in range(2))
    first.add(Assembler().add(make_records(100, SPEC, reward=reward * (np.arange(100) == 50))))
    first.save_data(tmp_path)
    second.load_extra_state(first.extra_state())
    second.start(100, tmp_path)
    learn(second, make_records(100, SPEC, reward=np.zeros(100)))
    assert bool(second.extra_state()["age"]) is bool(reward)


def test_a_cloned_actor_keeps_its_policy_when_cloning_is_removed(tmp_path):
    shown = recording(SPEC, [torch.randn(30, 3)], torch.rand(30, 1), torch.full((30, 1), 2), np.arange(30) % 10 == 9)
    first = make_trainer("auto", SPEC, PINNED, demos={"play": shown}, behavioral_cloning=CloningSettings("play"))
    nothing = make_records(200, SPEC, reward=np.zeros(200))
    learn(first, nothing)
    second = make_trainer("auto", SPEC, PINNED)
    state.load(second.modules(), saved_and_loaded(state.save(first.modules())))
    second.load_extra_state(first.extra_state())
    second.start(200, tmp_path)
    assert_close(learn(second, nothing).weights(), first.weights(), rtol=0, atol=0)


def test_a_trained_actor_keeps_its_policy_in_a_game_without_rewards():
    trainer = make_trainer("auto", SPEC, PINNED)
    trainer.load_extra_state({"age": 1000.0})
    before = trainer.weights()
    learn(trainer, make_records(200, SPEC, reward=np.zeros(200)))
    assert_close(trainer.weights(), before, rtol=0, atol=0)


def test_recent_steps_are_drawn_more_and_an_old_lesson_is_left_behind(monkeypatch):
    monkeypatch.setattr(auto, "_KEPT_FROM_LAST_LESSON", 100)
    trainer = make_trainer("auto", SPEC, {"steps_per_update": 1e9})
    learn(trainer, make_records(301, SPEC, reward=np.arange(301)))

    def drawn():
        return trainer.buffer.outcomes(trainer.draw(20_000))[:, 0, 0]

    assert (drawn() > 150).float().mean() == pytest.approx(0.75, abs=0.02)
    trainer.note_new_lesson()
    assert drawn().min() == 201


def test_a_resume_keeps_every_tensor_and_waits_for_a_wider_buffer(tmp_path):
    first, second = (make_trainer("auto", SPEC, PINNED) for _ in range(2))
    Noise(first).update(100)
    assert not state.load(second.modules(), saved_and_loaded(state.save(first.modules())))
    second.load_extra_state(saved_and_loaded(state.on_cpu(first.extra_state())))
    second.start(100, tmp_path)
    assert_close(tensors_of(second), tensors_of(first))
    assert second.update_step.policy.log_coefficient == first.update_step.policy.log_coefficient
    game = Noise(second, 100)
    assert not game.update(100) and "Losses/Value Loss" in game.update(100)


def test_a_resume_with_another_reward_signal_leaves_the_actor_to_wait_for_its_critics(tmp_path, monkeypatch):
    monkeypatch.setattr(auto, "_CRITIC_HEAD_START", 60)
    first = make_trainer("auto", SPEC, PINNED)
    Noise(first).update(100)
    signals = {"extrinsic": RewardSignalSettings(), "rnd": RNDSettings()}
    second = make_trainer("auto", SPEC, PINNED, reward_signals=signals)
    state.load(second.modules(), saved_and_loaded(state.save(first.modules())))
    second.load_extra_state(first.extra_state())
    second.start(100, tmp_path)
    Noise(second).update(280)
    assert second.gradient_steps > 80
    (actor_steps,) = {int(moments["step"]) for moments in second.update_step.actor_adam.state.values()}
    assert actor_steps == (first.gradient_steps + second.gradient_steps - 60) // 2


@pytest.mark.parametrize(("max_steps", "words"), [(150, "max_steps ends the run first"), (151, "goes on learning")])
def test_a_trained_actor_says_how_long_it_waits(max_steps, words, caplog):
    caplog.set_level(logging.INFO)
    trainer = make_trainer("auto", SPEC, PINNED, max_steps=max_steps)
    trainer.load_extra_state({"age": 1000.0})
    trainer.start(0, None)
    assert "plays 150 steps" in caplog.messages[-1]
    assert words in caplog.messages[-1]


@pytest.mark.parametrize(("continuous", "end", "learns_from"), [(1, None, 6), (1, 100, 4), (1, 10, 2), (0, None, 2)])
def test_continuous_actions_wait_for_an_episode_to_end_but_not_for_long(continuous, end, learns_from, caplog):
    caplog.set_level(logging.INFO)
    spec = vector_spec(continuous=continuous, branches=(3,))
    trainer, assembler = make_trainer("auto", spec, PINNED), Assembler()
    records, has_learnt = make_records(240, spec, done=np.arange(240) == end), []
    for start in range(0, 240, 30):
        trainer.add(assembler.add(records[start : start + 30]))
        trainer.update(trainer.take(), start)
        has_learnt.append(trainer.gradient_steps > 0)
    assert has_learnt == [number >= learns_from for number in range(1, 9)]
    assert caplog.text.count("starts to learn when an episode ends") == (learns_from > 2)


def test_a_run_that_is_shorter_than_its_first_episode_still_learns():
    spec = vector_spec(continuous=1)
    trainer = make_trainer("auto", spec, PINNED, max_steps=140)
    trainer.add(Assembler().add(make_records(80, spec, done=np.zeros(80, bool))))
    trainer.update(trainer.take(), 79)
    assert trainer.gradient_steps > 0


def test_the_ends_in_demonstrations_say_nothing_of_the_game():
    shown = recording(SPEC, [torch.randn(30, 3)], torch.rand(30, 1), torch.full((30, 1), 2), np.arange(30) % 10 == 9)
    trainer = make_trainer("auto", SPEC, PINNED, demos={"play": replace(shown, reward=np.ones_like(shown.reward))})
    trainer.start(0, None)
    assert len(trainer.buffer) and trainer.warm_up_steps == 150 and not trainer.extra_state()["ends_early"]


@pytest.mark.parametrize(
    ("age", "change", "noise"),
    [(0, None, 0.45), (80_000, None, 0.094), (1e9, None, 0.06), (1e9, "lesson", 0.15), (1e9, "run", 0.15)],
)
def test_the_noise_falls_with_practice_and_a_new_lesson_or_run_brings_some_back(age, change, noise, monkeypatch):
    monkeypatch.setattr(auto, "_CRITIC_HEAD_START", 0)
    first, trainer = (make_trainer("auto", SPEC, PINNED) for _ in range(2))
    first.load_extra_state({"age": age, "practice": age})
    if change == "lesson":
        first.note_new_lesson()
    trainer.load_extra_state(first.extra_state())
    trainer.start(0, None if change == "run" else Path("nowhere"))
    learn(trainer, make_records(200, SPEC))
    assert trainer.update_step.policy._log_noise.exp().item() == pytest.approx(noise, rel=0.02)


@pytest.mark.parametrize(("age", "rate"), [(0, 1e-3), (100_000, 5e-4), (10**9, 3e-4)])
def test_the_learning_rate_falls_with_the_actors_age(age, rate):
    trainer = make_trainer("auto", SPEC, PINNED)
    trainer.load_extra_state({"age": age})
    learn(trainer, make_records(10, SPEC))
    rates = [adam.param_groups[0]["lr"] for adam in trainer.update_step.optimizers().values()]
    assert rates == pytest.approx([rate, rate])


@pytest.mark.parametrize(("gamma", "age", "used"), [(0.9, 0, 0.9), (1, 0, 0.99), (1, 50_000, 0.995), (1, 10**6, 1)])
def test_a_large_gamma_is_reached_as_the_actor_ages(gamma, age, used):
    signals = {"extrinsic": RewardSignalSettings(gamma=gamma)}
    trainer = make_trainer("auto", SPEC, {"steps_per_update": 1e9}, reward_signals=signals)
    learn(trainer, make_records(300, SPEC)).load_extra_state({"age": age})
    ((_, _, returns),) = trainer._gathered(1, 1)
    assert returns.discount.min().item() == pytest.approx(used**3)


@pytest.mark.parametrize(
    ("gamma", "hyper", "interrupted", "used"),
    [
        (0.99, {}, False, 0.995),
        (0.99, {}, True, 0.99),
        (0.98, {}, False, 0.98),
        (0.99, {"final_gamma": 0.99}, False, 0.99),
    ],
)
def test_an_early_end_raises_the_usual_gamma_of_the_games_rewards_for_good(gamma, hyper, interrupted, used, caplog):
    caplog.set_level(logging.INFO)
    signals = {"rnd": RNDSettings(), "extrinsic": RewardSignalSettings(gamma=gamma)}
    first, resumed = (make_trainer("auto", SPEC, hyper, reward_signals=signals) for _ in range(2))
    records = make_records(20, SPEC, done=np.arange(20) == 19, interrupted=np.full(20, interrupted))
    learn(first, records, records)
    assert caplog.text.count("final_gamma") == (used != gamma)
    resumed.load_extra_state(first.extra_state() | {"age": 10**6})
    ((_, _, returns),) = learn(resumed, make_records(100, SPEC))._gathered(1, 1)
    assert returns.discount.amin(0).tolist() == pytest.approx([0.99**3, used**3])


def test_the_actor_ages_also_in_updates_that_pay_for_no_gradient_step():
    trainer = make_trainer("auto", SPEC, {"steps_per_update": 200})
    game = Noise(trainer)
    for _ in range(8):
        game.update(100)
    assert trainer.gradient_steps == 2
    assert trainer.extra_state()["age"] == trainer.steps_seen


def test_a_rows_novelty_does_not_depend_on_how_many_minibatches_are_gathered():
    obs, ones = (torch.rand(64, 9) < 0.05).float(), torch.ones(64, 1)
    together = for_novelty(Returns(ones, ones, ones), [obs], 32).reward[:, 0]
    assert_close(together, torch.cat([novelty([half]) for half in obs.chunk(2)]))


def test_a_grown_actor_decides_between_choices_that_are_equally_good(monkeypatch):
    monkeypatch.setattr(auto, "averaging_rate", lambda _: 0.25)

    def entropy(age):
        spec = vector_spec(branches=(3,))
        trainer = make_trainer("auto", spec, {"steps_per_update": 2, "learning_rate": 0.01})
        trainer.load_extra_state({"age": age})
        trainer.critics.deviation.fill_(1e3)  # no difference between the choices counts beside this
        trainer.start(0, Path("nowhere"))
        records = make_records(200, spec, reward=np.zeros(200))
        learn(trainer, *[records] * 8)
        obs, choices = torch.from_numpy(records.obs[0]), torch.from_numpy(records.discrete)
        return trainer.actor.evaluate([obs], None, torch.zeros(200, 0), choices).entropy.mean()

    assert entropy(1e6) < 0.7 * entropy(1)


def test_new_critics_leave_a_trained_actor_alone_at_first(monkeypatch):
    monkeypatch.setattr(auto, "_CRITIC_HEAD_START", 60)
    trainer = make_trainer("auto", SPEC, {"steps_per_update": 100})
    trainer.load_extra_state({})
    trainer.start(0, None)
    before, at_actor_steps, gradient = trainer.weights(), [], trainer.update_step.policy.gradient

    def watched(*given):
        at_actor_steps.append(trainer.weights())
        return gradient(*given)

    monkeypatch.setattr(trainer.update_step.policy, "gradient", watched)
    Noise(trainer).update(250)
    assert_close(at_actor_steps, [before])
    assert trainer.gradient_steps == 62
    assert [int(moments["step"]) for moments in trainer.update_step.actor_adam.state.values()] == [1] * 10
    assert_close(trainer.weights(), before, rtol=0, atol=trainer.learning_rate)


@pytest.mark.parametrize("reward", [0.0, 1.0])
def test_demonstrations_with_rewards_seed_the_buffer_and_imitation_runs(reward):
    shown = recording(SPEC, [torch.randn(30, 3)], torch.rand(30, 1), torch.full((30, 1), 2), np.arange(30) % 10 == 9)
    signals = {"extrinsic": RewardSignalSettings(), "gail": GAILSettings(demo_path="play")}
    demos = {"play": replace(shown, reward=shown.reward + reward)}
    cloning = CloningSettings("play")
    trainer = make_trainer("auto", SPEC, PINNED, demos=demos, reward_signals=signals, behavioral_cloning=cloning)
    trainer.start(0, None)
    assert len(trainer.buffer) == 30 * reward
    if reward:
        batch = trainer.buffer.gather(trainer.buffer.draw(200))
        assert (batch.discrete == 2).all() and (batch.reward == 1).all() and 0 < batch.done.mean() < 0.25
    report = Noise(trainer).update(100)
    assert {"Losses/Pretraining Loss", "Losses/GAIL Loss", "Policy/Gail Value"} <= report.keys()


def test_the_buffer_shrinks_to_the_memory(monkeypatch):
    monkeypatch.setattr("fastagents_trainers.algorithms.off_policy.memory_budget._main_memory", lambda: (10**7, 10**7))
    assert 1000 < make_trainer("auto", SPEC, {"buffer_size": 10**6}).capacity < 20_000


@pytest.mark.parametrize(
    ("game_ms", "gradient_ms", "players", "expected"),
    [(0.1, 4.5, 1, 5), (2.5, 4, 1, 2), (100, 4, 1, 1), (0.1, 500, 1, 32), (0.1, 4.5, 4, 20)],
    ids=["fast game", "slow game", "upper bound", "lower bound", "four players"],
)
def test_the_pace_follows_the_game_and_the_machine(game_ms, gradient_ms, players, expected, caplog):
    pace = Pace(None, 256, players)
    with caplog.at_level(logging.INFO):
        for update in range(12):
            pace.note_game(100, 60 if update == 5 else game_ms / 10)  # the editor is paused once
            pace.note_learning(10, gradient_ms / 100)
    assert pace.steps_per_update == pytest.approx(expected)
    assert sum(pace.take(3) for _ in range(320)) == pytest.approx(960 / expected, abs=2)
    assert [f"steps_per_update: {expected:.1f}" in message for message in caplog.messages] == [True]


def test_a_pinned_pace_ignores_the_clock():
    pace = Pace(2.5, 256, 1)
    pace.note_game(1, 1), pace.note_learning(1, 1e-6)
    assert pace.take(10) == 4


def test_it_hands_groups_and_self_play_on_and_suits_the_encoder_to_a_small_grid():
    settings, rivals = default_settings("auto"), default_settings("auto", self_play=SelfPlaySettings())
    chosen = [adapt(one, SPEC, groups)[0] for one in (settings, rivals) for groups in (False, True)]
    assert [one.trainer_type for one in chosen] == ["auto", "poca", "ppo", "poca"]
    assert {one.hyperparameters.learning_rate_schedule for one in chosen} == {"constant"}
    grid = BehaviorSpec([ObservationSpec((2, 8, 8), (), ObservationType.DEFAULT, "Grid")], ActionSpec(1, ()))
    assert adapt(settings, grid, False)[0].network_settings.vis_encode_type == "match3"


def test_a_group_is_told_that_its_hyperparameters_are_not_used():
    plain = default_settings("auto")
    tuned = replace(plain, hyperparameters=replace(plain.hyperparameters, learning_rate=0.1))
    assert ["not used" in adapt(settings, SPEC, True)[1] for settings in (plain, tuned)] == [False, True]
