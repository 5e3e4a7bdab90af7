from collections import Counter, defaultdict

import numpy as np
import pytest

import scenes
from fastagents.demo.catalog import SCENES, renamed
from fastagents.demo.channels import Parameters
from fastagents.demo.scene import Actions, Scene, Task

ALL = [*SCENES.values()] + [
    each
    for each in vars(scenes).values()
    if isinstance(each, type) and issubclass(each, Scene) and hasattr(each, "behaviors")
]
SMALL = [scene for scene in ALL if scene not in (scenes.Big, scenes.LargeCamera)]


def at_random(scene, behavior, asked):
    count = sum(len(records.ids) for records in asked)
    scores = scene.rng.random((count, sum(behavior.branches)))
    if asked[0].forbidden is not None:
        scores -= asked[0].forbidden
    branches = np.split(scores, np.cumsum(behavior.branches), axis=1)[:-1]
    discrete = np.array([branch.argmax(axis=1) for branch in branches], np.int64).reshape(-1, count).T
    return Actions(scene.rng.uniform(-1, 1, (count, behavior.continuous)), discrete)


def repeat_the_cue(scene, behavior, asked):
    cue = np.concatenate([records.obs[0] for records in asked])[:, :3].argmax(axis=1)[:, None]
    return Actions(2 / 3 * (cue - 1.0), cue[:, : len(behavior.branches)])


def expertly(scene, behavior, asked):
    if isinstance(scene, Task):
        return scene.expert()
    return (repeat_the_cue if behavior.team == 0 else at_random)(scene, behavior, asked)


def reports(scene_class, policy, agents):
    scene = scene_class(agents, np.random.default_rng(0), Parameters())
    scene.reset()
    while True:
        report = scene.report()
        yield report
        asked = defaultdict(list)
        for records in report:
            assert [each.shape[1:] for each in records.obs] == [
                sensor.shape for sensor in scene.behaviors[records.behavior].sensors
            ]
            if not records.done:
                asked[records.behavior].append(records)
        scene.act({index: policy(scene, scene.behaviors[index], each) for index, each in asked.items()})


def mean_return(scene_class, policy, agents=600):
    """Over the first episode of each agent of the first behavior, so that short episodes count no more than long."""
    totals, finished = Counter(), {}
    wanted = agents // len({behavior.team for behavior in scene_class.behaviors})
    for report in reports(scene_class, policy, agents):
        for records in report:
            if records.behavior == 0:
                reward = records.reward if records.group is None else records.group_reward
                totals.update(dict(zip(records.ids.tolist(), reward.tolist(), strict=True)))
                if records.done:
                    finished = {agent: totals[agent] for agent in records.ids.tolist() if agent < agents} | finished
        if len(finished) == wanted:
            break
    returns = np.array([finished[agent] for agent in sorted(finished)])
    return returns[agents // 3 :].mean() if scene_class is scenes.Coop else returns.mean()


@pytest.mark.parametrize("scene", SMALL)
def test_the_stated_returns_hold(scene):
    assert mean_return(scene, expertly) == pytest.approx(scene.best_return, abs=0.04)
    assert mean_return(scene, at_random) == pytest.approx(scene.random_return, abs=0.07, rel=0.07)


def test_ragged_is_ragged():
    seen = Counter()
    for step, report in zip(range(100), reports(scenes.Ragged, at_random, 16), strict=False):
        ids = [int(records.ids[0]) for records in report]
        seen["terminals only"] += bool(report) and all(records.done for records in report)
        seen["an id twice"] += len(set(ids)) < len(ids)
        seen["new ids"] += max(ids, default=0) > 100
        seen["late"] += (late := any(records.behavior == 1 for records in report))
        assert not (late and step < scenes.Ragged.late_at)
    assert min(seen.values()) > 0, seen


def test_copies_share_no_agent_or_group_ids():
    report = next(reports(renamed(scenes.Coop, ["A", "B"]), at_random, 6))
    assert sorted(np.concatenate([records.ids for records in report])) == list(range(12))
    groups = {(records.behavior, int(group)) for records in report for group in records.group}
    assert groups == {(0, 1), (0, 3), (1, 2), (1, 4)}
