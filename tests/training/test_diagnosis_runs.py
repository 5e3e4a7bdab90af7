"""The diagnosis in whole runs."""

import json

from harness import behavior

QUICK = {"batch_size": 1024, "buffer_size": 1024, "num_epoch": 2, "learning_rate": 0.03}
CROWD = ["--agents", 256]


def logged(run, name):
    return json.loads((run.folder / "run_logs" / name).read_bytes())["findings"]


def test_a_healthy_run_has_no_findings(earlier):
    assert logged(earlier, "diagnosis.json") == logged(earlier, "progress.json") == []


def test_a_broken_goal_reaches_the_console_and_both_files(bench):
    config = {"default_settings": behavior(hyperparameters=QUICK, max_steps=55_000, summary_freq=50_000)}
    run = bench.learn(config, scene="ailing_scenes:BrokenGoal", player=CROWD)
    [finding] = logged(run, "diagnosis.json")
    assert (finding["kind"], finding["behavior"]) == ("same_reward", "Roller")
    said = f"Diagnosis of Roller at step {finding['step']}: {finding['evidence']} {finding['advice']}"
    assert [text for text in run.logged("WARNING") if text.startswith("Diagnosis")] == [said]
    assert logged(run, "progress.json") == [finding]


def test_a_run_stops_at_its_plateau_in_the_last_lesson(bench):
    criteria = {"behavior": "Prize", "threshold": 0.5, "min_lesson_length": 100}
    lessons = [{"name": "small", "value": 1, "completion_criteria": criteria}, {"name": "large", "value": 2}]
    config = {
        "default_settings": behavior(hyperparameters=QUICK, max_steps=10**6, summary_freq=50_000),
        "environment_parameters": {"prize": {"curriculum": lessons}},
    }
    run = bench.learn(config, "--stop-at-plateau", scene="Prize", player=CROWD)
    assert "[INFO] The run ends by --stop-at-plateau: the reward of Prize has stopped rising." in run.console
    assert [finding["kind"] for finding in logged(run, "diagnosis.json")] == ["plateau"]
    assert run.step("Prize") < 200_000
    assert run.mean_return() > 1.9
