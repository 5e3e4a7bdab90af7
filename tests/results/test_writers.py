import errno
import io
import json
import logging
import math
import os
from contextlib import closing

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fastagents.config import RunOptions
from fastagents.config.options import CheckpointSettings
from fastagents.results.checkpoints import Checkpoint
from fastagents.results.console_writer import ConsoleWriter
from fastagents.results.folder import RunFolder
from fastagents.results.names import file_name
from fastagents.results.saving import CheckpointFiles
from fastagents.results.stats import ELO, GROUP_REWARD, REWARD, Series, Stats, Summary
from fastagents.results.status import Status
from fastagents.results.tensorboard_writer import TensorBoardWriter
from fastagents.system.files import write_atomically
from fastagents_comms.errors import UserError
from fastagents_comms.side_channels import Aggregation
from fastagents_trainers.algorithms.registry import default_settings
from harness import files_under


def summary(values, aggregation=Aggregation.AVERAGE, training=True):
    return Summary("B", 12000, 21.8174, training, {tag: Series(aggregation, v) for tag, v in values.items()}, [])


def run_folder(results, **rules):
    return RunFolder(RunOptions(checkpoint_settings=CheckpointSettings(results_dir=str(results), **rules)))


@pytest.mark.parametrize(
    ("aggregation", "value"),
    [(Aggregation.AVERAGE, 3), (Aggregation.HISTOGRAM, 3), (Aggregation.SUM, 9), (Aggregation.MOST_RECENT, 2)],
)
def test_stats_aggregate_since_the_last_summary(aggregation, value):
    stats = Stats()
    stats.add("tag", [1, 6], aggregation)
    stats.add("tag", [2], aggregation)
    stats.add("empty", [])
    assert {tag: series.value for tag, series in stats.take().items()} == {"tag": value}
    assert stats.take() == {}


@pytest.mark.parametrize(
    ("values", "training", "text"),
    [
        ({REWARD: [1, 2]}, True, "Mean Reward: 1.500. Std of Reward: 0.500. Training."),
        ({}, False, "No episode was completed since last summary. Not Training."),
        (
            {REWARD: [0], GROUP_REWARD: [-0.25], ELO: [1199.25]},
            True,
            "Mean Reward: 0.000. Mean Group Reward: -0.250. Training. ELO: 1199.250.",
        ),
    ],
)
def test_console_lines_are_those_of_mlagents(caplog, values, training, text):
    with caplog.at_level(logging.INFO, "fastagents"):
        ConsoleWriter().write(summary(values, training=training))
    assert caplog.messages == [f"B. Step: 12000. Time Elapsed: 21.817 s. {text}"]


@pytest.mark.parametrize("odd", [math.nan, math.inf, -math.inf, 1e30])
def test_a_statistic_that_no_histogram_can_hold_does_not_end_the_run(tmp_path, odd):
    with closing(TensorBoardWriter(tmp_path, "")) as board:
        board.write(summary({"Alone": [odd], "Mixed": [1.0, odd]}, Aggregation.HISTOGRAM))
    events = EventAccumulator(str(tmp_path)).Reload()
    assert events.Tags()["scalars"] == ["Alone", "Mixed"]
    assert events.Histograms("Mixed_hist")[0].histogram_value.min == 1


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("My Behavior v1.2", "My Behavior v1.2"),
        ("Bär", "Bär"),
        ("a/b\\c", "a%2Fb%5Cc"),
        ("..", ".%2E"),
        ("NUL", "%NUL"),
        ("run_logs", "%run_logs"),
        ("", "%"),
    ],
)
def test_a_behavior_name_becomes_one_valid_path_component(name, file):
    assert file_name(name) == file


def test_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_atomically(tmp_path / "file", b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match="No space left on device"):
        write_atomically(tmp_path / "file", b"new")
    assert files_under(tmp_path) == {"file": b"old"}


@pytest.mark.parametrize(("keep", "kept"), [(2, [20, 30]), (0, [10, 20, 30]), (-1, [10, 20, 30])])
def test_pruning_keeps_the_newest_and_a_step_saved_twice_counts_once(tmp_path, keep, kept):
    status = Status(tmp_path, resume=False)
    files = CheckpointFiles("B", tmp_path / "B", status, keep)
    for step in (10, 20, 30, 30):
        files.save(Checkpoint(step, {}, {}), b"model", None, final=False)
    numbered = {f"B-{step}.{suffix}" for step in kept for suffix in ("pt", "onnx")}
    assert files_under(tmp_path / "B").keys() == numbered | {"checkpoint.pt"}
    assert [entry["steps"] for entry in Status(tmp_path, resume=True).get("B", "checkpoints")] == kept


def test_a_checkpoint_of_mlagents_has_no_extras(tmp_path):
    torch.save({"Policy": {}, "global_step": {"_GlobalSteps__global_step": torch.tensor([640])}}, tmp_path / "a.pt")
    checkpoint = Checkpoint.read(tmp_path / "a.pt")
    assert (checkpoint.step, checkpoint.modules, checkpoint.extras) == (640, {"Policy": {}}, {})


def saved(value):
    torch.save(value, data := io.BytesIO())
    return data.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "damaged"),
        (Checkpoint(1, {}, {}).to_bytes()[:-40], "damaged"),
        (saved({"weight": torch.ones(2)}), "not an ML-Agents checkpoint"),
        (Checkpoint(1, {}, {"format_version": 99}).to_bytes(), "newer release"),
    ],
    ids=["empty", "cut", "foreign", "newer"],
)
def test_an_unusable_checkpoint_is_one_message(tmp_path, data, cause):
    (tmp_path / "a.pt").write_bytes(data)
    with pytest.raises(UserError, match=cause):
        Checkpoint.read(tmp_path / "a.pt")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[1]",
        '{"B": 3}',
        json.dumps({"p": {"lesson_num": "2"}}),
        json.dumps({"p": {"lesson_num": -9}}),
        json.dumps({"B": {"elo": "high"}}),
        json.dumps({"B": {"checkpoints": [{"file_path": "B-1.onnx"}]}}),
        json.dumps({"B": {"checkpoints": None}}),
    ],
)
def test_a_damaged_status_stops_only_a_resume(tmp_path, text):
    (tmp_path / "training_status.json").write_text(text)
    assert Status(tmp_path, resume=False).get("B", "elo") is None
    with pytest.raises(UserError, match="is damaged"):
        Status(tmp_path, resume=True)


def test_a_start_that_left_only_player_logs_does_not_use_up_the_run_id(tmp_path):
    folder = run_folder(tmp_path, run_id="a/b")
    folder.create()
    (folder.logs / "Player-0.log").touch()
    folder.check()
    (folder.path / "configuration.yaml").touch()
    with pytest.raises(UserError, match="already has results"):
        folder.check()


def test_a_bare_init_path_picks_a_checkpoint_of_the_run_to_initialize_from(tmp_path):
    write_atomically(tmp_path / "old" / "B" / "B-10.pt", b"")
    weights = run_folder(tmp_path, initialize_from="old").initial_weights("B", default_settings(init_path="B-10.pt"))
    assert weights == tmp_path / "old" / "B" / "B-10.pt"


@pytest.mark.parametrize("rule", ["run_id", "initialize_from"])
def test_a_name_that_the_file_system_refuses_is_one_message(tmp_path, rule):
    folder = run_folder(tmp_path, **{rule: "x" * 5000})
    with pytest.raises(UserError):
        folder.check()
        folder.create()
