"""Saves by the clock, and a disk that is full."""

import errno
import io
import itertools
import os
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fastagents.results.checkpoints import Checkpoint
from fastagents.results.disk_space import DiskSpace
from fastagents.results.recovery import last_checkpoint
from fastagents.results.saving import CheckpointFiles
from fastagents.results.stats import Series, Summary
from fastagents.results.status import Status
from fastagents.results.tensorboard_writer import TensorBoardWriter
from fastagents.system import files
from fastagents_comms.side_channels import Aggregation
from harness import behavior, files_under
from results.kept_run import config as kept_config


class _FullFile(io.FileIO):
    def write(self, data):
        super().write(data[: len(data) // 2 + 1])
        raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture
def fill(monkeypatch):
    """`fill(test)` gives the files for which `test(path)` holds room for only half of what is written."""
    open_file, tests = Path.open, [lambda _: False]

    def opened(path, mode="r", *arguments, **options):
        full = mode in ("wb", "ab") and tests[-1](path)
        return _FullFile(path, mode) if full else open_file(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", opened)
    return tests.append


def test_timed_saves_take_no_place_from_the_numbered_ones(bench, monkeypatch):
    autosave, steps = CheckpointFiles.autosave, []

    def noting(files, checkpoint):
        autosave(files, checkpoint)
        steps.append(Checkpoint.read(bench.results / "run" / "Pick" / "checkpoint.pt").step)

    monkeypatch.setattr("fastagents.training.trained.AUTOSAVE_S", 0)
    monkeypatch.setattr(CheckpointFiles, "autosave", noting)
    settings = behavior(max_steps=500, checkpoint_interval=200, keep_checkpoints=3)
    run = bench.learn({"behaviors": {"Pick": settings}}, scene="Pick")
    assert steps[0] == 0
    assert len(set(steps)) > 5
    numbered = [entry["steps"] for entry in run.status()["Pick"]["checkpoints"]]
    assert [step // 100 for step in numbered] == [2, 4, 5]
    assert {path.stem for path in run.folder.glob("Pick/*.pt")} == {"checkpoint", *(f"Pick-{n}" for n in numbered)}


def test_a_full_disk_ends_no_training_and_one_failed_save_stops_no_other(bench, fill):
    fill(lambda path: not path.name.startswith(("B-", "B.", "probe")) and path.parent.name != "B")
    config = {"default_settings": behavior(max_steps=600, checkpoint_interval=200, summary_freq=200)}
    run = bench.learn(config, scene="Pick", player=["--behavior", "A,B"], code=1)
    assert [line.step for line in run.summaries("A")][:3] == [200, 400, 600]
    assert any("No space left on device" in text and "Training goes on" in text for text in run.logged("WARNING"))
    assert "No space left on device" in run.logged("ERROR")[0]
    assert run.step("B") > 600
    assert (run.folder / "B.onnx").is_file()
    assert not list(run.folder.rglob("*.tmp"))


@pytest.fixture
def leave_no_room(tmp_path, monkeypatch):
    """After `leave_no_room()`, the files under `tmp_path` may take no more bytes than they do then."""

    def used():
        return sum(map(len, files_under(tmp_path).values()))

    def sync(_, size):
        if used() > size:
            raise OSError(errno.ENOSPC, "No space left on device")

    return lambda: monkeypatch.setattr(os, "fsync", lambda file, size=used(): sync(file, size))  # noqa: B008


def save_step(saver, step, *, final=False):
    saver.save(Checkpoint(step, {"Policy": {"w": torch.zeros(10_000)}}, {}), b"%d" % step * 3000, None, final=final)


def numbered_steps(folder):
    return sorted(int(path.stem.rpartition("-")[2]) for path in folder.glob("*-*.pt"))


@pytest.mark.parametrize(("earlier", "left"), [(5, [12, 13, 14, 20]), (2, []), (1, [])])
def test_the_last_save_takes_the_room_of_the_oldest_checkpoints(tmp_path, leave_no_room, earlier, left):
    status = Status(tmp_path / "run_logs", resume=False)
    saver = CheckpointFiles("B", tmp_path / "B", status, 5)
    for step in range(10, 10 + earlier):
        save_step(saver, step)
    leave_no_room()
    with pytest.raises(files.WriteError):
        save_step(saver, 19)
    assert len(numbered_steps(tmp_path / "B")) == earlier
    save_step(saver, 20, final=True)
    assert (tmp_path / "B.onnx").read_bytes() == b"20" * 3000
    assert Checkpoint.read(tmp_path / "B" / "checkpoint.pt").step == 20
    listed = Status(tmp_path / "run_logs", resume=True).get("B", "checkpoints")
    assert numbered_steps(tmp_path / "B") == [entry["steps"] for entry in listed] == left


def test_the_last_save_takes_room_from_another_behavior(tmp_path, leave_no_room):
    status, disk_space = Status(tmp_path / "run_logs", resume=False), DiskSpace()
    first, second = (CheckpointFiles(name, tmp_path / name, status, 5, disk_space) for name in "AB")
    for step in range(10, 15):
        save_step(second, step)
    leave_no_room()
    save_step(first, 20, final=True)
    assert (tmp_path / "A.onnx").is_file()
    assert numbered_steps(tmp_path / "A") == [20]
    assert numbered_steps(tmp_path / "B")[-1] == 14


def test_a_save_opens_none_of_the_checkpoints_that_are_kept(tmp_path, monkeypatch):
    saver = CheckpointFiles("B", tmp_path / "B", Status(tmp_path / "run_logs", resume=False), 100)
    for step in range(5):
        save_step(saver, step)
    opened, open_archive = [], zipfile.ZipFile
    monkeypatch.setattr(zipfile, "ZipFile", lambda path: opened.append(path.name) or open_archive(path))
    save_step(saver, 5)
    assert set(opened) <= {"B-5.pt"}


@pytest.mark.parametrize("folder", ["run", "run_logs", "Duel"])
def test_a_resume_that_could_never_save_is_refused_at_the_start(bench, kept, fill, folder):
    before = files_under(kept)
    fill(lambda path: path.parent.name == folder)
    run = bench.learn(kept_config(max_steps=700), "--resume", scene="Duel", code=1)
    assert "Nothing that the run learns could be saved" in run.logged("ERROR")[0]
    assert run.account() == []
    assert files_under(kept) == before


def test_events_that_a_full_disk_refused_arrive_later(tmp_path, fill, caplog):
    with closing(TensorBoardWriter(tmp_path, "")) as board:
        for step in range(5):
            fill(lambda _, full=step in (1, 2): full)
            board.write(Summary("B", step, 0, True, {"a <b>/ü?": Series(Aggregation.AVERAGE, [step])}, []))
    assert [event.value for event in EventAccumulator(str(tmp_path)).Reload().Scalars("a <b>/ü?")] == [0, 1, 2, 3, 4]
    assert caplog.text.count("No space left on device") == 1


class Killed(BaseException):
    pass


@pytest.mark.parametrize("fault", [Killed, OSError])
def test_a_save_cut_short_at_any_file_leaves_a_checkpoint_and_its_lesson(tmp_path, monkeypatch, fault):
    replace, outcomes = files.rename_patiently, []
    for cut in range(5):
        run = tmp_path / str(cut)
        status = Status(run / "run_logs", resume=False)
        saver, count = CheckpointFiles("B", run / "B", status, 1), itertools.count(-5)

        def failing(draft, path, cut=cut, count=count):
            if next(count) >= cut:
                raise fault
            replace(draft, path)

        def save(lesson, status=status, saver=saver):
            status.set("level", "lesson_num", lesson)
            saver.save(Checkpoint(lesson, {"Policy": {}}, {"lessons": {"level": lesson}}), b"", None, final=True)

        monkeypatch.setattr(files, "rename_patiently", failing)
        save(1)
        with pytest.raises((Killed, files.WriteError)):
            save(2)
        status = Status(run / "run_logs", resume=True)
        checkpoint = last_checkpoint(run / "B", status).checkpoint
        status.take_lessons(checkpoint.extras["lessons"])
        assert status.get("level", "lesson_num") == checkpoint.step
        assert (run / "B" / f"B-{checkpoint.step}.pt").is_file()
        outcomes.append(checkpoint.step)
    assert outcomes == [1, 1, 2, 2, 2]
