"""The best model, --stop-at-reward and --max-time."""

import signal

import numpy as np
import onnxruntime
import pytest

from fastagents.config import load, parse_flags
from fastagents.config.durations import seconds
from fastagents.results.checkpoints import Checkpoint
from fastagents.training.best import Best, SmoothedReward
from fastagents.training.trained import TrainedBehavior
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.ppo.trainer import PPOTrainer
from harness import PATIENCE_S, behavior
from results.kept_run import KEPT
from results.kept_run import config as kept_config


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


@pytest.mark.parametrize("ending", ["stop", "checkpoint"])
def test_weights_that_never_played_are_not_the_best(bench, monkeypatch, ending):
    """The score is the same before and after the last update, which spoils the weights."""
    update, finish, spoilt = PPOTrainer.update, TrainedBehavior.publish, []

    def spoil(trainer, work, step):
        report = update(trainer, work, step)
        if step > 1500 and not spoilt:
            spoilt.append(step)
            for parameter in trainer.optimizer.state:
                parameter.data.zero_()
            if ending == "stop":
                signal.raise_signal(signal.SIGINT)
                assert trainer.stopping.wait(PATIENCE_S)
        return report

    def finish_and_save(behavior):
        deferred = finish(behavior)
        assert deferred is None or deferred.result(PATIENCE_S)
        behavior.save(final=False)
        return deferred

    def score(smoothed):
        return 0.0 if spoilt and smoothed._step > spoilt[0] else 1.0

    monkeypatch.setattr(PPOTrainer, "update", spoil)
    monkeypatch.setattr(SmoothedReward, "value", property(score))
    if ending == "checkpoint":
        monkeypatch.setattr(TrainedBehavior, "publish", finish_and_save)
    run = bench.learn({"behaviors": {"Pick": behavior(max_steps=1900)}}, scene="Pick")
    assert answers(run.folder / "Pick-best.onnx") == [0, 1, 2]


@pytest.mark.parametrize("change", ["shorter", "removed"])
def test_the_best_model_follows_a_run_that_is_resumed_with_another_curriculum(bench, kept, change):
    saved = Checkpoint.read(KEPT / "Duel" / "checkpoint.pt")
    assert saved.extras["best"]["lessons"] == 1
    config = kept_config(max_steps=saved.step + 500)
    config["environment_parameters"] = {"level": 3.0} if change == "shorter" else None
    run = bench.learn(config, "--resume", scene="Duel")
    assert run.checkpoint("Duel")["fastagents"]["best"]["step"] > saved.step


def test_the_best_score_of_an_easier_task_does_not_bind_a_resumed_run(bench):
    def learn(prize, max_steps, *flags):
        settings = behavior(max_steps=max_steps, summary_freq=200)
        config = {"behaviors": {"Prize": settings}, "environment_parameters": {"prize": prize}}
        return bench.learn(config, *flags, scene="Prize").checkpoint("Prize")["fastagents"]["best"]

    assert learn(100.0, 400)["score"] > 10
    assert learn(1.0, 900, "--resume")["score"] <= 1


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
