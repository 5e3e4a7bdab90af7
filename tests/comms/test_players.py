"""Player processes, the limits on restarting them, and the lifeline that ends them."""

import contextlib
import os
import subprocess
import sys

import psutil
import pytest

from fastagents_comms.lifeline import Lifeline
from fastagents_comms.players import Launch, NoRestartError, PlayerProcess, RestartLimits, Restarts
from harness import is_alive, wait_until

# A launcher that starts the game as its child, and writes both process ids to the file that it is given.
LAUNCHER = """
import os, subprocess, sys
game = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
with open(sys.argv[1], "w") as file:
    print(os.getpid(), game.pid, file=file)
game.wait()
"""
OWNER = """
import sys, time
from fastagents_comms.lifeline import Lifeline
lifeline = Lifeline()
lifeline.start([sys.executable, "-c", *sys.argv[1:]])
print(flush=True)
time.sleep(600)
"""


@pytest.fixture
def lifeline():
    with contextlib.closing(Lifeline()) as lifeline:
        yield lifeline


def launched(file):
    wait_until(lambda: file.exists() and file.read_text().endswith("\n"), "the launcher")
    return [psutil.Process(int(pid)) for pid in file.read_text().split()]


@pytest.mark.parametrize(
    ("limits", "earlier", "allowed"),
    [
        ((10, 1, 60), [], True),
        ((10, 1, 60), [41], False),
        ((10, 1, 60), [40], True),
        ((10, 2, 60), [0, 99], True),
        ((2, -1, 60), [0, 1], False),
        ((0, -1, 60), [], False),
        ((-1, 0, 60), [], False),
        ((-1, -1, 60), [99] * 50, True),
    ],
)
def test_restart_limits(limits, earlier, allowed):
    assert RestartLimits(*limits).allow(earlier, now=100) is allowed


def test_a_player_that_makes_progress_restarts_however_often_after_a_pause_that_grows():
    restarts = Restarts(RestartLimits(-1, -1, 60))
    pauses = [restarts.pause_after_fault(0, 5, progressed=True) for _ in range(100)]
    assert pauses == [0, 1, 2, 4, 8, 16] + [30] * 94
    assert restarts.pause_after_fault(0, 3600, progressed=True) == 0
    assert restarts.pause_after_fault(0, 5, progressed=True) == 1


def test_only_five_failed_starts_in_a_row_retire_a_player():
    restarts = Restarts(RestartLimits(-1, -1, 60))
    for progressed in [False] * 4 + [True] + [False] * 4:
        restarts.pause_after_fault(0, 100, progressed=progressed)
    with pytest.raises(NoRestartError, match="5 times in a row"):
        restarts.pause_after_fault(0, 100, progressed=False)


def test_a_player_bypasses_the_proxy_and_its_earlier_log_is_kept(tmp_path, lifeline, monkeypatch):
    monkeypatch.setenv("no_proxy", "intranet")
    log = tmp_path / "Player-0.log"
    log.write_text("earlier")
    code = f"import os; open({str(log)!r}, 'w').write('line\\n' * 5000 + os.environ['no_proxy']); raise SystemExit(3)"
    player = PlayerProcess(Launch([sys.executable, "-c", code], log, os.environ), lifeline)
    player.start()
    assert wait_until(player.exit_code, "the player to exit") == 3
    player.end()
    assert (tmp_path / "Player-0-prev.log").read_text() == "earlier"
    assert player.log_tail().split("\n    ") == [f"\n  The end of {log}:", *["line"] * 11, "intranet,localhost"]


def test_ending_a_launcher_ends_its_game_too(tmp_path, lifeline):
    command = [sys.executable, "-c", LAUNCHER, str(tmp_path / "pids")]
    player = PlayerProcess(Launch(command, tmp_path / "log", os.environ), lifeline)
    player.start()
    processes = launched(tmp_path / "pids")
    assert all(map(is_alive, processes))
    player.end()
    wait_until(lambda: not any(map(is_alive, processes)), "the launcher and the game to end")


def test_players_die_with_an_owner_that_is_killed(tmp_path):
    with subprocess.Popen([sys.executable, "-c", OWNER, LAUNCHER, tmp_path / "pids"], stdout=subprocess.PIPE) as owner:
        try:
            owner.stdout.readline()
            processes = launched(tmp_path / "pids")
            assert all(map(is_alive, processes))
        finally:
            owner.kill()
    wait_until(lambda: not any(map(is_alive, processes)), "the launcher and the game to end")
