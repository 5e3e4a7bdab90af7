"""doctor with a game."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from fastagents.commands.doctor import probe
from fastagents.demo import player_command
from fastagents.demo.account import read_account
from harness import PATIENCE_S, is_alive, wait_until

COMMAND = [sys.executable, "-m", "fastagents"]


@pytest.fixture
def slow_start_allowed(monkeypatch):
    """So that a short --timeout-wait cannot catch a player that is still loading on a busy machine."""
    find_fault = probe._Visit._find_fault
    monkeypatch.setattr(probe._Visit, "_find_fault", lambda self, p: self.survey.hello and find_fault(self, p))


def test_it_lists_sensors_and_actions_and_ends_the_game_in_good_order(run, place):
    code, console = run("doctor", scene="scenes:KitchenSink", player=["--package", "2.0.1", "--account", "account"])
    assert code == 0, console
    for words in ("ml-agents 2.0.1", "in team 0", "an image of", "variable-length", "as a goal", "1 continuous, and 3"):
        assert words in console
    assert [end["reason"] for end in read_account(place / "account", "end")] == ["stopped"]
    assert not list((place / "temp").iterdir())


def test_masks_are_obeyed_and_random_play_is_measured(run):
    code, console = run("doctor", "--watch", 0.3, scene="scenes:Masked", player=["--package", "1.0.8", "--agents", 200])
    assert code == 0, console
    assert "200 in team 0" in console
    assert 0.2 < float(re.search(r"lasts about 1 decision and earns (\S+)", console)[1]) < 0.7


def test_a_late_behavior_is_found_and_new_ids_are_not_more_agents(run):
    code, console = run("doctor", "--watch", 1, scene="scenes:Ragged")
    assert code == 0, console
    assert re.search(r"Ragged\s+Agents: 16 in team 0", console) and re.search(r"Behavior +Late", console)


def test_mistakes_in_the_scene_are_named(run):
    code, console = run("doctor", scene="flawed_scenes:Misfits")
    assert code == 1
    for words in ("Blind observes nothing", "Numb has no actions", "Team 1 has observations [3]", "3 checks failed"):
        assert words in console


def test_a_blind_camera_and_no_reward_are_warnings(run):
    code, console = run("doctor", "--no-graphics", "--watch", 0.3, scene="flawed_scenes:Still")
    assert code == 0
    assert "leave out --no-graphics" in console and "got no reward" in console


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        ("crash", 1, "exited with code 70 during play"),
        ("quit", 0, "quit by itself"),
        ("nan", 1, "is NaN or infinite"),
        ("hang", 1, "stopped answering for 1 s"),
    ],
)
def test_a_fault_during_play_is_named_beside_what_was_found(run, slow_start_allowed, fault, code, words):
    flags = ["--timeout-wait", 1] if fault == "hang" else []
    result, console = run("doctor", "--watch", 0.5, *flags, scene="roller", player=["--fault", fault, "--fault-at", 3])
    assert result == code and words in console and "32 in team 0" in console


def test_a_game_whose_agents_never_decide(run, slow_start_allowed):
    code, console = run("doctor", "--timeout-wait", 1, scene="flawed_scenes:Silent")
    assert code == 1 and "Decision Requester" in console


def test_a_missing_build(run):
    code, console = run("doctor", "--env", "nowhere")
    assert code == 1 and "There is no Unity build" in console


def test_a_build_that_crashes_shows_its_log_and_keeps_it(run, build):
    code, console = run("doctor", "--env", build("open(log, 'w').write('NullReferenceException'); sys.exit(3)"))
    assert code == 1
    assert "code 3 before it connected" in console and "NullReferenceException" in console
    assert Path(re.search("The end of (.*):", console)[1]).is_file()


def test_a_build_that_never_connects_is_ended(run, build, place):
    game = build("open('pid', 'w').write(str(os.getpid())); time.sleep(600)")
    code, console = run("doctor", "--env", game, "--timeout-wait", 1)
    assert code == 1 and "never connected within 1 s" in console and "--debug" in console
    assert not psutil.pid_exists(int((place / "pid").read_text()))


def test_the_editor_is_awaited_and_told_to_stop(run, port):
    arguments = ["--mlagents-port", str(port + 2), "--wait", str(PATIENCE_S)]
    with subprocess.Popen([*player_command(), *arguments], stderr=subprocess.DEVNULL) as editor:
        try:
            code, console = run("doctor", "--editor")
            assert editor.wait(10) == 0
        finally:
            editor.kill()
    assert code == 0 and "Press Play" in console and "Roller" in console


@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGKILL", -9)])
def test_no_player_outlives_the_command(build, place, port, name, code):
    game = build("open('pid', 'w').write(str(os.getpid())); time.sleep(600)")
    command, pid = [*COMMAND, "init", "--env", game, "--base-port", str(port)], place / "pid"
    environment = os.environ | {"TMPDIR": str(place / "temp")}
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, env=environment) as process:
        player = psutil.Process(int(wait_until(lambda: pid.exists() and pid.read_text(), "the player")))
        process.send_signal(getattr(signal, name))
        assert process.communicate(timeout=PATIENCE_S)[1] == b""
    assert process.returncode == code
    wait_until(lambda: not is_alive(player), "the player's end")
    assert not (place / "config.yaml").exists()


def test_a_name_outside_the_code_page_is_shown_escaped_and_written_whole(place, port):
    name = "\u8eca"
    command = [*COMMAND, "init", "--demo", "--watch", "0", "--base-port", str(port), "--env-args", "--behavior", name]
    done = subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert done.returncode == 0 and rb"\u8eca" in done.stdout
    assert f'"{name}":' in (place / "config.yaml").read_text(encoding="utf-8")
