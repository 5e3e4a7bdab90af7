"""Weakened graphs, and the choice of levels by a measure that needs no game."""

import json

import numpy as np
import onnx
import pytest

from evaluation.made_models import as_model, cue_model, hit_rate
from fastagents.collection.unity_graph import UnityGraph, UnityModel, open_session
from fastagents.evaluation.estimates import Estimate
from fastagents.evaluation.levels import export_levels
from fastagents.evaluation.models import Entrant
from fastagents.evaluation.weakening import weaken
from fastagents_trainers.export import unity_model
from golden_cases import ALL_CASES, GOLDEN
from network_cases import random_obs, trained_actor
from shared_data import needs_shared
from trainers.export.test_graphs import check_for_unity

ROWS = 2000


def actions(model, spec, feed, *, deterministic=False):
    file = UnityModel(model.data, model.signature.version, in_barracuda=False)
    return UnityGraph(file, spec, 1, deterministic=deterministic).run(feed)


@pytest.mark.parametrize("package", [(1, 9, 1), (3, 0, 0)])
@pytest.mark.parametrize("name", ["continuous", "squashed", "even_branches", "hybrid", "memory"])
def test_a_weakened_model_loads_as_before_and_obeys_the_masks(name, package):
    actor = trained_actor(name)
    model = as_model(unity_model(actor, package))
    weak = weaken(weaken(model, 0.5), 0.99)
    check_for_unity(weak.data)
    assert weak.signature == model.signature

    branches = actor.spec.action_spec.discrete_branches
    feed = {f"obs_{index}": obs.numpy() for index, obs in enumerate(random_obs(actor.spec, ROWS))}
    masks = np.tile([choice > 0 for size in branches for choice in range(size)], (ROWS, 1)).astype(np.float32)
    feed |= {"action_masks": masks, "gumbel_noise": np.random.default_rng(0).gumbel(size=masks.shape)}
    feed["recurrent_in"] = np.zeros((ROWS, actor.memory_size), np.float32)
    got = actions(weak, actor.spec, feed, deterministic=weak.signature.has_deterministic_actions)
    for branch, size in enumerate(branches):
        shares = np.bincount(got["discrete"][:, branch]) / ROWS
        assert shares[0] == 0
        assert shares[1:] == pytest.approx(1 / (size - 1), abs=0.04)
    if "continuous" in got:
        assert abs(got["continuous"]).max() <= 1
        assert (got["continuous"].mean(), got["continuous"].std()) == pytest.approx((0, 1 / 3), abs=0.03)


@needs_shared
@pytest.mark.parametrize("name", ALL_CASES)
def test_models_of_mlagents_can_be_weakened(name):
    model = as_model((GOLDEN / "checkpoints" / name / "model.onnx").read_bytes())
    weak = weaken(model, 0.5)
    onnx.checker.check_model(weak.data)
    assert weak.signature == model.signature
    names = [[output.name for output in open_session(one.data).get_outputs()] for one in (model, weak)]
    assert names[0] == names[1]


def test_a_choice_is_random_as_often_as_the_model_is_weakened():
    assert hit_rate(weaken(as_model(cue_model(0.9)), 0.4).data) == pytest.approx(0.6 * 0.9 + 0.4 / 3, abs=0.03)


def levels_of(folder, chances):
    expected = {Entrant((as_model(cue_model(chance), str(chance)),)): chance for chance in chances}

    def measure(entrant):
        return Estimate(hit_rate(entrant.models[0].data), 0.01, 99)

    return export_levels(folder, list(expected)[-1], expected, measure, "mean")


def test_a_checkpoint_is_taken_where_one_fits_and_a_gap_is_filled_by_weakening(tmp_path):
    """From 1/3 to 0.99, the targets are 0.46 and 0.73."""
    easy, medium, hard = levels = levels_of(tmp_path, [0.34, 0.46, 0.99])
    assert [(one["model"], one["weakening"]) for one in (easy, hard)] == [("0.46", 0), ("0.99", 0)]
    assert (medium["model"], medium["mean"]) == ("0.99", pytest.approx(0.73, abs=0.06))
    for level in levels:
        assert hit_rate((tmp_path / f"Pick-{level['level']}.onnx").read_bytes()) == level["mean"]
    assert json.loads((tmp_path / "levels.json").read_bytes()) == {"levels": levels}


def test_a_checkpoint_that_hits_the_mark_by_luck_is_not_taken(tmp_path):
    """The medium mark is 0.73."""
    expected = {Entrant((as_model(cue_model(chance), str(chance)),)): chance for chance in (0.8, 0.99)}
    (lucky, hard), luck = expected, [0.73]

    def measure(entrant):
        return Estimate(luck.pop() if entrant is lucky and luck else hit_rate(entrant.models[0].data), 0.04, 99)

    _, medium, _ = export_levels(tmp_path, hard, expected, measure, "mean")
    assert not luck
    assert medium["mean"] == pytest.approx(0.73, abs=0.04)


def test_a_model_that_has_learnt_nothing_gives_no_levels(tmp_path, caplog):
    assert levels_of(tmp_path, [1 / 3]) == []
    assert "not clearly better than random play" in caplog.text
    assert not list(tmp_path.iterdir())
