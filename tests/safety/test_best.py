"""The best model, --stop-at-reward and --max-time."""

import numpy as np
import onnxruntime
import pytest

from fastagents.config import load, parse_flags
from fastagents.config.durations import seconds
from fastagents.training.best import Best, SmoothedReward
from fastagents_comms.errors import UserError
from fastagents_trainers.ppo.trainer import PPOTrainer
from harness import behavior


def answers(model):
    feed = {"obs_0": np.eye(3, dtype=np.float32), "action_masks": np.ones((3, 3), np.float32)}
    return onnxruntime.InferenceSession(str(model)).run(["deterministic_discrete_actions"], feed)[0][:, 0].tolist()


def test_the_smoothed_reward_spans_100_episodes_and_a_summary_of_steps():
    smoothed = SmoothedReward(0, summary_freq=1000)
    smoothed.add(500, [9.0] * 200)
    assert smoothed.value is None
    smoothed.add(1000, [3.0] * 100)
    assert smoothed.value == 7
    smoothed.add(9000, [0.0] * 50)
    assert smoothed.value == 2


def test_a_later_lesson_beats_a_higher_score_also_after_a_resume():
    best = Best("reward", None)
    for step, (lessons, score) in enumerate([(0, 9.0), (1, 1.0), (1, 2.0), (1, 1.5)]):
        best.offer(lessons, score, step, dict)
        best = Best("reward", best.state())
    assert best.record.step == 2
    assert Best("ELO", best.state()).record is None


def test_the_best_model_outlasts_a_collapse(bench, monkeypatch):
    update = PPOTrainer.update

    def collapse(trainer, work, step):
        report = update(trainer, work, step)
        for parameter in trainer.optimizer.state if step > 2000 else ():
            parameter.data.zero_()
        return report

    monkeypatch.setattr(PPOTrainer, "update", collapse)
    run = bench.learn({"behaviors": {"Pick": behavior(max_steps=3000)}}, scene="Pick")
    assert answers(run.folder / "Pick-best.onnx") == [0, 1, 2] != answers(run.folder / "Pick.onnx")


def test_stop_at_reward_waits_for_the_last_lesson(bench):
    criteria = {"behavior": "Prize", "threshold": 2.5, "min_lesson_length": 100}
    lessons = [{"name": "rich", "value": 3.0, "completion_criteria": criteria}, {"name": "poor", "value": 1.0}]
    config = {
        "behaviors": {"Prize": behavior(max_steps=20000)},
        "environment_parameters": {"prize": {"curriculum": lessons}},
        "fastagents": {"stop_at_reward": 0.9},
    }
    run = bench.learn(config, scene="Prize")
    assert "The run has reached --stop-at-reward 0.9: Prize has " in run.console
    assert run.status()["prize"]["lesson_num"] == 1
    assert run.step("Prize") < 20000
    assert answers(run.folder / "Prize.onnx") == [0, 1, 2]


def test_max_time_saves_and_exits_0(bench, monkeypatch):
    """By a clock that advances an hour with each update."""
    update, hours = PPOTrainer.update, []
    monkeypatch.setattr(PPOTrainer, "update", lambda *arguments: hours.append(1) or update(*arguments))
    monkeypatch.setattr("fastagents.results.timers.Timers.elapsed_s", property(lambda _: 3600.0 * len(hours)))
    run = bench.learn(
        {"behaviors": {"Pick": behavior(max_steps=10**4, summary_freq=10**4)}}, "--max-time=90m", scene="Pick"
    )
    assert "The run has reached --max-time 90m." in run.logged("INFO")
    assert len(hours) == 2
    assert run.step("Pick") >= 512


@pytest.mark.parametrize(
    ("text", "length"), [("90m", 5400), ("8H", 28800), ("45", 45), ("1h 30m", 5400), ("0.5d", 43200)]
)
def test_lengths_of_time(tmp_path, text, length):
    (path := tmp_path / "a.yaml").write_text(f"fastagents: {{max_time: {text}}}")
    assert seconds(load(parse_flags([str(path)])).options.fastagents.max_time) == length


@pytest.mark.parametrize("text", ["0", "-5", "soon", "8:00", "''", "[1]", "1e999"])
def test_what_is_no_length_of_time(tmp_path, text):
    (path := tmp_path / "a.yaml").write_text(f"fastagents:\n  max_time: {text}")
    with pytest.raises(UserError, match="is not a length of time"):
        load(parse_flags([str(path)]))
