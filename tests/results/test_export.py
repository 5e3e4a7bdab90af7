import logging
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from fastagents import cli
from fastagents.results.checkpoints import Checkpoint
from fastagents_comms.errors import UserError
from fastagents_trainers import settings
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.policy_spec import PolicySpec
from fastagents_trainers.algorithms.registry import ALGORITHMS, default_settings, trainer_class
from fastagents_trainers.export import unity_model
from golden_cases import ALL_CASES, GOLDEN
from harness import files_under
from made_records import vector_spec
from network_cases import trained_actor
from results.kept_run import KEPT
from shared_data import needs_shared


@pytest.fixture
def export(monkeypatch, caplog):
    """Returns what the command said."""
    monkeypatch.setattr("fastagents.monitoring.console.configure", lambda debug: None)

    def command(*arguments, code=0):
        caplog.clear()
        with caplog.at_level(logging.INFO, "fastagents"):
            assert cli.main(["export", *map(str, arguments)]) == code, caplog.text
        return caplog.text

    return command


def outputs(path):
    """Those that do not depend on chance."""
    model, rng = onnxruntime.InferenceSession(str(path)), np.random.default_rng(1)
    feed = {tensor.name: rng.random((64, *tensor.shape[1:]), np.float32) for tensor in model.get_inputs()}
    feed |= {name: np.ones_like(value) for name, value in feed.items() if name == "action_masks"}
    names = [t.name for t in model.get_outputs() if t.name.startswith(("deterministic", "version"))]
    return dict(zip(names, model.run(names, feed), strict=True))


def assert_alike(first, second):
    torch.testing.assert_close(outputs(first), outputs(second), rtol=0, atol=1e-4)


def test_the_kept_folder_exports_by_id_and_by_path(export, kept, tmp_path):
    for model in kept.rglob("*.onnx"):
        model.unlink()
    export("run", "--results-dir", kept.parent)
    export(kept / "Duel", "--output", tmp_path / "out", "--behavior", "Duel")
    for name in ("Duel.onnx", "Duel-best.onnx"):
        assert_alike(kept / name, KEPT / name)
        assert_alike(tmp_path / "out" / name, KEPT / name)
    export(earlier := min(kept.glob("Duel/Duel-*.pt")))
    assert_alike(earlier.with_suffix(".onnx"), KEPT / "Duel" / f"{earlier.stem}.onnx")
    export(kept, "--package", "1.0.8", "--output", tmp_path / "old.onnx")
    assert outputs(tmp_path / "old.onnx") == {"version_number": [2]}


@pytest.mark.parametrize("kind", ALGORITHMS)
def test_a_lone_checkpoint_gives_the_model_of_its_trainer(export, tmp_path, kind):
    spec = vector_spec((3, 2), continuous=0 if kind == "dqn" else 2, branches=(3, 2))
    memory = None if kind == "dqn" else settings.MemorySettings(4, 8)
    network = settings.NetworkSettings(normalize=True, hidden_units=8, memory=memory)
    chosen = default_settings(kind, network_settings=network)
    trainer = trainer_class(kind)(Setup(spec, (False, False), chosen, torch.device("cpu")))
    extras = {"blueprint": PolicySpec("B", kind, spec, network, (2, 0, 1)).to_plain()}
    (tmp_path / "lone.pt").write_bytes(Checkpoint(5, state.save(trainer.modules()), extras).to_bytes())
    export(tmp_path / "lone.pt")
    assert (tmp_path / "lone.onnx").read_bytes() == trainer.unity_model((2, 0, 1))


def test_what_cannot_be_exported_is_one_message_and_changes_nothing(export, kept):
    shutil.copytree(kept / "Duel", kept / "Twin")
    before = files_under(kept)
    assert "There is no run or checkpoint" in export("absent", "--results-dir", kept.parent, code=1)
    assert "holds no checkpoint" in export(kept.parent, code=1)
    assert "has no behavior duel. Give --behavior one of: Duel" in export(kept, "--behavior", "duel", code=1)
    assert "Pick one with --behavior" in export(kept, "--output", kept / "a.onnx", code=1)
    assert "is not an ML-Agents checkpoint" in export(kept / "Duel.onnx", code=1)
    assert "Cannot write" in export(kept, "--output", kept / "Duel.onnx" / "folder", code=1)
    export(kept, "--package", "latest", code=2)
    assert files_under(kept) == before


def peer_run(folder, name):
    source, weights = GOLDEN / "checkpoints" / name, folder / "Agent" / "checkpoint.pt"
    weights.parent.mkdir()
    shutil.copyfile(source / "checkpoint.pt", weights)
    shutil.copyfile(source / "config.yaml", folder / "configuration.yaml")
    return shutil.copyfile(source / "model.onnx", weights.with_name(f"Agent-{Checkpoint.read(weights).step}.onnx"))


@needs_shared
@pytest.mark.parametrize("name", ALL_CASES)
def test_a_run_of_mlagents_learn_is_exported_beside_its_own_files(export, tmp_path, name):
    model = peer_run(tmp_path, name)
    export(tmp_path)
    expected = outputs(model)
    if name == "sac":
        expected["deterministic_continuous_actions"] = np.tanh(expected["deterministic_continuous_actions"])
    torch.testing.assert_close(outputs(tmp_path / "Agent-exported.onnx"), expected, rtol=0, atol=1e-4)


@needs_shared
def test_without_a_sound_model_beside_it_the_user_is_told_what_to_do(export, tmp_path):
    model = peer_run(tmp_path, "continuous_normalized")
    configuration = tmp_path / "configuration.yaml"
    configuration.write_text(configuration.read_text().replace("normalize: true", "normalize: false"))
    assert "do not act as" in export(tmp_path, code=1)
    model.write_bytes(b"junk")
    assert "cannot be read" in export(tmp_path, code=1)
    model.unlink()
    assert "Run fastagents-learn once" in export(tmp_path, code=1)


def made_peer_run(folder, name="Agent", case="hybrid"):
    """A behavior's folder as mlagents 0.27 leaves it: no policy_spec, and a model without deterministic outputs."""
    actor = trained_actor(case)
    (folder / name).mkdir()
    modules = {"Policy": actor.state_dict(), "global_step": {"_GlobalSteps__global_step": torch.tensor([9])}}
    torch.save(modules, folder / name / "checkpoint.pt")
    model = onnx.load_from_string(unity_model(actor, (3, 0, 0)))
    for output in [output for output in model.graph.output if output.name.startswith("deterministic")]:
        model.graph.output.remove(output)
    onnx.save(model, folder / name / f"{name}-9.onnx")
    kind = "sac" if case == "squashed" else "ppo"
    listed = f"behaviors: {{{name}: {{trainer_type: {kind}, network_settings: {{hidden_units: 8}}}}}}"
    (folder / "configuration.yaml").write_text(listed)
    return actor


@pytest.mark.parametrize("case", ["hybrid", "squashed", "even_branches"])
def test_a_run_of_mlagents_0_27_is_exported_and_checked(export, tmp_path, case):
    actor = made_peer_run(tmp_path, case=case)
    export(tmp_path)
    assert (tmp_path / "Agent-exported.onnx").read_bytes() == unity_model(actor, (3, 0, 0))
    (tmp_path / "Agent" / "Agent-9.onnx").write_bytes(unity_model(trained_actor(case), (3, 0, 0)))
    assert "do not act as" in export(tmp_path, code=1)


def test_a_buffer_sensor_of_an_unknown_package_is_pointed_out(export, tmp_path):
    actor = made_peer_run(tmp_path, case="entities")
    assert "is written for com.unity.ml-agents 3.0 or later" in export(tmp_path)
    assert "3.0 or later. If your" not in export(tmp_path, "--package", "2.0.1")
    assert (tmp_path / "Agent-exported.onnx").read_bytes() == unity_model(actor, (2, 0, 1))


def test_a_leftover_behavior_is_named_and_passed_over(export, tmp_path):
    made_peer_run(tmp_path, "Agent One")
    made_peer_run(tmp_path, "Glider")
    assert "Agent One is left from an earlier run" in export(tmp_path)
    assert [path.name for path in tmp_path.glob("*.onnx")] == ["Glider-exported.onnx"]
    export(tmp_path, "--output", tmp_path / "one.onnx")
    assert "is left from an earlier run" in export(tmp_path, "--behavior", "Agent One", code=1)


def test_a_damaged_behavior_does_not_hold_back_the_others(export, tmp_path):
    made_peer_run(tmp_path, "Broken")
    made_peer_run(tmp_path, "Glider")
    (tmp_path / "Broken" / "checkpoint.pt").write_bytes(b"junk")
    assert "is damaged" in export(tmp_path, code=1)
    assert (tmp_path / "Glider-exported.onnx").is_file()


def test_a_checkpoint_before_mlagents_0_26_is_refused_as_too_old(export, tmp_path):
    made_peer_run(tmp_path)
    saved = torch.load(path := tmp_path / "Agent" / "checkpoint.pt")
    saved["Policy"] = {key.replace("_body_endoder", "linear_encoder"): value for key, value in saved["Policy"].items()}
    torch.save(saved, path)
    with pytest.raises(UserError, match="older release of mlagents-learn"):
        Checkpoint.read(path)
    assert "older release" in export(tmp_path, code=1)
