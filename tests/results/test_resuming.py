"""Kills, damage and guards, on the kept results folder: finished, in its second lesson, with two checkpoints."""

import json
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from fastagents.config import RunOptions
from fastagents.config.options import CheckpointSettings
from fastagents.results.checkpoints import Checkpoint, DamagedError
from fastagents.results.folder import RunFolder
from fastagents.results.recovery import last_checkpoint
from fastagents.results.status import Status
from fastagents.training.resuming import prepare_resume
from fastagents_comms.errors import UserError
from harness import files_under
from results.kept_run import KEPT, config

LAST = Checkpoint.read(KEPT / "Duel" / "checkpoint.pt")
EARLIER = min(KEPT.glob("Duel/Duel-*.pt"))


def run_folder(path, **rules):
    options = RunOptions(checkpoint_settings=CheckpointSettings(path.name, results_dir=str(path.parent), **rules))
    return options, RunFolder(options)


def flip(path):
    """One byte of a tensor."""
    data = bytearray(path.read_bytes())
    weight = max(Checkpoint.read(path).modules["Policy"].values(), key=torch.numel)
    data[data.index(weight.numpy().tobytes())] ^= 1
    path.write_bytes(data)
    return bytes(data)


def edit_status(run, change):
    path = run / "run_logs" / "training_status.json"
    change(status := json.loads(path.read_bytes()))
    path.write_text(json.dumps(status))


def test_the_kept_folder_resumes_with_lesson_elo_and_opponents_although_its_status_lags(bench, kept):
    def lag(status):
        status["level"]["lesson_num"] = status["fastagents"]["saved_lessons"]["level"] = 0
        status["Duel"]["elo"] = 5
        del status["Duel"]["checkpoints"][-1]

    edit_status(kept, lag)
    drafts = [kept / "Duel" / "Duel-999.pt.tmp", kept / "Duel.onnx.tmp", kept / "run_logs" / "timers.json.tmp"]
    for draft in drafts:
        draft.touch()
    changed = config(max_steps=LAST.step + 50, self_play={"save_steps": 5000}, keep_checkpoints=1)
    run = bench.learn(changed, "--resume", scene="Duel")
    assert f"Resuming training from step {LAST.step}." in run.logged("INFO")
    assert run.logged("WARNING") == []
    assert [entry["value"] for entry in run.account("parameter")] == [2]
    before, after = LAST.extras["self_play"], run.checkpoint("Duel")["fastagents"]["self_play"]
    assert abs(after["elo"] - before["elo"]) < 30
    assert_close(*(sorted((m["weights"] for m in s["pool"]), key=str) for s in (before, after)), rtol=0, atol=0)
    assert run.checkpoint("Duel")["fastagents"]["best"]["score"] >= LAST.extras["best"]["score"]
    assert not any(draft.exists() for draft in drafts)
    assert [path.name for path in kept.glob("Duel/Duel-*.pt")] == [f"Duel-{run.step('Duel')}.pt"]


@pytest.mark.parametrize(("edited", "lesson"), [(0, 0), (2, 2), (None, 1)])
def test_an_edited_lesson_wins_and_a_missing_status_loses_none(kept, edited, lesson):
    if edited is None:
        shutil.rmtree(kept / "run_logs")
    else:
        edit_status(kept, lambda status: status["level"].update(lesson_num=edited))
    status = Status(kept / "run_logs", resume=True)
    assert prepare_resume(*run_folder(kept, resume=True), status) is None
    assert status.get("level", "lesson_num") == lesson


def test_a_finished_run_exports_again_without_a_player(bench, kept):
    for model in kept.glob("*.onnx"):
        model.unlink()
    run = bench.learn(config(), "--resume", "--env", "no such build", scene=None)
    assert f"Duel has finished: it is at step {LAST.step}. Raise max_steps to train it further." in run.logged("INFO")
    assert files_under(kept).keys() == files_under(KEPT).keys()


def test_damaged_checkpoints_are_passed_over_named_and_kept(bench, kept):
    damaged = {path: flip(path) for path in (kept / "Duel" / "checkpoint.pt", kept / "Duel" / f"Duel-{LAST.step}.pt")}
    run = bench.learn(config(keep_checkpoints=1), "--resume", scene="Duel")
    (warning,) = run.logged("WARNING")
    assert f"Falling back to {kept / 'Duel' / EARLIER.name}" in warning
    assert f"Resuming training from step {Checkpoint.read(EARLIER).step}." in run.logged("INFO")
    for path, data in damaged.items():
        assert f"{path} is damaged" in warning
        assert Path(f"{path}.damaged").read_bytes() == data


def test_no_flipped_byte_changes_what_is_loaded(tmp_path):
    weights = {"w": torch.arange(64.0)}
    data, rng, refused = Checkpoint(7, {"Policy": weights}, {}).to_bytes(), random.Random(0), 0
    for at in range(len(data)):
        (path := tmp_path / "a.pt").write_bytes(data[:at] + bytes([data[at] ^ rng.randrange(1, 256)]) + data[at + 1 :])
        try:
            checkpoint = Checkpoint.read(path)
        except DamagedError:
            refused += 1
        else:
            assert checkpoint.step == 7
            assert torch.equal(checkpoint.modules["Policy"]["w"], weights["w"])
    assert refused > 256


def test_nan_weights_count_as_damage_and_a_newer_format_does_not(kept):
    path, status = kept / "Duel" / "checkpoint.pt", Status(kept / "run_logs", resume=True)
    path.write_bytes(Checkpoint(9000, {"Policy": {"w": torch.tensor(torch.nan)}}, {}).to_bytes())
    assert last_checkpoint(path.parent, status).checkpoint.step == LAST.step
    path.write_bytes(Checkpoint(9000, {}, {"format_version": 99}).to_bytes())
    with pytest.raises(UserError, match="newer release"):
        last_checkpoint(path.parent, status)


def test_a_forced_run_never_falls_back_on_the_run_that_it_replaced(bench, kept, monkeypatch):
    """Its end is left out, as by a kill."""
    shutil.copytree(kept / "Duel", kept / "Other")
    monkeypatch.setattr("fastagents.training.trained.TrainedBehavior.save", lambda *_, **__: None)
    bench.learn(config(max_steps=10), "--force", scene="Duel")
    status = Status(kept / "run_logs", resume=True)
    assert last_checkpoint(kept / "Duel", status).checkpoint.step == 0
    assert last_checkpoint(kept / "Other", status) is None
    flip(kept / "Duel" / "checkpoint.pt")
    assert last_checkpoint(kept / "Duel", status).path.name == "autosave.pt"
    assert not (kept / "Duel-best.onnx").exists()


def test_the_lock_dies_with_its_process_and_a_killed_force_is_announced(kept, caplog):
    code = (
        "import sys; from fastagents.config import load, parse_flags; from fastagents.results.folder import RunFolder\n"
        "with RunFolder(load(parse_flags(sys.argv[1:])).options).claimed(): print(flush=True); input()"
    )
    command = [sys.executable, "-c", code, "--results-dir", kept.parent, "--run-id", kept.name, "--force"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as first:
        try:
            assert first.stdout.readline()
            with pytest.raises(UserError, match="Another run is writing"), run_folder(kept, resume=True)[1].claimed():
                pass
            with run_folder(kept, resume=True, inference=True)[1].claimed():
                assert caplog.messages == []
        finally:
            first.kill()
    with run_folder(kept, resume=True)[1].claimed():
        assert "A run with --force was killed" in caplog.text


def test_a_run_killed_before_it_met_a_behavior_can_be_resumed_or_started_again(tmp_path):
    with pytest.raises(UserError, match="no run to resume"):
        run_folder(tmp_path / "run", resume=True)[1].check()
    with run_folder(tmp_path / "run")[1].claimed():
        (tmp_path / "run" / "configuration.yaml.tmp").touch()
    run_folder(tmp_path / "run", resume=True)[1].check()
    run_folder(tmp_path / "run")[1].check()
