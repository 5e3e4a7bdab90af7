"""`fastagents tournament` against the built-in player, with models whose skill is known."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
import torch

from commands.report.made_runs import content_of, our_run
from evaluation.made_models import hit_rate, write_cue_model
from fastagents.cli import main
from fastagents.evaluation.game import Game
from fastagents.evaluation.referee import Referee
from fastagents_trainers.export import unity_model
from fastagents_trainers.networks import Actor
from network_cases import behavior, network


def true_score(one, other):
    """In a duel, more hits in two rounds win."""
    ours, theirs = ([math.comb(2, k) * p**k * (1 - p) ** (2 - k) for k in range(3)] for p in (one, other))
    outcomes = np.outer(ours, theirs)
    return np.tril(outcomes, -1).sum() + outcomes.trace() / 2


def duellists(*chances, name="Duel"):
    return [write_cue_model(Path(f"{chance}", f"{name}.onnx"), chance, inputs=4) for chance in chances]


def test_a_runs_checkpoints_are_rated_and_give_levels_and_a_win_table_in_the_report(play):
    run, chances = our_run(Path("results/run"), "Duel"), {100: 0.34, 200: 0.6, None: 0.99}
    (run / "configuration.yaml").write_text("{}")
    for step, chance in chances.items():
        write_cue_model(run / f"Duel/Duel-{step}.onnx" if step else run / "Duel.onnx", chance, inputs=4)
    games = 1600  # replies race, so a seed does not fix the games, and with 400 the levels' intervals can touch
    flags = "--json", "--save", "--games", games, "--export-levels", "levels"
    document = play("tournament", "run", *flags, scene="Duel", player=("--agents", 100)).document

    best, middle, worst = results = document["results"]
    assert [one["step"] for one in results] == [None, 200, 100]
    assert worst["high"] < middle["low"] and middle["high"] < best["low"]
    assert document["win_table"][0][1] == pytest.approx(true_score(0.99, 0.6), abs=0.07)
    assert document["win_table"][2][1] == pytest.approx(true_score(0.34, 0.6), abs=0.07)
    easy, medium, hard = document["levels"]
    assert easy["high"] < medium["low"] and medium["high"] < hard["low"]
    floor = true_score(1 / 3, 0.99)
    for level, share in (easy, 0.2), (medium, 0.5), (hard, 1):
        truth = true_score(hit_rate(Path(level["file"]).read_bytes()), 0.99)
        assert truth == pytest.approx(floor + share * (0.5 - floor), abs=0.06)
        assert level["win_rate"] == pytest.approx(truth, abs=0.05)

    assert main(["report", "run"]) == 0
    (section,) = (one for one in content_of(Path("report.html"))["sections"] if one["title"].startswith("Tournament"))
    _, _, _, wins, levels = section["blocks"]
    assert wins["rows"][0]["cells"][2]["value"] == pytest.approx(document["win_table"][0][1], abs=1e-3)
    assert [row["cells"][0]["value"] for row in levels["rows"]] == ["easy", "medium", "hard"]


def test_a_group_has_one_result_for_each_game(play):
    played = play("tournament", *duellists(0.4, 0.8), "--games", 1280, scene="evaluation.game_scenes:GroupDuel")
    games = int(re.search(r"\n1 +0.8.Duel.onnx .* (\d+)\n", played.out)[1])
    assert 1280 <= games <= 1600
    assert games <= sum(len(one["returns"]) for one in played.account("episodes")) / 4
    wins = int(re.search(r"\n1 +\. +(\d+)\n", played.out)[1])
    assert wins / 100 == pytest.approx(true_score(0.8, 0.4), abs=0.06)


def test_each_role_of_an_asymmetric_game_is_rated_against_the_other(play):
    torch.manual_seed(0)
    Path("Keeper.onnx").write_bytes(unity_model(Actor(behavior([(6,)], 1), network()), (3, 0, 0)))
    weak, strong = duellists(0.34, 0.9, name="Striker")
    flags = "--json", "--games", 600
    document = play("tournament", weak, strong, "Keeper.onnx", *flags, scene="AsymmetricDuel").document
    assert [one["model"] for one in document["results"]] == [str(strong), "Keeper.onnx", str(weak)]
    assert document["win_table"][0] == [None, pytest.approx(true_score(0.9, 1 / 3), abs=0.08), None]


def test_a_stopped_tournament_rates_the_games_so_far_and_writes_no_levels(play, monkeypatch):
    results, match = [], Referee.match
    monkeypatch.setattr(Referee, "match", lambda *given: results.append(match(*given)) or results[-1])
    monkeypatch.setattr(Game, "is_stopped", lambda game: (len(results) >= 2 and game.stop()) or game._stopped)
    flags = "--json", "--export-levels", "levels"
    document = play("tournament", *duellists(0.1, 0.9), *flags, scene="Duel", code=130).document
    assert [one["games"] for one in document["results"]] == [results[0][0] + results[1][0]] * 2
    assert not document["complete"] and not list(Path("levels").iterdir())


def test_a_tournament_needs_two_models_and_two_teams(play):
    models = [write_cue_model(Path(f"{chance}.onnx"), chance) for chance in (0.1, 0.9)]
    assert "needs two models" in play("tournament", models[0], scene="Pick", code=2).out
    assert "needs two teams, and the game has 1" in play("tournament", *models, scene="Pick", code=2).out
