"""What a run says about its speed, and the flags that change how much of the machine it takes."""

import json
import os

import psutil
import pytest

from fastagents.system.contention import Contention
from fastagents.training.division import Division
from fastagents.training.supervisor import Supervisor
from harness import behavior, wait_until

ENDLESS = {"behaviors": {"Pick": behavior(max_steps=10**9)}}


@pytest.mark.parametrize(("step_ms", "epochs", "limit"), [(50, 1, "players"), (0, 400, "learning")])
def test_the_report_names_what_is_slow(bench, step_ms, epochs, limit):
    config = {"behaviors": {"Pick": behavior(max_steps=600, summary_freq=300, hyperparameters={"num_epoch": epochs})}}
    run = bench.learn(config, scene="Pick", player=["--step-ms", step_ms])
    report = json.loads((run.folder / "run_logs" / "bottleneck.json").read_bytes())
    assert report["limit"] == limit
    assert sum(report["shares"].values()) == pytest.approx(1)
    assert report["peak_memory_mb"]["players"] > 0
    assert run.logged("INFO")[-1] == report["advice"]
    assert " left.\n" in run.console


def test_auto_adds_a_player_that_trains(bench):
    with bench.start(ENDLESS, "--num-envs=auto", scene="Pick", player=["--step-ms", 20]) as running:
        running.wait_for("goes from 1 to 2 players")
        wait_until(lambda: len({entry["pid"] for entry in running.run.account("episodes")}) > 1, "its episodes")
        running.interrupt()
        assert running.finish().code == 0


def test_busy_collectors_bring_advice_once_and_restart_no_player(bench, monkeypatch):
    def wanted(_, totals, cpu_s, collectors, players):
        return 3 if totals.steps > 500 else collectors

    monkeypatch.setattr(Division, "collectors_wanted", wanted)
    config = {"behaviors": {"Pick": behavior(max_steps=6000)}}
    run = bench.learn(config, "--num-envs", 3, "--max-lifetime-restarts", 0, scene="Pick", player=["--step-ms", 25])
    assert run.console.count("try --collectors 3. With --resume") == 1
    assert not run.logged("WARNING")
    assert len(run.account("handshake")) == len(run.account("end")) == 3
    assert json.loads((run.folder / "run_logs" / "bottleneck.json").read_bytes())["collectors"] == 1
    assert run.mean_return("Pick") > 0.8


@pytest.mark.skipif(not hasattr(psutil.Process, "cpu_affinity"), reason="this system cannot pin processes")
def test_a_cpu_limit_pins_every_process_at_low_priority(bench):
    with bench.start(ENDLESS, "--cpu-limit", "0.5", scene="Pick") as running:
        running.wait_for("Step: 500.")
        for process in running.descendants():
            assert len(process.cpu_affinity()) == 1
            assert process.nice() >= getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10)
            if hasattr(os, "getsid") and "--mlagents-port" in process.cmdline():
                assert os.getsid(process.pid) == os.getsid(process.ppid())  # or Linux would ignore its priority
        running.interrupt()
        assert running.finish().code == 0


@pytest.mark.parametrize(
    ("pacing", "share", "gives_way"), [("--overlap", 0, True), ("--overlap", 0.9, False), ("--sync", 0, False)]
)
def test_players_give_way_to_an_overlapping_learner_on_a_quiet_machine(bench, monkeypatch, pacing, share, gives_way):
    usual, seen, stop = psutil.Process().nice(), [], Supervisor.stop
    if usual not in (0, getattr(psutil, "NORMAL_PRIORITY_CLASS", 0)):
        pytest.skip("the tests themselves run at another priority")
    earlier = set(psutil.Process().children(recursive=True))

    def look_and_stop(supervisor):
        started = set(psutil.Process().children(recursive=True)) - earlier
        seen.extend(process.nice() for process in started if "--mlagents-port" in process.cmdline())
        stop(supervisor)

    monkeypatch.setattr(Contention, "add", lambda contention, *_: setattr(contention, "share", share))
    monkeypatch.setattr(Supervisor, "stop", look_and_stop)
    config = {"behaviors": {"Pick": behavior(max_steps=600)}}
    run = bench.learn(config, pacing, "--torch-threads", psutil.cpu_count(), scene="Pick")
    assert {priority != usual for priority in seen} == {gives_way}
    assert psutil.Process().nice() == usual
    assert ("at low priority" in run.console) == gives_way


def test_bind_warns_and_refuses_what_is_no_address(bench):
    config = {"behaviors": {"Pick": behavior(max_steps=100)}}
    assert "no authentication" in bench.learn(config, "--bind", "127.0.0.1", scene="Pick").logged("WARNING")[0]
    refused = bench.learn(config, "--bind", "everywhere", scene="Pick", run_id="other", code=1)
    assert "not an IP address of this machine" in refused.logged("ERROR")[0]


def test_a_resume_waits_for_a_late_behavior_that_has_steps_left(bench):
    config = {"behaviors": {"Ragged": behavior(max_steps=300), "Late": behavior(max_steps=300)}}
    bench.learn(config, scene="Ragged")
    config["behaviors"]["Late"]["max_steps"] = 900
    assert bench.learn(config, "--resume", scene="Ragged").step("Late") > 900
