"""What --force and --demo may overwrite, and what a later run takes from the run that was replaced."""

import shutil

import pytest
import yaml

from fastagents.config import load, parse_flags
from fastagents.results.checkpoints import Checkpoint
from fastagents.results.folder import RunFolder
from fastagents.results.saving import CheckpointFiles
from fastagents.results.status import Status
from fastagents_comms.errors import UserError
from harness import behavior, files_under


def start(*arguments):
    """Does to the folder what a run does until it has met a behavior."""
    options = load(parse_flags(list(map(str, arguments)))).options
    folder = RunFolder(options)
    with folder.claimed():
        folder.write_configuration(options)
    return folder.path


def test_the_numbered_checkpoints_of_every_replaced_run_stay(tmp_path):
    for run in range(3):
        status = Status(tmp_path / "run_logs", resume=False)
        status.disown(tmp_path.glob("*/*.pt"))
        saver = CheckpointFiles("B", tmp_path / "B", status, 1)
        for step in (10, 20):
            saver.save(Checkpoint(step, {"Policy": {}}, {"run": run}), b"%d" % run, None, final=False)
    stems = ["B-20-replaced", "B-20-replaced2", "B-20"]
    assert [Checkpoint.read(tmp_path / "B" / f"{stem}.pt").extras["run"] for stem in stems] == [0, 1, 2]
    assert [(tmp_path / "B" / f"{stem}.onnx").read_bytes() for stem in stems] == [b"0", b"1", b"2"]
    assert len(files_under(tmp_path / "B")) == 7


def test_a_resume_takes_nothing_from_the_replaced_run(bench, monkeypatch):
    """The replaced run had the behaviors Pick, Late and Gone. The forced one meets Pick, and is killed."""

    def config(max_steps):
        hyper = {"batch_size": 16, "steps_per_update": 100, "save_replay_buffer": True}
        settings = behavior(max_steps=max_steps, summary_freq=100) | {"trainer_type": "sac", "hyperparameters": hyper}
        return {"default_settings": settings}

    folder = bench.learn(config(300), scene="Pick", player=["--behavior", "Pick,Late"]).folder
    shutil.copytree(folder / "Late", folder / "Gone")
    replaced = [folder / "Late-best.onnx", *folder.glob("Late/events.*")]
    assert [path.is_file() for path in replaced] == [True, True]
    with monkeypatch.context() as killed:
        killed.setattr("fastagents.training.trained.TrainedBehavior.save", lambda *_, **__: None)
        bench.learn(config(10), "--force", scene="Pick")
    run = bench.learn(config(50), "--resume", scene="Pick", player=["--behavior", "Pick,Late"])
    assert "Resuming training from step 0." in run.logged("INFO")
    assert "Loaded " not in run.console
    assert run.step("Pick") < 1000
    assert [path.is_file() for path in replaced] == [False, False]


def test_the_configuration_of_a_forced_run_overwrites_nothing(tmp_path):
    saved = start("--results-dir", tmp_path, "--force") / "configuration.yaml"
    with pytest.raises(UserError, match="already has results"):
        start(shutil.copyfile(saved, tmp_path / "copy.yaml"))

    document = yaml.safe_load(saved.read_bytes())
    document["checkpoint_settings"]["force"] = True  # as mlagents-learn saves it
    for path in (saved, tmp_path / "configuration.yaml"):
        path.write_text(yaml.safe_dump(document))
    with pytest.raises(UserError, match="already has results"):
        start(saved)
    assert start(saved, "--force") == start(tmp_path / "configuration.yaml") == saved.parent


@pytest.mark.parametrize("own", [["--run-id", "demo", "--force"], ["--run-id", "demo", "--resume"]])
@pytest.mark.parametrize("flags", [[], ["--resume"]])
def test_the_demo_takes_over_only_its_own_run(tmp_path, own, flags):
    demo = ["--results-dir", tmp_path, "--demo"]
    assert start(*demo) == start(*demo, *flags) == tmp_path / "demo"
    start("--results-dir", tmp_path, *own)
    before = files_under(tmp_path)
    with pytest.raises(UserError, match="--demo leaves them alone"):
        start(*demo, *flags)
    assert files_under(tmp_path) == before
    assert start(*demo, "--force") == start(*demo)
