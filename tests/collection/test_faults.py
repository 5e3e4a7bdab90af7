"""Players, collectors and updates that fail in mid-run."""

import multiprocessing

import psutil
import pytest

from fastagents.demo.account import read_account
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.ppo.trainer import PPOTrainer
from harness import PATIENCE_S, behavior, is_alive, wait_until

PICK = {"behaviors": {"Pick": behavior()}, "environment_parameters": {"mass": 3}}


def test_a_crashed_player_is_restarted_with_all_its_settings(bench, tmp_path):
    run = bench.learn(PICK, scene="Pick", player=["--fault", "crash", "--fault-at", 40, "--fault-once", tmp_path / "f"])
    (warning,) = run.logged("WARNING")
    assert warning.startswith("Restarting worker[0] after 'Player 0 exited with code 70.'")
    assert "Fault 'crash' at step 40" in warning
    assert "Fault 'crash'" in (run.folder / "run_logs" / "Player-0-prev.log").read_text()
    players = {entry["pid"] for entry in run.account("handshake")}
    assert len(players) == 2
    assert {entry["pid"] for entry in run.account("engine")} == players
    assert {entry["pid"] for entry in run.account("parameter")} == players
    assert run.step("Pick") > 2000
    assert set(run.scalars("Pick")["Environment/Episode Length"].values()) == {0}  # no episode spans the crash


@pytest.mark.parametrize(
    ("fault", "code", "level", "cause"),
    [
        ("crash", 1, "ERROR", "Player 0 exited with code 70."),
        ("quit", 0, "WARNING", "Communicator has exited."),
    ],
)
def test_with_no_restart_left_the_run_saves_and_ends(bench, fault, code, level, cause):
    player = ["--fault", fault, "--fault-at", 31]  # two messages fill a batch, so the last is left over
    config = {"behaviors": {"Pick": behavior(hyperparameters={"buffer_size": 2048})}}
    run = bench.learn(config, "--max-lifetime-restarts", 0, scene="Pick", player=player, code=code)
    (message,) = run.logged(level)
    assert cause in message
    assert "no restart left" in message
    assert run.step("Pick") == 16 * 30  # every decision whose outcome came, delivered by then or not
    assert (run.folder / "Pick.onnx").is_file()


def test_the_only_player_is_restarted_each_time_that_it_crashes(bench):
    config = {"behaviors": {"Pick": behavior(max_steps=1200)}}
    run = bench.learn(config, scene="Pick", player=["--fault", "crash", "--fault-at", 30])
    first, second = run.logged("WARNING")
    assert first.startswith("Restarting worker[0] after")
    assert second.startswith("Restarting worker[0] in 1 s, after")
    assert run.step("Pick") > 1200


def test_a_limit_retires_one_player_and_the_other_goes_on(bench, tmp_path):
    player = ["--fault", "crash", "--fault-at", 3, "--fault-once", tmp_path / "f", "--step-ms", 10]
    run = bench.learn(PICK, "--num-envs", 2, "--max-lifetime-restarts", 0, scene="Pick", player=player)
    (warning,) = run.logged("WARNING")
    assert "no restart left" in warning
    assert "The run goes on with 1 player(s)." in warning
    assert run.step("Pick") > 2000


def test_an_update_that_fails_during_a_stop_is_reported_after_the_save(bench, monkeypatch):
    def stop_and_fail(trainer, work, step):
        (bench.results / "run" / "run_logs" / "stop").touch()
        trainer.stopping.wait(PATIENCE_S)
        raise UserError("The GPU is out of memory.")

    monkeypatch.setattr(PPOTrainer, "update", stop_and_fail)
    run = bench.learn(PICK, scene="Pick", code=1)
    assert run.logged("ERROR") == ["The GPU is out of memory."]
    assert (run.folder / "Pick.onnx").is_file()


def test_a_nan_observation_is_named_and_does_not_reach_the_weights(bench):
    run = bench.learn(PICK, scene="Pick", player=["--fault", "nan", "--fault-at", 30])
    (warning,) = run.logged("WARNING")
    assert "value 0 of sensor 'vector' is NaN or infinite" in warning
    assert run.mean_return() > 0.7


def test_weights_that_turn_nan_do_not_replace_the_last_checkpoint(bench):
    settings = behavior(checkpoint_interval=100, hyperparameters={"learning_rate": 1e30})
    run = bench.learn({"behaviors": {"Aim": settings}}, scene="Aim", code=1)
    assert "made its weights NaN or infinite" in run.logged("ERROR")[0]
    assert all(tensor.isfinite().all() for tensor in run.checkpoint("Aim")["Policy"].values())


def test_a_killed_collector_is_replaced_and_its_episodes_join_no_others(bench, monkeypatch):
    update = PPOTrainer.update

    def players():
        accounts = bench.folder.glob("account-*")
        return len({entry["pid"] for account in accounts for entry in read_account(account, "parameter")})

    def kill_once(trainer, work, step):
        if trainer.version == 1:
            wait_until(lambda: players() == 2, "the slower player")
            multiprocessing.active_children()[0].kill()
        elif trainer.version == 5:
            wait_until(lambda: players() == 4, "the slower of the new players")
        return update(trainer, work, step)

    monkeypatch.setattr(PPOTrainer, "update", kill_once)
    run = bench.learn(PICK, "--num-envs", 2, scene="Pick")
    assert "Starting another, with new players" in run.logged("WARNING")[0]
    assert players() == 4
    assert run.mean_return() > 0.7
    assert set(run.scalars("Pick")["Environment/Episode Length"].values()) == {0}


def test_a_killed_collector_takes_its_player_along_and_with_no_restart_left_the_run_saves(bench, monkeypatch):
    update, bereft = PPOTrainer.update, []

    def kill_and_update(trainer, work, step):
        for collector in multiprocessing.active_children():
            bereft.extend(psutil.Process(collector.pid).children(recursive=True))
            collector.kill()
        return update(trainer, work, step)

    monkeypatch.setattr(PPOTrainer, "update", kill_and_update)
    run = bench.learn(PICK, "--max-lifetime-restarts", 0, scene="Pick", code=1)
    assert "Collector 0 was ended from outside" in run.logged("ERROR")[0]
    assert run.step("Pick") >= 256
    assert bereft
    wait_until(lambda: not any(map(is_alive, bereft)), "the collector's children to end")
