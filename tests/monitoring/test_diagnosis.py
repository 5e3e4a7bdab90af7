"""The rules, on scenes that a script plays in place of a learner."""

import json
import logging
from dataclasses import replace

import numpy as np
import pytest

import ailing_scenes as ailing
from fastagents.config.options import CompletionCriteria
from fastagents.demo.roller import Roller
from fastagents.demo.scene import Actions
from fastagents.monitoring.diagnosis.case import Case, OpenLesson, Verdict
from fastagents.monitoring.diagnosis.curve import Curve
from fastagents.monitoring.diagnosis.evidence import Evidence, SensorWatch
from fastagents.monitoring.diagnosis.findings import FindingLog
from fastagents.monitoring.diagnosis.rules import judge
from fastagents_comms.specs import ObservationSpec
from fastagents_trainers.algorithms.registry import default_settings
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.data.experience import Episodes
from fastagents_trainers.settings import CuriositySettings, NetworkSettings, RewardSignalSettings
from made_records import make_records
from scenes import Pick

PPO, AUTO = default_settings(max_steps=100_000), default_settings("auto", max_steps=100_000)
LIKE_PPO = replace(PPO, trainer_type="another")


def mixture(skill):
    """Returns a player that takes the expert's action with the chance `skill(step)`, and a random one otherwise."""

    def act(scene, step):
        best, rng = scene.expert(), scene.rng
        knows = rng.random((scene.agents, 1)) < skill(step)
        continuous = np.where(knows, best.continuous, rng.uniform(-1, 1, best.continuous.shape))
        return Actions(continuous, np.where(knows, best.discrete, rng.integers(3, size=best.discrete.shape)))

    return act


guessing, expert, learning = mixture(lambda _: 0), mixture(lambda _: 1), mixture(lambda step: step / 20_000)


def settling_on(action):
    def act(scene, step):
        fixed = Actions(np.full((scene.agents, 2), action), np.zeros((scene.agents, 0), int))
        return guessing(scene, step) if step < 10_000 else fixed

    return act


def deliveries(scene, act, steps):
    """Yields the steps so far, and the records of about 1,000 more. There is an update for each."""
    scene.reset()
    step = 0
    while step < steps:
        rows = []
        for _ in range(max(1, 1000 // scene.agents)):
            *endings, asking = scene.report()
            actions = act(scene, step)
            rows += [(one, actions.continuous[one.ids]) for one in (*endings, asking)]
            scene.act({0: actions})
            step += scene.agents
        columns = {
            "agent_id": [one.ids for one, _ in rows],
            "reward": [one.reward for one, _ in rows],
            "done": [np.full(len(one.ids), one.done) for one, _ in rows],
            "interrupted": [one.interrupted if one.done else np.zeros(len(one.ids)) for one, _ in rows],
            "continuous": [continuous for _, continuous in rows],
        }
        joined = {name: np.concatenate(parts) for name, parts in columns.items()}
        obs = tuple(
            np.concatenate(parts, dtype=np.float32) for parts in zip(*(one.obs for one, _ in rows), strict=True)
        )
        count = len(joined["done"])
        yield step, make_records(count, obs=obs, version=np.full(count, step // 1000), **joined)


def diagnose(kind, act, steps, settings=PPO, *, agents=100, untrained=True, entropy=lambda _: 1.0, **facts):
    """Returns the evidence and advice of everything that was found at any time, by kind."""
    scene, assembler, evidence, found = kind(agents, np.random.default_rng(0), None), Assembler(), None, {}
    for step, records in deliveries(scene, act, steps):
        experience = assembler.add(records)
        if evidence is None:
            specs = [ObservationSpec(one.shape, (), 0, one.name) for one in scene.behaviors[0].sensors]
            sensors = [SensorWatch(spec, rows[0]) for spec, rows in zip(specs, records.obs, strict=True)]
            evidence = Evidence(experience, sensors, 1.0, untrained=untrained)
        if evidence.add(experience, entropy(step)):
            found = judge(Case(evidence, settings, **facts)) | found
    return {kind: " ".join(verdict) for kind, verdict in found.items()}


def lesson(threshold):
    criteria = CompletionCriteria("Pick", min_lesson_length=100, threshold=threshold)
    return {"lessons": (OpenLesson("wall", "Low", criteria),), "in_last_lessons": False, "has_curriculum": True}


def dying(step):
    return 1.0 if step < 3000 else 0.01


@pytest.mark.parametrize(
    ("scene", "act", "steps", "more", "kind", "text"),
    [
        (ailing.BrokenGoal, guessing, 60_000, {}, "same_reward", "have earned -0.6, and each ran until Max Step"),
        (ailing.BrokenGoal, guessing, 50_000, {"untrained": False, "settings": AUTO}, "same_reward", "Heuristic"),
        (ailing.BrokenGoal, guessing, 65_000, {"agents": 1000}, "same_reward", "All 1,000 episodes"),
        (ailing.Endless, guessing, 13_000, {"agents": 2}, "no_episode_ends", "about 6,"),
        (ailing.Lottery, guessing, 60_000, {}, "no_progress", "is no better than the 0.5"),
        (ailing.StuckValue, learning, 20_000, {}, "constant_observation", "value 3 (counted from 0) of VectorSensor_"),
        (ailing.DarkCamera, learning, 20_000, {}, "constant_observation", "changed: all of Camera."),
        (ailing.Millimetres, learning, 20_000, {}, "observation_scale", "values 0, 1 (counted from 0) of vector, abo"),
        (ailing.Jackpot, learning, 5000, {}, "reward_scale", "strength: 0.0002 "),
        (ailing.Pennies, learning, 20_000, {}, "reward_scale", "strength: 100000 "),
        (ailing.ContinuousLottery, settling_on(1.0), 30_000, {}, "actions_at_limits", "0, 1 (counted from 0), what"),
        (ailing.Lottery, guessing, 60_000, {"entropy": dying}, "entropy_gone", "from 1 to 0.01"),
        (ailing.Lottery, guessing, 60_000, {"entropy": dying, "settings": LIKE_PPO}, "entropy_gone", "a higher beta"),
        (ailing.Fading, learning, 70_000, {}, "collapse", "fallen from 1 to 0.3"),
        (ailing.Cliff, settling_on(0.9), 35_000, {}, "early_exit", "step penalty of about -0.1:"),
        (Pick, learning, 70_000, lesson(1.5), "lesson_out_of_reach", "levelled off at 1, and the best episode earned"),
        (Pick, learning, 70_000, {}, "plateau", "stayed at about 1 for"),
    ],
)
def test_each_flaw_is_named_and_nothing_else(scene, act, steps, more, kind, text):
    found = diagnose(scene, act, steps, **more)
    assert list(found) == [kind]
    assert text in found[kind]


CURIOUS = replace(PPO, reward_signals={"extrinsic": RewardSignalSettings(), "curiosity": CuriositySettings()})
IMITATING = replace(PPO, reward_signals={"extrinsic": RewardSignalSettings(strength=0.0)})
WEAKENED = replace(PPO, reward_signals={"extrinsic": RewardSignalSettings(strength=0.0002)})
NORMALIZING = replace(PPO, network_settings=NetworkSettings(normalize=True))
slowly = mixture(lambda step: step / 400_000)


@pytest.mark.parametrize(
    ("scene", "act", "steps", "more"),
    [
        pytest.param(Pick, slowly, 120_000, {}, id="slow, steady learning"),
        pytest.param(Roller, learning, 40_000, {}, id="shorter episodes that are won"),
        pytest.param(Roller, slowly, 150_000, {"agents": 1000}, id="many agents, whose episodes end in waves"),
        pytest.param(ailing.Tightrope, guessing, 70_000, {"agents": 1000}, id="many agents, whose failures end first"),
        pytest.param(ailing.TightropeWithPenalty, guessing, 70_000, {"agents": 1000}, id="the same with a penalty"),
        pytest.param(Pick, expert, 60_000, {"untrained": False}, id="a perfect agent that is resumed"),
        pytest.param(ailing.Sprint, learning, 60_000, {}, id="one reward, ever sooner"),
        pytest.param(ailing.Escape, learning, 40_000, {}, id="a goal that only ends the penalty"),
        pytest.param(ailing.IdleRays, slowly, 60_000, {}, id="rays that see nothing"),
        pytest.param(ailing.StuckValue, learning, 20_000, {"has_curriculum": True}, id="a value that is the lesson"),
        pytest.param(ailing.Lottery, guessing, 60_000, {"opposed": True}, id="equal teams"),
        pytest.param(ailing.Fading, learning, 70_000, {"accompanied": True}, id="prey whose hunter learns"),
        pytest.param(ailing.BrokenGoal, guessing, 60_000, {"settings": CURIOUS}, id="a search with curiosity"),
        pytest.param(ailing.BrokenGoal, guessing, 60_000, {"settings": IMITATING}, id="pure imitation"),
        pytest.param(ailing.Millimetres, learning, 20_000, {"settings": NORMALIZING}, id="normalized observations"),
        pytest.param(ailing.Millimetres, learning, 20_000, {"settings": AUTO}, id="auto's observations"),
        pytest.param(ailing.Jackpot, learning, 20_000, {"settings": AUTO}, id="auto's rewards"),
        pytest.param(ailing.Jackpot, learning, 20_000, {"settings": WEAKENED}, id="rewards scaled by strength"),
        pytest.param(ailing.Lottery, guessing, 40_000, {"settings": AUTO, "entropy": dying}, id="auto's entropy"),
        pytest.param(Pick, learning, 40_000, {"entropy": dying}, id="entropy gone after progress"),
        pytest.param(Pick, learning, 70_000, lesson(0.9), id="a lesson within reach"),
    ],
)
def test_no_false_alarm(scene, act, steps, more):
    assert diagnose(scene, act, steps, **more) == {}


def test_a_flag_that_is_never_set_is_given_time():
    assert "values 3, 4" not in diagnose(ailing.StuckValue, learning, 20_000)["constant_observation"]

    class Flag(ailing.StuckValue):
        extra = (0.0, 0.0)

    assert diagnose(Flag, slowly, 45_000) == {}
    assert "values 3, 4 (counted from 0) of VectorSensor_size5, always 0." in str(diagnose(Flag, slowly, 55_000))


def test_a_long_curve_keeps_every_episode_in_few_stretches():
    curve, one = Curve(0), np.ones(40)
    for first in range(0, 64_000 * 3000, 64_000):
        serials = np.full(40, first)
        curve.add(64_000, 1, Episodes(serials, serials, one, one * first, 0 * one, one, one > 0), first + 64_000, first)
    trend = curve.trend()
    assert (curve.total.episodes, trend.start.mean) == (40 * 3000, 0)
    assert 9 <= len(trend.blocks) <= 11
    assert trend.recent.mean == pytest.approx(0.95 * 64_000 * 3000, rel=0.02)


def test_a_finding_is_said_once_and_withdrawn_when_disproved(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("fastagents"), "handlers", [])
    log, holds = FindingLog(tmp_path), {"same_reward": Verdict("Seen.", "Try.")}

    def written():
        return json.loads((tmp_path / "diagnosis.json").read_bytes())["findings"]

    for step, verdicts in enumerate([holds, {}, holds]):
        log.note("Push", step, verdicts)
    for step in range(20):
        log.note("Other", step, {})
    assert written() == [{"kind": "same_reward", "behavior": "Push", "step": 0, "evidence": "Seen.", "advice": "Try."}]
    for step in range(20):
        log.note("Push", step, {})
    assert written() == []
    log.note("Push", 99, holds)
    assert [finding["step"] for finding in written()] == [99]
    assert caplog.messages == ["Diagnosis of Push at step 0: Seen. Try."]
