"""The command in a process of its own, ended from outside."""

import contextlib

import psutil
import pytest

from harness import behavior, is_alive, wait_until

ENDLESS = {"behaviors": {"Pick": behavior(max_steps=10**9)}}


@contextlib.contextmanager
def all_ending(processes):
    """Fails if one of them outlives the block for long."""
    try:
        yield
        wait_until(lambda: not any(map(is_alive, processes)), "every process of the run to end")
    finally:
        for process in filter(is_alive, processes):
            process.kill()


@pytest.mark.parametrize("acting", ["collectors", "learner"])
def test_ctrl_c_however_often_saves_exports_and_exits_0(bench, acting):
    flags = ["--num-envs", 2, "--collectors", 2, "--overlap", "--torch-threads", 2, "--interop-threads", 3]
    with bench.start(ENDLESS, *flags, "--acting", acting, scene="Pick") as running:
        running.wait_for("Connected to Unity environment", 2)
        running.wait_for("Step: 1000.")
        with all_ending(running.descendants()):
            wait_until(lambda: running.interrupt() or "Copied" in running.run.console, "the export")
            run = running.finish()
    assert run.code == 0, run.console
    assert "2 intra-op threads and 3 inter-op threads. Players keep running during updates." in run.console
    assert run.logged("INFO").count("Learning was interrupted. Please wait while the graph is generated.") == 1
    assert "Traceback" not in run.console
    assert run.logged("WARNING") + run.logged("ERROR") == []
    assert run.step("Pick") >= 1000
    assert (run.folder / "Pick.onnx").is_file()
    assert (run.folder / "run_logs" / "timers.json").is_file()


def test_a_hard_kill_leaves_no_process_even_a_hung_player_and_a_checkpoint_to_resume(bench):
    config = {"behaviors": {"Pick": behavior(max_steps=10**9, checkpoint_interval=100)}}
    with bench.start(config, scene="Pick", player=["--fault", "hang", "--fault-at", 20]) as running:
        running.wait_for("Exported")
        (fault,) = wait_until(lambda: running.run.account("fault"), "the player to hang")
        processes = running.descendants()
        assert psutil.Process(fault["pid"]) in processes
        with all_ending(processes):
            running.process.kill()
    step = running.run.step("Pick")
    resumed = bench.learn({"behaviors": {"Pick": behavior(max_steps=400)}}, "--resume", scene="Pick")
    assert f"Resuming training from step {step}." in resumed.logged("INFO")
