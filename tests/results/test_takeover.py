"""Runs in folders made to look as mlagents-learn leaves them."""

import json
import shutil
import zipfile

import pytest
import torch
from torch.testing import assert_close

from fastagents.results.checkpoints import Checkpoint
from fastagents.results.mlagents_backup import is_from_mlagents, keep_run
from golden_cases import ALL_CASES, GOLDEN
from harness import Bench, behavior, files_under
from shared_data import needs_shared

CRITERIA = {"measure": "progress", "behavior": "Duel", "threshold": 1.0}
LESSONS = [{"name": "first", "value": 1.0, "completion_criteria": CRITERIA}, {"name": "second", "value": 2.0}]
REPLACED = {
    "configuration.yaml",
    "run_logs/training_status.json",
    "run_logs/timers.json",
    "Duel.onnx",
    "Duel/checkpoint.pt",
}


def config(**changes):
    settings = behavior(trainer_type="poca", self_play={}, network_settings={"normalize": True}, **changes)
    return {"behaviors": {"Duel": settings}, "environment_parameters": {"level": {"curriculum": LESSONS}}}


def as_from_a_gpu(path):
    """Without our key, and with every storage tagged as torch tags those of a CUDA device."""
    checkpoint = torch.load(path, weights_only=True)
    del checkpoint["fastagents"]
    torch.save(checkpoint, path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    (index,) = (name for name in members if name.endswith("data.pkl"))
    assert b"X\x03\0\0\0cpu" in members[index]
    members[index] = members[index].replace(b"X\x03\0\0\0cpu", b"X\x06\0\0\0cuda:0")
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A run in its second lesson and with an ELO of 1234.5, as if from Windows. It has the checkpoint and its step."""
    run = Bench(tmp_path_factory.mktemp("peer")).learn(config(max_steps=700, checkpoint_interval=300), scene="Duel")
    (run.folder / "run_logs" / "Player-0.log").unlink()  # each start of a player replaces it
    checkpoint, step, status = run.checkpoint("Duel"), run.step("Duel"), run.status()
    for path in run.folder.glob("Duel/*.pt"):
        as_from_a_gpu(path)
    for entry in status["Duel"]["checkpoints"]:
        stem = f"results\\run\\Duel\\Duel-{entry['steps']}"
        entry.update(file_path=f"{stem}.onnx", auxillary_file_paths=[f"{stem}.pt"])
    status["Duel"]["elo"], status["level"]["lesson_num"] = 1234.5, 1
    (run.folder / "run_logs" / "training_status.json").write_text(json.dumps(status))
    (run.folder / "run_logs" / "timers.json").write_text('{"name": "root", "metadata": {"mlagents_version": "1.1.0"}}')
    return run.folder, checkpoint, step


@pytest.fixture
def bench(tmp_path, original):
    bench = Bench(tmp_path)
    shutil.copytree(original[0], bench.results / "run")
    return bench


def assert_same_training_state(got, expected):
    for key in ("Policy", "Optimizer:critic"):
        assert_close(got[key], expected[key], rtol=0, atol=0)
    assert_close(got["Optimizer:adam"]["state"], expected["Optimizer:adam"]["state"], rtol=0, atol=0)


def test_a_finished_run_is_resumed_whole_and_every_replaced_file_is_kept(bench, original):
    folder, checkpoint, step = original
    run = bench.learn(config(max_steps=700), "--resume", scene="Duel")
    assert_same_training_state(run.checkpoint("Duel"), checkpoint)
    assert (run.step("Duel"), run.status()["Duel"]["elo"], run.status()["level"]["lesson_num"]) == (step, 1234.5, 1)
    assert not run.logged("WARNING")
    before, kept = files_under(folder), files_under(run.folder / "mlagents_backup")
    assert kept.keys() == REPLACED | {f"Duel/Duel-{step}.pt", f"Duel/Duel-{step}.onnx"}
    assert before.items() <= (files_under(run.folder) | kept).items()
    assert f"Kept a copy of what mlagents-learn wrote in {run.folder / 'mlagents_backup'}" in run.console


def test_only_our_own_checkpoints_are_pruned_and_the_copy_is_made_once(bench, original):
    folder, _, step = original
    for end in (step + 700, step + 1400):
        changes = {"max_steps": end, "checkpoint_interval": 300, "keep_checkpoints": 1}
        run = bench.learn(config(**changes), "--resume", scene="Duel")
    theirs = {name: content for name, content in files_under(folder / "Duel").items() if name.startswith("Duel-")}
    now = {name: content for name, content in files_under(run.folder / "Duel").items() if name.startswith("Duel-")}
    assert len(theirs) >= 4
    assert theirs.items() <= now.items()
    assert now.keys() - theirs.keys() == {f"Duel-{run.step('Duel')}.{suffix}" for suffix in ("pt", "onnx")}
    assert [path.name for path in run.folder.glob("mlagents_backup*")] == ["mlagents_backup"]
    assert files_under(run.folder / "mlagents_backup") == {name: (folder / name).read_bytes() for name in REPLACED}


@pytest.mark.parametrize("by_path", [False, True])
def test_initializing_takes_the_weights_and_leaves_the_source_alone(bench, original, by_path):
    source = bench.results / "run"
    changes = {"init_path": str(source / "Duel" / "checkpoint.pt")} if by_path else {}
    flags = [] if by_path else ["--initialize-from", "run"]
    run = bench.learn(config(max_steps=10, **changes), *flags, scene="Duel", run_id="new")
    assert_same_training_state(run.checkpoint("Duel"), original[1])
    assert run.step("Duel") < 256
    assert files_under(source) == files_under(original[0])
    assert not list(run.folder.glob("mlagents_backup*"))


def test_each_turn_of_the_peer_gets_a_backup_of_its_own(bench):
    run = bench.results / "run"
    keep_run(run), keep_run(run)
    first = files_under(run / "mlagents_backup")
    shutil.copyfile(min(run.glob("Duel/Duel-*.pt")), run / "Duel" / "checkpoint.pt")  # killed, so with no new timers
    keep_run(run), keep_run(run)
    assert len(list(run.glob("mlagents_backup*"))) == 2
    assert files_under(run / "mlagents_backup") == first
    second = files_under(run / "mlagents_backup_2")
    assert second == {name: (run / name).read_bytes() for name in ("Duel.onnx", "Duel/checkpoint.pt")}


def test_nothing_is_replaced_if_the_copy_cannot_be_written(bench):
    (bench.results / "run" / "mlagents_backup").write_text("a file in the folder's place")
    before = files_under(bench.results / "run")
    run = bench.learn(config(max_steps=5000), "--resume", scene="Duel", code=1)
    assert "Cannot write" in run.console
    assert before.items() <= files_under(run.folder).items()


@needs_shared
@pytest.mark.parametrize("name", ALL_CASES)
def test_a_real_checkpoint_is_the_peers_until_we_have_saved_it(tmp_path, name):
    path = GOLDEN / "checkpoints" / name / "checkpoint.pt"
    (tmp_path / "ours.pt").write_bytes(Checkpoint.read(path).to_bytes())
    assert (is_from_mlagents(path), is_from_mlagents(tmp_path / "ours.pt")) == (True, False)
