"""What start.py asks of pip on each kind of machine. No command is run."""

import importlib.util
import sys
from types import SimpleNamespace

import pytest

from fastagents_trainers.devices import install
from harness import TESTS

CARD = install.Card("NVIDIA GeForce RTX 4070", 581, 8.9)
CUDA = "--no-deps torch --index-url https://download.pytorch.org/whl/cu130"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Runs `start.py test`, in which a command fails if it has the word `failing`. Returns what pip was asked for."""
    spec = importlib.util.spec_from_file_location("start", TESTS.parent / "start.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    monkeypatch.setenv("FASTAGENTS_VENV", str(tmp_path))
    monkeypatch.delenv("FASTAGENTS_TORCH", raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(system, machine="AMD64", card=CARD, failing=None):
        commands = []
        module.platform = SimpleNamespace(system=lambda: system, machine=lambda: machine)
        module.subprocess = SimpleNamespace(call=lambda words, **_: commands.append(words) or int(failing in words))
        monkeypatch.setattr(install, "find_card", lambda: card)
        assert module.main("test") == 0
        return [" ".join(words[6:]) for words in commands if words[2] == "pip"]

    return run


@pytest.mark.parametrize("failing", [None, "torch"])
def test_windows_with_a_card_gets_a_new_pip_then_cuda_then_the_project(start, failing, capsys):
    project = f"--quiet --editable {TESTS.parent}[test]"
    assert start("Windows", failing=failing) == ["--quiet pip>=24", CUDA, project]
    assert ("torch for the CPU" in capsys.readouterr().out) == bool(failing)


def test_cuda_is_left_out_where_it_is_not_needed_or_not_wanted(start, tmp_path, monkeypatch):
    assert CUDA not in start("Windows", card=None) + start("Linux", "x86_64") + start("Darwin", "arm64")
    with monkeypatch.context() as patch:
        patch.setenv("FASTAGENTS_TORCH", "cpu")
        assert CUDA not in start("Windows")
    (tmp_path / "Lib" / "site-packages" / "torch-2.9.0.dist-info").mkdir(parents=True)
    assert CUDA not in start("Windows")


def test_an_intel_mac_is_told_that_torch_is_the_cause(start):
    with pytest.raises(SystemExit, match="no longer made for Macs with an Intel processor"):
        start("Darwin", "x86_64")
