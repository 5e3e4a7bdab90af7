"""What another program sees of a run, and how it stops one."""

import json
import os
import subprocess
import sys
from pathlib import Path

from harness import Bench, behavior, wait_until


def progress(folder):
    path = folder / "run_logs" / "progress.json"
    return json.loads(path.read_bytes()) if path.exists() else {}


def test_a_run_reports_while_it_trains_and_saves_when_the_stop_file_appears(tmp_path, monkeypatch):
    lessons = [
        {"name": "Easy", "value": 1, "completion_criteria": {"behavior": "Pick", "threshold": 99}},
        {"name": "Hard", "value": 2},
    ]
    config = {
        "behaviors": {"Pick": behavior(max_steps=10**8)},
        "environment_parameters": {"level": {"curriculum": lessons}, "fixed": 3},
    }
    log = tmp_path / "new folder" / "console.log"
    monkeypatch.setenv("FASTAGENTS_LOG_FILE", str(log))
    with Bench(tmp_path).start(config, scene="Pick") as running:
        folder = running.run.folder
        wait_until(lambda: any(b["history"] and b["seconds_left"] for b in progress(folder).get("behaviors", [])), "it")
        during = progress(folder)
        (folder / "run_logs" / "stop").touch()
        run = running.finish()

    assert (during["format_version"], during["state"], during["players"]) == (1, "training", 1)
    assert during["limit"] in ("players", "collection", "learning")
    assert during["lessons"] == [{"parameter": "level", "number": 0, "name": "Easy", "count": 2}]
    assert during["behaviors"][0]["model"] is None
    assert (run.code, run.console) == (0, "")
    run.console = log.read_text(encoding="utf-8")
    after = progress(folder)
    [pick] = after["behaviors"]
    assert (after["state"], pick["step"]) == ("stopped", run.step("Pick"))
    assert round(pick["reward"], 3) == run.summaries()[-1].reward
    assert Path(pick["model"]).samefile(folder / "Pick.onnx")
    assert not (folder / "run_logs" / "stop").exists()


def test_a_stop_file_that_was_left_over_does_not_stop_the_next_run(tmp_path):
    bench, config = Bench(tmp_path), {"behaviors": {"Pick": behavior(max_steps=500)}}
    (bench.results / "run" / "run_logs").mkdir(parents=True)
    (bench.results / "run" / "run_logs" / "stop").touch()
    run = bench.learn(config, scene="Pick")
    assert progress(run.folder)["state"] == "finished"
    assert "\x1b" not in run.console

    again = progress(bench.learn(config, "--resume", scene="Pick").folder)
    assert (again["state"], again["behaviors"][0]["step"]) == ("finished", run.step("Pick"))


def test_a_failure_is_published_with_its_message_and_leaves_the_run_id_free(tmp_path):
    bench = Bench(tmp_path)
    for _ in range(2):
        run = bench.learn(None, "--env", tmp_path / "missing", scene=None, code=1)
        assert (progress(run.folder)["state"], [progress(run.folder)["message"]]) == ("failed", run.logged("ERROR"))
        assert "missing" in run.console


def test_a_bad_flag_reaches_the_log_file_and_a_bad_log_file_the_console(tmp_path):
    def learn(log):
        command = [sys.executable, "-c", "import sys; from fastagents.cli import learn; sys.exit(learn())", "--nope"]
        return subprocess.run(command, env=os.environ | {"FASTAGENTS_LOG_FILE": str(log)}, capture_output=True)

    assert learn(tmp_path / "log").returncode == 2
    assert "--nope" in (tmp_path / "log").read_text()
    refused = learn(tmp_path)
    assert refused.returncode == 1
    assert refused.stderr.startswith(b"[ERROR] Cannot write")
