import os
from pathlib import Path

import pytest

from fastagents.cli import main
from fastagents.collection import assignment
from fastagents.commands.doctor import installation
from fastagents.commands.doctor.trial import Outcome
from fastagents_comms import ports
from harness import free_ports, player_environment
from programs import make_program

CPU_ONLY = {"device": "cpu", "reason": "this torch is built without CUDA", "advice": None, "cuda": None}


@pytest.fixture
def port():
    return free_ports(3)


@pytest.fixture
def place(tmp_path, monkeypatch, port):
    """A scratch working directory and temporary folder, an editor port of its own, and importable scenes."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temp"))
    monkeypatch.setattr(ports, "EDITOR_PORT", port + 2)
    monkeypatch.setattr(assignment, "EDITOR_PORT", port + 2)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(Path(__file__).parent), player_environment()["PYTHONPATH"]]))
    return tmp_path


@pytest.fixture
def outcomes(monkeypatch):
    """What trying each library gives, in place of a process for each."""
    known = {"torch": Outcome(facts=CPU_ONLY)}
    monkeypatch.setattr(installation, "try_module", lambda module: known.get(module, Outcome()))
    return known


@pytest.fixture
def run(place, port, outcomes, capsys, monkeypatch):
    """Runs a subcommand, on the built-in player if `scene` is given. Returns the exit code and the console."""
    monkeypatch.setattr("fastagents.monitoring.console.configure", lambda debug: None)

    def command(name, *flags, scene=None, player=()):
        game = [] if scene is None else ["--demo", "--env-args", "--scene", scene, *player]
        code = main([name, "--base-port", str(port), "--watch", "0.1", *map(str, flags), *map(str, game)])
        console = capsys.readouterr()
        return code, console.out + console.err

    return command


@pytest.fixture
def build(place):
    """Makes a build that runs this Python code."""
    start = "import os, sys, time\nlog = sys.argv[sys.argv.index('-logFile') + 1]\n"
    return lambda code: make_program(place / "My Game.x86_64", start + code)
