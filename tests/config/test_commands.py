"""`fastagents-learn` and `fastagents check`, with training replaced by a recorder."""

import json
import logging
import re
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
import yaml

from fastagents import __version__
from fastagents.cli import learn, main
from fastagents.config.flags import parse_flags
from fastagents_comms.errors import UserError


@pytest.fixture
def train(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = Mock()
    monkeypatch.setitem(sys.modules, "fastagents.training.run", run)
    for name in ("fastagents", "fastagents_comms", "fastagents_trainers"):  # so that they are put back afterwards
        monkeypatch.setattr(logging.getLogger(name), "handlers", [])
    Path("game.yaml").write_text("behaviors: {Kart: {max_steps: 7, framework: pytorch}}")
    return run.train


def test_learn_logs_the_warnings_and_trains(train, capsys):
    assert learn(["game.yaml", "--run-id", "a"]) == 0
    [options] = train.call_args.args
    assert (options.behaviors["Kart"].max_steps, options.checkpoint_settings.run_id) == (7, "a")
    assert capsys.readouterr().out.startswith("[WARNING] game.yaml, line 1: behaviors.Kart.framework")


def test_a_bad_config_is_one_message_and_exit_1(train, capsys):
    assert learn(["absent.yaml"]) == 1
    [line] = capsys.readouterr().out.splitlines()
    assert line.startswith("[ERROR] Cannot read the config file absent.yaml") and not train.called
    assert main(["check", "absent.yaml", "--json"]) == 1
    assert tuple(capsys.readouterr()) == ("", line + "\n")


@pytest.mark.parametrize(
    ("raised", "code", "printed"), [(UserError("100% busy"), 1, "[ERROR] 100% busy\n"), (KeyboardInterrupt(), 130, "")]
)
def test_a_run_that_stops_early_shows_no_traceback(train, capsys, raised, code, printed):
    train.side_effect = raised
    assert learn([]) == code
    assert tuple(capsys.readouterr()) == (printed, "")


def test_exit_codes_of_flags(capsys):
    assert [learn(["--bogus"]), learn(["--json"]), main([]), main(["bogus"])] == [2, 2, 2, 2]
    assert [learn(["--version"]), main(["--version"])] == [0, 0]
    assert capsys.readouterr().out == f"fastagents {__version__}\n" * 2


def test_check_warns_of_what_learn_refuses(train, capsys):
    Path("game.yaml").write_text("behaviors: {Kart: {behavioral_cloning: {demo_path: lap.demo}}}")
    assert main(["check", "game.yaml"]) == 0
    warning = capsys.readouterr().err
    assert learn(["game.yaml"]) == 1
    assert "lap.demo" in warning and not train.called
    assert capsys.readouterr().out == warning.replace("[WARNING]", "[ERROR]")


def test_check_prints_only_the_document_on_stdout(train, capsys):
    assert main(["check", "--json", "game.yaml", "--see", "4"]) == 0
    out, err = capsys.readouterr()
    assert json.loads(out)["env_settings"]["seed"] == 4 and "framework" in err
    assert main(["check", "game.yaml", "--seed=4"]) == 0
    assert yaml.safe_load(capsys.readouterr().out) == json.loads(out)


def test_help_and_check_import_nothing_heavy():
    script = (
        "import sys; from fastagents.cli import learn, main;"
        "assert learn(['--help']) == 0 and main(['check', sys.argv[1]]) == 0;"
        "print(sorted({'torch', 'grpc', 'numpy'} & sys.modules.keys()))"
    )
    config = Path(__file__).with_name("everything.yaml")
    done = subprocess.run([sys.executable, "-c", script, config], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "[]"


def test_the_docs_list_every_flag(capsys):
    with pytest.raises(SystemExit):
        parse_flags(["--help"])
    flags = {word.rstrip(",") for word in capsys.readouterr().out.split() if word.startswith("--")}
    docs = Path(__file__).parents[2] / "docs"
    pages = "".join((docs / name).read_text(encoding="utf-8") for name in ("keys.md", "configuration.md"))
    assert len(flags) > 30 and [flag for flag in flags if not re.search(f"`{flag}[` ]", pages)] == []
