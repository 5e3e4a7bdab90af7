"""Runs on a real Ray cluster on loopback. The last two tests take it apart, so the order matters."""

import contextlib
import importlib.util
import ipaddress
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import psutil
import pytest

from fastagents_trainers.algorithms.ppo.trainer import PPOTrainer
from harness import Bench, behavior, free_ports, is_alive, player_environment, posix_only, wait_until

pytestmark = pytest.mark.skipif(importlib.util.find_spec("ray") is None, reason='needs Ray: pip install ".[ray]"')

CAPACITY = 3  # on each of the two workers
PICK = {"behaviors": {"Pick": behavior()}}
ENDLESS = {"behaviors": {"Pick": behavior(max_steps=10**9)}}


@dataclass
class Cluster:
    address: str
    process: psutil.Process
    nodes: dict[str, psutil.Process]
    cache: Path

    def processes(self):
        return self.process.children(recursive=True)

    def of_runs(self):
        """Hosts, and their collectors, watchdogs and players."""
        found = []
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                command = " ".join(process.cmdline())
                if any(mark in command for mark in ("ray::Host", "multiprocessing", "watchdog.py", "--mlagents-port")):
                    found += [] if process.ppid() == self.process.pid else [process]
        return found


def gone(processes):
    assert processes
    wait_until(lambda: not any(map(is_alive, processes)), "every process to end")
    return True


@pytest.fixture(scope="module")
def cluster():
    folder = Path(tempfile.mkdtemp())  # short, as the paths of Ray's sockets must be
    port = free_ports()
    shared = {"RAY_AUTH_TOKEN": secrets.token_hex(), "RAY_TMPDIR": str(folder)}
    own = {"FASTAGENTS_CACHE": str(folder / "cache"), "WHERE": "node", "RAY_AUTH_MODE": "disabled"}
    command = [sys.executable, "-m", "fastagents", "cluster", "local", f"--port={port}", f"--players={CAPACITY}"]
    with (
        mock.patch.dict(os.environ, shared),
        subprocess.Popen(
            [*command, "--copy-builds"], stdout=subprocess.PIPE, text=True, env=player_environment() | own
        ) as process,
    ):
        try:
            said = ""
            while "--ray" not in said:
                line = process.stdout.readline()
                assert line, said
                said += line
            nodes = {name: psutil.Process(int(pid)) for name, pid in re.findall(r"Node (\S+) \(process (\d+)", said)}
            started = Cluster(f"127.0.0.1:{port}", psutil.Process(process.pid), nodes, folder / "cache")
            everything = started.processes()
            yield started
        finally:
            process.terminate()
    assert gone(everything)
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def report_of(run):
    return json.loads((run.folder / "run_logs" / "bottleneck.json").read_bytes())


def test_the_cluster_listens_only_on_loopback_and_runs_no_reporting_server(cluster):
    assert set(cluster.nodes) == {"head", "worker-1", "worker-2"}
    sockets = [found for process in cluster.processes() for found in process.net_connections()]
    hosts = {ipaddress.ip_address(address.ip) for found in sockets for address in (found.laddr, found.raddr) if address}
    assert hosts
    assert all((getattr(host, "ipv4_mapped", None) or host).is_loopback for host in hosts)
    assert not [process for process in cluster.processes() if any("dashboard.py" in word for word in process.cmdline())]


def test_a_curriculum_is_learnt_on_all_the_free_capacity_and_each_node_is_reported(cluster, bench, monkeypatch):
    update, of_run, libraries = PPOTrainer.update, [], set()

    def look_and_update(trainer, work, step):
        of_run[:] = cluster.of_runs()
        if sys.platform == "linux" and trainer.version == 1:
            collectors = [process for process in of_run if "spawn_main" in " ".join(process.cmdline())]
            libraries.update(Path(part.path).name for process in collectors for part in process.memory_maps())
        return update(trainer, work, step)

    monkeypatch.setattr(PPOTrainer, "update", look_and_update)
    until_halfway = {"behavior": "Pick", "measure": "progress", "threshold": 0.5, "require_reset": True}
    lessons = [{"name": "A", "value": 1, "completion_criteria": until_halfway}, {"name": "B", "value": 2}]
    config = {
        "behaviors": {"Pick": behavior(max_steps=6000)},
        "environment_parameters": {"mass": {"curriculum": lessons}},
        "env_settings": {"num_envs": "auto"},
    }
    run = bench.learn(config, "--ray", cluster.address, scene="Pick")
    assert run.mean_return() > 0.7
    assert not run.logged("WARNING")
    assert run.status()["mass"]["lesson_num"] == 1
    assert {entry["value"] for entry in run.account("parameter")} == {1, 2}
    assert sorted(entry["seed"] for entry in run.account("handshake")) == [1, 2, 3, 4, 5, 6]
    assert all((run.folder / "run_logs" / f"Player-{worker}.log").stat().st_size for worker in range(2 * CAPACITY))

    report = report_of(run)
    assert sum(report["shares"].values()) == pytest.approx(1)
    assert 0 <= report["shares"]["network"] < 1
    assert sorted((node["name"], node["players"]) for node in report["nodes"]) == [("worker-1", 3), ("worker-2", 3)]
    assert sum(node["steps"] for node in report["nodes"]) >= run.step("Pick")
    assert "Node worker-2: 3 player(s)" in run.console
    if sys.platform == "linux":
        assert any("onnxruntime" in name for name in libraries)
        assert not any("torch" in name or "raylet" in name for name in libraries)
    assert gone(of_run)
    assert not list((cluster.cache / "fastagents-cache" / "scratch").iterdir())


@posix_only
def test_a_build_is_sent_once_and_a_crash_comes_back_with_its_log(cluster, bench, tmp_path, monkeypatch):
    monkeypatch.setenv("WHERE", "learner")
    data = tmp_path / "builds" / "Game_Data"
    data.mkdir(parents=True)
    (data / "start").write_text(
        f'#!/bin/sh\necho $WHERE >> "{tmp_path}/where"\nexec "{sys.executable}" -m fastagents.demo "$@"'
    )
    (data / "start").chmod(0o755)
    (data / "latest").symlink_to("start")
    (game := data.with_name("Game.x86_64")).write_text('#!/bin/sh\nexec "$(dirname "$0")/Game_Data/latest" "$@"')
    flags = "--ray", cluster.address, "--env", game
    crash = ["--fault", "crash", "--fault-at", 40, "--fault-once", tmp_path / "crashed"]

    run = bench.learn(PICK, *flags, scene="Pick", player=crash)
    assert run.console.count("Sending the build") == 1
    assert (tmp_path / "where").read_text().split() == ["node", "node"]
    (warning,) = run.logged("WARNING")
    assert re.match(r"Restarting worker\[0\] after 'Player 0 exited with code 70.' \(on node worker-\d\)", warning)
    assert f"The end of {run.folder}/run_logs/Player-0.log" in warning
    assert "Fault 'crash'" in (run.folder / "run_logs" / "Player-0-prev.log").read_text()
    assert "Fault 'crash'" not in (run.folder / "run_logs" / "Player-0.log").read_text()

    again = bench.learn({"behaviors": {"Pick": behavior(max_steps=100)}}, *flags, scene="Pick", run_id="again")
    assert "Sending the build" not in again.console


def test_too_small_a_cluster_is_reported_at_the_start(cluster, bench):
    run = bench.learn(PICK, "--ray", cluster.address, "--num-envs", 7, scene="Pick", code=1)
    assert run.logged("ERROR")[0].startswith("The cluster can run 6 of 7 players")


def test_a_wrong_token_is_named(cluster, bench, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "that-of-an-earlier-cluster")
    run = bench.learn(PICK, "--ray", cluster.address, scene="Pick", code=1)
    assert "lacks the token" in run.logged("ERROR")[0]


def test_the_head_asks_for_its_token_although_it_inherited_that_none_is_needed(cluster, bench, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    run = bench.learn(PICK, "--ray", cluster.address, "--num-envs", 7, scene="Pick", code=1)
    assert "lacks the token" in run.logged("ERROR")[0]


def test_ctrl_c_saves_and_a_killed_trainer_leaves_nothing(cluster, bench):
    with bench.start(ENDLESS, "--ray", cluster.address, scene="Pick") as running:
        running.wait_for("Step: ")
        running.interrupt()
        run = running.finish()
    assert run.code == 0, run.console
    assert run.step("Pick") >= 500
    with bench.start(ENDLESS, "--ray", cluster.address, "--resume", "--num-envs", 2, scene="Pick") as running:
        running.wait_for("Connected to Unity", 2)
        processes = [*running.descendants(), *cluster.of_runs()]
        running.process.kill()
        assert gone(processes)


def test_the_players_of_a_killed_node_start_elsewhere_as_far_as_there_is_capacity(cluster, bench, monkeypatch):
    update, of_node = PPOTrainer.update, []
    account = bench.folder / "account-1.jsonl"

    def kill_once(trainer, work, step):
        if trainer.version == 1:
            wait_until(lambda: account.read_text().count('"handshake"') == 4, "every player")
            of_node.extend(cluster.nodes["worker-2"].children(recursive=True))
            cluster.nodes["worker-2"].kill()
            wait_until(lambda: account.read_text().count('"handshake"') == 5, "a player to start elsewhere")
        return update(trainer, work, step)

    monkeypatch.setattr(PPOTrainer, "update", kill_once)
    config = {"behaviors": {"Pick": behavior(max_steps=6000)}}
    run = bench.learn(config, "--ray", cluster.address, "--num-envs", 4, scene="Pick")
    (warning,) = run.logged("WARNING")
    assert warning.startswith("Node worker-2 was lost")
    assert run.step("Pick") > 6000
    assert run.mean_return() > 0.7
    assert set(run.scalars("Pick")["Environment/Episode Length"].values()) == {0}  # no episode spans the loss
    report = report_of(run)
    assert report["players"] == CAPACITY
    assert {node["name"]: node["lost"] for node in report["nodes"]} == {"worker-1": False, "worker-2": True}
    assert gone(of_node)


def test_a_run_saves_when_the_head_is_killed(cluster, bench, monkeypatch):
    update, processes = PPOTrainer.update, []

    def kill_once(trainer, work, step):
        if trainer.version == 1:
            processes.extend(cluster.processes())
            cluster.nodes["head"].kill()
        return update(trainer, work, step)

    monkeypatch.setattr(PPOTrainer, "update", kill_once)
    run = bench.learn(ENDLESS, "--ray", cluster.address, scene="Pick", code=1)
    assert "--resume" in run.logged("ERROR")[0]
    assert run.step("Pick") >= 512
    assert gone(processes)
