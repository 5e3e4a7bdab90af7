import logging
from pathlib import Path

import pytest

from commands.report.made_runs import content_of
from fastagents.cli import main


@pytest.fixture
def results(tmp_path, monkeypatch):
    """In an empty working folder. The command's log handlers would outlive the test's stdout."""
    monkeypatch.chdir(tmp_path)
    for name in ("fastagents", "fastagents_comms", "fastagents_trainers"):
        monkeypatch.setattr(logging.getLogger(name), "handlers", [])
    return tmp_path / "results"


@pytest.fixture
def report(results):
    """Runs the command, and returns what the page holds."""

    def run(*arguments):
        assert main(["report", *map(str, arguments)]) == 0
        return content_of(Path("report.html"))

    return run


@pytest.fixture
def refusal(results, capsys):
    """Runs the command, and returns what it printed before it failed."""

    def run(*arguments):
        assert main(["report", *map(str, arguments)]) == 1
        return capsys.readouterr().out

    return run
