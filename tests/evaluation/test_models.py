"""Which models a name stands for, and whether they fit a game."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from evaluation.made_models import as_model, cue_model, write_cue_model
from fastagents.evaluation.sources import find_entrants
from fastagents_comms.errors import UserError
from fastagents_trainers.export import unity_model
from fastagents_trainers.networks import Actor
from golden_cases import GOLDEN
from harness import TESTS, files_under
from network_cases import behavior, network
from shared_data import needs_shared

KEPT = TESTS / "fixtures" / "results-format-1"


@pytest.mark.parametrize(
    ("game", "words"),
    [
        (behavior([(4,), (2,)], 1, [3, 2]), None),
        (behavior([(4,), (3,)], 1, [3, 2]), "the sensor 'Sensor1' has size 3, and the model expects 2"),
        (
            behavior([(4,), (2,), (3, 8, 9)], 1, [3, 2]),
            "the model has no input for the sensor 'Sensor2', of size 3x8x9",
        ),
        (behavior([(4,)], 1, [3, 2]), "the model expects a further sensor of size 2, as its input obs_1"),
        (behavior([(4,), (2,)], 2, [3, 2]), "the game has 2 continuous actions, and the model has 1"),
        (behavior([(4,), (2,)], 1, [2, 3]), "the game has the discrete branches [2, 3], and the model has [3, 2]"),
    ],
)
def test_a_misfit_names_the_sensor_or_the_action(game, words):
    model = as_model(unity_model(Actor(behavior([(4,), (2,)], 1, [3, 2]), network()), (3, 0, 0)))
    assert model.misfit(SimpleNamespace(spec=game)) == words


@pytest.mark.parametrize("data", [b"", b"version https://git-lfs.github.com/spec/v1\n", cue_model(0.5)[:200]], ids=len)
def test_a_file_that_is_no_model_is_refused_by_name(data):
    with pytest.raises(UserError, match=r"^bot\.onnx is damaged, or is not a model"):
        _ = as_model(data, "bot.onnx").signature


def labels(*sources, history=False):
    return [Path(entrant.label).name for entrant in find_entrants(list(map(str, sources)), "results", history=history)]


def test_a_run_in_format_1_enters_its_models_and_stays_as_it_is(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = shutil.copytree(KEPT, tmp_path / "results" / "old")
    assert labels("old") == labels(run) == labels(run / "Duel") == ["Duel.onnx", "Duel-best.onnx"]
    assert labels(run / "Duel" / "Duel-408.pt") == ["Duel-408.pt"]
    *earlier, latest = labels("old", history=True)
    assert latest == "Duel.onnx"
    assert "Duel-408.onnx" in earlier and any("opponent" in label for label in earlier)
    assert files_under(run) == files_under(KEPT)


@needs_shared
def test_a_checkpoint_of_mlagents_becomes_a_model_like_its_own(tmp_path):
    case, folder = GOLDEN / "checkpoints" / "lstm", tmp_path / "Agent"
    folder.mkdir()
    shutil.copy(case / "config.yaml", tmp_path / "configuration.yaml")
    step = 7
    paths = [
        shutil.copy(case / name, folder / f"Agent-{step}{Path(name).suffix}")
        for name in ("checkpoint.pt", "model.onnx")
    ]
    made, own = find_entrants(list(map(str, paths)), "results", history=False)
    assert made.models[0].signature == own.models[0].signature


@pytest.mark.parametrize("stem", ["Team-01", "Team-01-best", "Team-01-500"])
def test_a_copied_file_is_named_for_a_behavior_that_ends_in_a_number(tmp_path, stem):
    (model,) = find_entrants([str(write_cue_model(tmp_path / f"{stem}.onnx", 0.5))], "results", history=False)[0].models
    assert [model.is_named_for(SimpleNamespace(behavior=name)) for name in ("Team-01", "Team-02")] == [True, False]


def test_a_name_that_stands_for_nothing_is_refused(tmp_path):
    with pytest.raises(UserError, match="There is no run or model at"):
        labels(tmp_path / "typo")
    with pytest.raises(UserError, match="is not a run with a saved model"):
        labels(tmp_path)
