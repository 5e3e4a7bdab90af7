"""The scripts in examples/, as a user runs them."""

import re
import subprocess
import sys
from importlib.util import find_spec

import pytest

from fastagents.evaluation.models import Model
from harness import PATIENCE_S, TESTS, free_ports


def output_of(name, folder, *flags):
    command = [sys.executable, TESTS.parent / "examples" / name, *map(str, flags)]
    return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=True, timeout=PATIENCE_S).stdout


def test_the_pettingzoo_loop_ends_episodes(tmp_path):
    agents = re.findall(r"(Roller\S+) ended with a return", output_of("play_with_pettingzoo.py", tmp_path))
    assert len(set(agents)) == len(agents) > 10


def test_the_custom_channel_lives_in_the_script_and_hears_each_player(tmp_path):
    output = output_of("custom_channel.py", tmp_path)
    assert "Player 0 says 'level 1'.\n" in output
    assert output.count(" says ") == output.count("Connected to Unity")


@pytest.mark.skipif(not find_spec("stable_baselines3"), reason="Stable-Baselines3 is not installed")
def test_stable_baselines3_trains_and_exports(tmp_path):
    assert "Mean return" in output_of("train_with_sb3.py", tmp_path, "--steps", 1, "--base-port", free_ports(2))
    signature = Model.read(tmp_path / "model.onnx", "Roller", None, None).signature
    assert (signature.version, signature.continuous) == (3, 2)
