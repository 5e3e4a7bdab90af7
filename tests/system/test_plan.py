"""How a run divides the machine, and which player goes where."""

import itertools
import socket

import psutil
import pytest

from fastagents.collection.assignment import plan_collectors, players_in_order
from fastagents.config import RunOptions
from fastagents.config.options import EngineSettings, EnvSettings, OwnSettings
from fastagents.system.plan import make_plan, usable_cores
from fastagents_comms.errors import UserError
from harness import free_ports


@pytest.fixture
def machine(monkeypatch):
    """32 cores, of which 16 are physical."""
    monkeypatch.setattr(psutil, "cpu_count", lambda logical=True: 32 if logical else 16)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: list(range(32)), raising=False)


@pytest.mark.parametrize(("cores", "players"), [(1, 1), (1, 16), (2, 16), (8, 1), (32, 3), (32, 200)])
@pytest.mark.parametrize("overlap", [False, True])
def test_every_plan_fits_its_machine(machine, cores, players, overlap):
    plan = make_plan(OwnSettings(), players, overlap=overlap, cores=cores)
    assert 1 <= plan.collectors <= min(players, cores)
    assert 1 <= plan.torch_threads <= min(cores, 16)


def test_a_large_machine_is_used_and_overlap_leaves_room_for_players(machine):
    sync, overlap = (make_plan(OwnSettings(), 16, overlap=overlap) for overlap in (False, True))
    assert sync.collectors > 1
    assert sync.torch_threads == 16
    assert 4 < overlap.torch_threads < 16


@pytest.mark.parametrize(
    ("own", "players", "overlap", "first"),
    [({}, 8, True, True), ({}, 8, False, False), ({}, 2, True, False), ({"auto_envs": True}, 1, True, True)],
)
def test_players_give_way_only_where_they_could_take_the_learners_cores(machine, own, players, overlap, first):
    assert make_plan(OwnSettings(**own), players, overlap=overlap, cores=8).learner_first == first


def test_flags_beat_the_plan_but_no_collector_is_idle():
    plan = make_plan(OwnSettings(torch_threads=9, interop_threads=2, collectors=5), 3, overlap=False, cores=1)
    assert (plan.torch_threads, plan.interop_threads, plan.collectors) == (9, 2, 3)


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 32),
        ({"cpu.max": "max 100000\n"}, 32),
        ({"cpu.max": "450000 100000\n"}, 4),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 32),
    ],
)
def test_a_containers_quota_limits_the_cores(machine, tmp_path, files, cores):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert usable_cores(tmp_path) == cores


def test_each_player_has_its_port_and_seed_and_one_collector(tmp_path):
    port = free_ports(3)
    options = RunOptions(
        env_settings=EnvSettings(base_port=port, num_envs=3),
        engine_settings=EngineSettings(no_graphics_monitor=True),
        fastagents=OwnSettings(demo=True),
    )
    players = list(itertools.islice(players_in_order(options, 2**31 - 2, tmp_path), 3))
    assert [(player.port - port, player.seed) for player in players] == [(0, 2**31 - 2), (1, 2**31 - 1), (2, 0)]
    assert ["-nographics" in player.launch.command for player in players] == [False, True, True]
    plans = plan_collectors(options, players, make_plan(OwnSettings(collectors=2), 3, overlap=False), 0, b"")
    assert [[player.worker for player in plan.players] for plan in plans] == [[0, 2], [1]]
    assert plans[0].timeout_s == 60


@pytest.mark.parametrize(("env", "timeout"), [(EnvSettings(base_port=7000), None), (EnvSettings(timeout_wait=5), 5)])
def test_the_editor_is_awaited_on_its_own_port_for_ever_unless_told_otherwise(tmp_path, monkeypatch, env, timeout):
    monkeypatch.setattr("fastagents.collection.assignment.free_addresses", lambda *_: [])
    options = RunOptions(env_settings=env)
    (plan,) = plan_collectors(
        options, list(players_in_order(options, 0, tmp_path)), make_plan(OwnSettings(), 1, overlap=False), 0, b""
    )
    assert (plan.players[0].port, plan.players[0].launch, plan.timeout_s) == (5004, None, timeout)


def test_a_busy_port_is_skipped_unless_the_user_chose_it(tmp_path, monkeypatch):
    port = free_ports(3)
    monkeypatch.setattr(EnvSettings, "base_port", port)
    settings = {"env_settings": EnvSettings(base_port=port), "fastagents": OwnSettings(demo=True)}
    with socket.create_server(("127.0.0.1", port + 1)):
        players = itertools.islice(players_in_order(RunOptions(**settings), 0, tmp_path), 2)
        assert [(player.worker, player.port) for player in players] == [(0, port), (1, port + 2)]
        typed = RunOptions(**settings, typed=frozenset({("env_settings", "base_port")}))
        with pytest.raises(UserError, match=f"Port {port + 1} is taken"):
            list(itertools.islice(players_in_order(typed, 0, tmp_path), 2))


@pytest.mark.parametrize(
    ("limit", "cores", "threads"), [("25%", 8, 8), ("2.5", 2.5, 2), ("1%", 0.32, 1), ("99", 32, 16)]
)
def test_a_cpu_limit_shrinks_the_plan(machine, limit, cores, threads):
    plan = make_plan(OwnSettings(cpu_limit=limit), 16, overlap=False)
    assert (plan.cpu_limit, plan.torch_threads) == (cores, threads)


def test_runs_that_start_together_take_different_ports(tmp_path, monkeypatch):
    port = free_ports(2)
    monkeypatch.setattr(EnvSettings, "base_port", port)
    options = RunOptions(env_settings=EnvSettings(base_port=port), fastagents=OwnSettings(demo=True))
    runs = [players_in_order(options, 0, tmp_path) for _ in range(2)]
    assert [next(players).port for players in runs] == [port, port + 1]
