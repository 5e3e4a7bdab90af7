"""`--smoothness`, from the flag to the files that ship."""

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import to_array

from fastagents import cli
from fastagents.config import load, parse_flags
from fastagents_comms.errors import UserError
from harness import behavior


def loaded(tmp_path, text, *flags):
    (tmp_path / "game.yaml").write_text(text)
    return load(parse_flags([str(tmp_path / "game.yaml"), *flags]))


def test_it_is_a_flag_and_a_key_from_0_to_1(tmp_path):
    text = "default_settings: {}\nfastagents: {smoothness: 0.25}"
    assert loaded(tmp_path, text).options.fastagents.smoothness == 0.25
    assert loaded(tmp_path, text, "--smoothness", "0").options.fastagents.smoothness == 0
    for value in ("50", "-0.1", "nan"):
        with pytest.raises(UserError, match="--smoothness"):
            loaded(tmp_path, text, f"--smoothness={value}")


def test_dqn_is_refused_with_the_way_out(tmp_path):
    text = "behaviors: {Kart: {trainer_type: dqn}}"
    (obstacle,) = loaded(tmp_path, text, "--smoothness", "0.5").obstacles
    assert "Add --auto" in obstacle
    assert not loaded(tmp_path, text, "--smoothness", "0.5", "--auto").obstacles


def has_log_std(model, weights, shift):
    log_std = weights["action_model._continuous_distribution.log_sigma"].numpy()
    arrays = map(to_array, onnx.load(model).graph.initializer)
    return any(one.shape == log_std.shape and np.allclose(one, log_std + shift) for one in arrays)


def test_every_model_of_the_run_is_steady_until_a_resume_says_otherwise(bench, tmp_path):
    def trained(steps, *flags):
        return bench.learn({"default_settings": behavior(max_steps=steps)}, *flags, scene="Aim")

    def are_narrowed_by(folder, shift):
        saved = run.checkpoint("Aim")
        best = saved["fastagents"]["best"]["weights"]
        return has_log_std(folder / "Aim.onnx", saved["Policy"], shift) and has_log_std(
            folder / "Aim-best.onnx", best, shift
        )

    trained(300, "--smoothness", 0.5)
    run = trained(1200, "--resume")
    assert "Aim keeps the smoothness of 0.5" in run.console
    assert are_narrowed_by(run.folder, np.log(0.02) / 2)
    assert cli.main(["export", str(run.folder), "--output", str(tmp_path / "again")]) == 0
    assert are_narrowed_by(tmp_path / "again", np.log(0.02) / 2)
    flags, quits = ("--resume", "--inference", "--smoothness", 1), ["--fault", "quit", "--fault-at", 5]
    watched = bench.learn(
        {"default_settings": behavior()}, *flags, "--max-lifetime-restarts", 0, scene="Aim", player=quits
    )
    assert "--smoothness has no effect on Aim" in watched.console
    run = trained(1500, "--resume", "--smoothness", 0)
    assert are_narrowed_by(run.folder, 0)
