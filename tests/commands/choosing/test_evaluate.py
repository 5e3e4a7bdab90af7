"""`fastagents evaluate` against the built-in player, with models whose skill is known."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

import fastagents
from commands.report.made_runs import content_of, our_run
from evaluation.made_models import hit_rate, write_cue_model
from fastagents.cli import main
from fastagents.collection import assignment
from fastagents.demo import player_command
from fastagents.demo.account import episode_returns
from harness import PATIENCE_S, files_under, free_ports, posix_only, wait_until

ENDLESS, LOTTERY = "evaluation.game_scenes:Endless", "evaluation.game_scenes:Lottery"
WITHOUT_TORCH = "import sys; sys.modules['torch'] = None; from fastagents.cli import main; sys.exit(main())"


def covers(result, truth):
    return result["low"] <= truth <= result["high"]


def test_a_run_is_played_in_its_last_lesson_left_as_it_is_and_shown_in_the_report(play):
    run = our_run(Path("results/run"), "Prize")
    write_cue_model(run / "Prize.onnx", 0.5)
    write_cue_model(run / "Prize-best.onnx", 0.9, package=(1, 9, 1))
    first = {"name": "a", "value": 1, "completion_criteria": {"measure": "progress", "behavior": "Prize"}}
    parameters = {"prize": {"curriculum": [first, {"name": "b", "value": 10}]}, "wind": 1}
    (run / "configuration.yaml").write_text(yaml.safe_dump({"environment_parameters": parameters}))
    before = files_under(run)
    flags = "--json", "--save", "--set", "wind=2.5", "--episodes", 400, "--min-reward", 7
    played = play("evaluate", "run", *flags, scene="Prize", code=1)

    latest, best = played.document["results"]
    assert [Path(one["model"]).name for one in (latest, best)] == ["Prize.onnx", "Prize-best.onnx"]
    assert (latest["behavior"], latest["episodes"], latest["length"]) == ("Prize", 400, 1)
    assert covers(latest, 5) and covers(best, 9)
    assert latest["high"] - latest["low"] == pytest.approx(2 * 1.97 * 5 / 400**0.5, rel=0.02)
    assert (latest["worse_than"], best["worse_than"]) == ([best["model"]], [])
    assert best["stats"] == {"Player/Episode Return": pytest.approx(9, abs=0.5)}
    assert re.findall(r"(\S+) scored .* below --min-reward 7", played.err) == [latest["model"]]
    assert {(one["name"], one["value"]) for one in played.account("parameter")} == {("prize", 10), ("wind", 2.5)}
    assert [one["seed"] for one in played.account("handshake")] == [1, 1]
    assert files_under(run) == before

    assert main(["report"]) == 0
    content = content_of(Path("report.html"))
    (section,) = (one for one in content["sections"] if one["title"].startswith("Evaluation"))
    assert content["runs"] == ["run"]
    assert [row["cells"][2]["value"] for row in section["blocks"][1]["rows"]] == pytest.approx([5, 9], abs=0.5)


def test_deterministic_play_passes_the_gate_with_several_players_and_prints_a_table(play):
    model = write_cue_model(Path("bot.onnx"), 0.5)
    played = play("evaluate", model, "--deterministic", "--min-reward", 1, "--num-envs", 2, scene="Mimic")
    assert re.search(r"1 +bot.onnx +Mimic +100 +1.000 +0.970 to 1.030 +4.0 +0.[67]\d\d\n", played.out)


def test_levels_by_return_are_written_and_score_what_the_table_says(play):
    """Random play scores 1/3, so the marks are 0.47 and 0.73."""
    write_cue_model(Path("run", "Pick.onnx"), 0.99)
    write_cue_model(Path("run", "Pick", "Pick-10.onnx"), 0.47)
    Path("run", "configuration.yaml").write_text("{}")
    flags = "--episodes", 8000, "--export-levels", "levels"
    out = play("evaluate", "run", *flags, scene="Pick", player=("--agents", 200)).out
    easy, medium, hard = levels = json.loads(Path("levels", "levels.json").read_bytes())["levels"]
    assert (easy["step"], easy["weakening"], hard["weakening"]) == (10, 0, 0)
    assert easy["high"] < medium["low"] and medium["high"] < hard["low"]
    for level, mark in zip(levels, (0.47, 0.73, 0.99), strict=True):
        assert hit_rate(Path(level["file"]).read_bytes()) == pytest.approx(level["mean"], abs=0.04)
        assert level["mean"] == pytest.approx(mark, abs=0.08)
        assert re.search(rf"\n{level['level']} +levels.Pick-{level['level']}.onnx .* {level['mean']:.3f} ", out)


def test_a_behavior_that_has_gone_from_the_game_does_not_pass_the_gate(play):
    for name in ("Pick", "Gone"):
        write_cue_model(Path("run", f"{name}.onnx"), 0.9)
    Path("run", "configuration.yaml").write_text("{}")
    played = play("evaluate", "run", "--json", "--min-reward", 0.5, scene="Pick", player=("--agents", 1), code=2)
    assert [result["behavior"] for result in played.document["results"]] == ["Pick"]
    assert f"--min-reward cannot judge {Path('run', 'Gone.onnx')}," in played.err


def test_a_crashed_player_comes_back_with_other_episodes(play, tmp_path):
    model = write_cue_model(Path("bot.onnx"), 0.5)
    player = "--fault", "crash", "--fault-at", 20, "--fault-once", tmp_path / "crashed"
    played = play("evaluate", model, "--json", "--episodes", 600, scene=LOTTERY, player=player)
    (result,) = played.document["results"]
    assert result["episodes"] == 600 and covers(result, 0.5)
    assert "Restarting worker[0]" in played.err
    returns = episode_returns(tmp_path / "account.jsonl", None, "returns")
    assert all(returns[at : at + 16] != returns[:16] for at in range(1, 600))


@pytest.mark.parametrize(
    ("scene", "words"),
    [
        ("Duel", "bot.onnx does not fit the behavior Duel: the sensor 'vector' has size 4, and the model expects 3."),
        (ENDLESS, "An episode has not ended after 50 decisions"),
    ],
)
def test_a_failure_to_evaluate_is_not_taken_for_a_weak_model(play, scene, words):
    model = write_cue_model(Path("bot.onnx"), 0.5)
    played = play("evaluate", model, "--json", "--min-reward", 0, "--max-length", 50, scene=scene, code=2)
    assert words in played.err
    assert played.out == ""


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["typo"], "There is no run or model at"),
        (["bot.onnx", "--episodes", "0"], "'0' is not a whole number from 1 up"),
        (["bot.onnx", "--set", "gravity"], "not of the form NAME=VALUE"),
        (["bot.onnx", "--min-reward", "nan"], "'nan' is not a number"),
        (["bot.onnx", "--num-envs", "auto"], "Give --num-envs a number"),
        (["bot.onnx", "--export-levels", "bot.onnx"], "Cannot write to bot.onnx"),
        (["bot.onnx", "--deterministic"], "has no deterministic actions"),
    ],
)
def test_bad_input_is_refused_before_a_player_starts(play, tmp_path, arguments, words):
    write_cue_model(Path("bot.onnx"), 0.5, package=(1, 9, 1))
    played = play("evaluate", *arguments, scene="Pick", code=2)
    assert words in played.out + played.err
    assert not (tmp_path / "account.jsonl").exists()


@posix_only
def test_ctrl_c_leaves_what_was_measured_and_an_onnx_file_needs_no_torch(game, tmp_path):
    model = write_cue_model(Path("bot.onnx"), 0.5)
    command = [sys.executable, "-c", WITHOUT_TORCH, "evaluate", model, "--json", "--episodes", "100000000"]
    account = tmp_path / "account.jsonl"
    with subprocess.Popen([*command, *game("Pick")], stdout=subprocess.PIPE, start_new_session=True) as process:
        try:
            wait_until(lambda: account.exists() and account.read_text().count('"episodes"') > 50, "some episodes")
        finally:
            os.killpg(process.pid, signal.SIGINT)
        document = json.loads(process.communicate(timeout=PATIENCE_S)[0])
    (result,) = document["results"]
    assert (process.returncode, document["complete"], result["complete"]) == (130, False, False)
    assert result["mean"] == pytest.approx(0.5, abs=0.1)


def test_the_editor_plays_every_model_after_one_press_of_play(game, monkeypatch, capsys):
    monkeypatch.setattr(assignment, "EDITOR_PORT", port := free_ports())
    models = [str(write_cue_model(Path(f"{chance}.onnx"), chance)) for chance in (0.1, 0.9)]
    editor = [*player_command(), "--scene", "scenes:Pick", "--mlagents-port", str(port), "--wait", str(PATIENCE_S)]
    with subprocess.Popen(editor) as process:
        try:
            assert main(["evaluate", *models, "--editor", "--json", "--seed", "1", "--episodes", "400"]) == 0
        finally:
            process.kill()
    means = [result["mean"] for result in json.loads(capsys.readouterr().out)["results"]]
    assert means == pytest.approx([0.1, 0.9], abs=0.1)


def test_python_gets_what_json_prints(play, game):
    model = write_cue_model(Path("bot.onnx"), 0.5)
    printed = play("evaluate", model, "--json", "--set", "prize=3", scene="Prize").document
    scene = {"demo": True, "env_args": ["--scene", "scenes:Prize"], "base_port": free_ports(), "seed": 1}
    numbers = {"parameters": {"prize": np.int64(3)}, "episodes": np.int64(100)}
    returned = fastagents.evaluate(model, **numbers, timeout_wait=PATIENCE_S, quiet=True, **scene)
    for document in (printed, returned):
        del document["results"][0]["stats"]  # they include episodes beyond the sample
    assert returned == printed
    with pytest.raises(fastagents.EvaluationError, match="Did you mean episodes"):
        fastagents.evaluate(model, episode=3, **scene)
    with pytest.raises(fastagents.EvaluationError, match="Give a dict"):
        fastagents.evaluate(model, parameters=["prize=3"], **scene)
