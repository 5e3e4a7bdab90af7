"""The files in config/."""

import pytest

import scenes
from fastagents import cli
from fastagents.demo.recorder import record_demo
from harness import TESTS

EXAMPLES = sorted((TESTS.parent / "config").glob("*.yaml"))


def test_each_feature_has_an_example():
    features = "ppo images memory attention goals curiosity rnd gail cloning randomization curriculum self_play"
    assert {path.stem for path in EXAMPLES} >= set(features.split())


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example_passes_the_check_without_a_warning(path, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "demos").mkdir()
    record_demo(tmp_path / "demos" / "Expert.demo", scenes.Pick, 5)
    assert cli.main(["check", str(path)]) == 0
    assert capsys.readouterr().err == ""
