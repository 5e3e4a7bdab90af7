"""A reader follows the guides from the first bot on, and types every command in them."""

import json
import re
import shutil
import webbrowser
from pathlib import Path

import onnx

from docs.manual import ROOT, commands
from fastagents import cli
from harness import free_ports, player_environment
from programs import make_program


def build(name, scene):
    code = f"import sys; from fastagents.demo.cli import main; sys.exit(main([*sys.argv[1:], '--scene', '{scene}']))"
    make_program(Path("Builds", name).absolute(), code)


def set_max_steps(steps):
    config = Path("config.yaml")
    text = re.sub(r"max_steps: \d+", f"max_steps: {steps}", config.read_text("utf-8"))
    config.write_text(re.sub(r"summary_freq: \d+", "summary_freq: 100", text), "utf-8")


def test_from_a_first_bot_to_a_check_in_ci(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", player_environment()["PYTHONPATH"])
    monkeypatch.setattr(webbrowser, "open", lambda _: True)

    def follow(page, only=slice(None), code=0):
        typed = commands(f"docs/{page}.md")[only]
        assert typed
        output = ""
        for program, *words in typed:
            words += ["--base-port", str(free_ports(4))] if "--env" in words else []
            words += ["--watch", "0.3"] if words[0] in ("doctor", "init") else []
            result = (cli.learn if program == "fastagents-learn" else cli.main)(words)
            output += capsys.readouterr().out
            assert result == code, f"{words}\n{output}"
        return output

    build("Game", "docs.guide_scenes:Game")
    assert "Random play" in follow("first-bot", slice(2))
    set_max_steps(3000)
    follow("first-bot", slice(2, 3))
    set_max_steps(3200)
    assert "95% interval" in follow("first-bot", slice(3, None))

    set_max_steps(200)
    follow("slow")
    follow("configuration")
    follow("results")
    assert onnx.load("Assets/Roller.onnx").graph.output

    build("Duel", "scenes:Duel")
    shutil.copytree(ROOT / "tests/fixtures/results-format-1", "results/duel")
    assert "Rating" in follow("choosing")
    assert json.loads(Path("Levels/levels.json").read_text("utf-8"))

    shutil.copy("results/first/Roller.onnx", "Assets/Bot.onnx")
    follow("ci")
    build("Game", "docs.guide_scenes:ReorderedGame")
    follow("ci", code=1)

    build("Game", "docs.guide_scenes:GrownGame")
    carried = follow("changing-the-game")
    assert (carried.count("Kept: the policy"), carried.count("Lost:")) == (2, 0)
    follow("report")
    assert "second" in Path("all.html").read_text("utf-8")
