"""Self-play in the duel scenes: 8 games of 2 rounds, so each team makes 8 decisions a message."""

import json
import re
import shutil
from statistics import fmean

import numpy as np
import onnxruntime
import pytest
import torch

from harness import Bench, behavior

SELF_PLAY = {"save_steps": 1000, "team_change": 2000, "swap_steps": 200, "window": 3}


def duel(max_steps=7000, **changes):
    self_play = SELF_PLAY | {"play_against_latest_model_ratio": 0, "initial_elo": 1000} | changes
    return {"behaviors": {"Duel": behavior(max_steps=max_steps, summary_freq=1000, self_play=self_play)}}


def answers(run, name, cues, output):
    """The exported model's actions for the first three cues."""
    model = onnxruntime.InferenceSession(str(run.folder / f"{name}.onnx"))
    feed = {"obs_0": np.eye(3, cues, dtype=np.float32), "action_masks": np.ones((3, 3), np.float32)}
    return model.run([output], {tensor.name: feed[tensor.name] for tensor in model.get_inputs()})[0][:, 0]


def opponent_pool(run):
    return run.checkpoint("Duel")["fastagents"]["self_play"]


def same(first, second):
    return all(torch.equal(tensor, second[name]) for name, tensor in first.items())


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("duel")).learn(duel(), scene="Duel")


def test_the_game_is_learnt_and_only_the_learning_teams_steps_count(run):
    assert answers(run, "Duel", 4, "deterministic_discrete_actions").tolist() == [0, 1, 2]
    assert run.account("end")[0]["decisions"] == pytest.approx(2 * run.step("Duel"), rel=0.03)


def test_the_closing_speed_counts_the_same_steps_as_the_running_one(run):
    logs = run.folder / "run_logs"
    closing, progress = (json.loads((logs / f"{name}.json").read_bytes()) for name in ("bottleneck", "progress"))
    assert closing["steps_per_s"] == pytest.approx(progress["behaviors"][0]["steps_per_s"], rel=0.3)


def test_teams_without_self_play_and_a_listed_behavior_that_never_acts_get_a_warning_each(run, bench):
    assert run.logged("WARNING") == []
    config = {"behaviors": {name: behavior(max_steps=100) for name in ("Duel", "Dual")}}
    teams, unmet = bench.learn(config, scene="Duel").logged("WARNING")
    assert teams.startswith("Duel has agents in several teams, but no self-play")
    assert unmet.startswith("The config lists 'Dual', but only agents of 'Duel'")


def test_teams_take_turns_and_the_learner_beats_its_earlier_selves(run):
    resets = [entry["step"] for entry in run.account("reset")]
    assert [8 * step for step in resets] == pytest.approx([2000, 4000, 6000], rel=0.05)

    def mean_of_team_0(start, end):
        own = [e for e in run.account("episodes") if e["behavior"] == "Duel?team=0" and start < e["step"] < end]
        return fmean(value for entry in own for value in entry["returns"])

    assert mean_of_team_0(0, resets[0]) > 0.1
    assert mean_of_team_0(resets[0], resets[1]) < -0.1


def test_elo_starts_where_it_is_told_and_rises_with_wins(run):
    ratings = [line.elo for line in run.summaries()]
    assert ratings[0] == pytest.approx(1000, abs=30)
    assert ratings[-1] > 1050
    assert list(run.scalars("Duel")["Self-play/ELO"].values()) == pytest.approx(ratings, abs=1e-3)
    assert run.status()["Duel"]["elo"] == opponent_pool(run)["elo"] == pytest.approx(ratings[-1], abs=30)


def test_wins_draws_and_losses_add_up_to_the_mean_reward(run):
    scalars = run.scalars("Duel")
    tallies = re.findall(r"Self-play of Duel: (\d+) wins, (\d+) draws, (\d+) losses", run.console)
    assert len(tallies) == 7
    for line, tally in zip(run.summaries(), tallies, strict=True):
        wins, draws, losses = map(int, tally)
        assert wins + draws + losses == pytest.approx(500, abs=30)
        assert (wins - losses) / (wins + draws + losses) == pytest.approx(line.reward, abs=1e-3)
        assert [scalars[f"Self-play/{tag}"][line.step] for tag in ("Wins", "Draws", "Losses")] == [wins, draws, losses]


def test_resume_restores_the_rating_the_pool_and_whose_turn_it_is(run, bench):
    shutil.copytree(run.folder, bench.results / "run")
    resumed = bench.learn(duel(7100, save_steps=5000), "--resume", "--seed", 2, scene="Duel")
    before, after = opponent_pool(run), opponent_pool(resumed)
    assert before["learning_team"] == after["learning_team"] == 1
    assert resumed.account("reset") == []
    assert after["elo"] == pytest.approx(before["elo"], abs=20)
    assert len(before["pool"]) == len(after["pool"]) == 3
    for member in before["pool"]:
        (twin,) = [other for other in after["pool"] if same(member["weights"], other["weights"])]
        assert twin["elo"] == pytest.approx(member["elo"], abs=20)


def test_playing_only_the_latest_weights_leaves_the_rating_alone(bench):
    run = bench.learn(duel(2000, play_against_latest_model_ratio=1), "--num-envs", 2, "--overlap", scene="Duel")
    assert [line.elo for line in run.summaries()] == [1000, 1000]


def test_asymmetric_teams_learn_in_turn_and_a_seed_repeats_the_run(bench):
    config = {"behaviors": {name: behavior(max_steps=5000, self_play=SELF_PLAY) for name in ("Striker", "Keeper")}}
    run, again = (bench.learn(config, scene="AsymmetricDuel", run_id=run_id) for run_id in ("run", "again"))
    order = [line.behavior for line in run.summaries()]
    assert order[:9] == ["Striker"] * 4 + ["Keeper"] * 4 + ["Striker"]
    assert answers(run, "Striker", 4, "deterministic_discrete_actions").tolist() == [0, 1, 2]
    left, middle, right = answers(run, "Keeper", 6, "deterministic_continuous_actions")
    assert left < middle < right
    assert run.status()["Striker"]["elo"] != 1200 != run.status()["Keeper"]["elo"]
    assert again.summaries() == run.summaries()


def test_a_pool_of_shared_critics_survives_an_added_reward_signal(bench):
    config = duel(max_steps=300)
    config["behaviors"]["Duel"]["hyperparameters"]["shared_critic"] = True
    bench.learn(config, scene="Duel")
    config["behaviors"]["Duel"] |= {"max_steps": 900, "reward_signals": {"extrinsic": {}, "curiosity": {}}}
    resumed = bench.learn(config, "--resume", scene="Duel")
    assert all(
        "value_heads.value_heads.curiosity.bias" in member["weights"] for member in opponent_pool(resumed)["pool"]
    )
