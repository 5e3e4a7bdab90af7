"""A build and its results in a folder with spaces, accents and letters outside Windows' code page."""

import json

from fastagents import cli
from harness import Bench, behavior, free_ports, player_environment
from programs import PLAYER, make_program


def test_a_build_there_trains_resumes_and_is_evaluated(tmp_path, monkeypatch, capsys):
    folder = tmp_path / "Jeux d'été & 日本 (100%)"
    build = make_program(folder / "Zoë's Game.x86_64", PLAYER)
    bench, game = Bench(folder), ["--env", build.with_suffix("")]
    hyperparameters = {"buffer_size": 4000, "buffer_init_steps": 100, "steps_per_update": 4, "save_replay_buffer": True}
    settings = behavior(trainer_type="sac", hyperparameters=hyperparameters)

    first = bench.learn({"behaviors": {"Pick": settings | {"max_steps": 1000}}}, *game, scene="Pick", run_id="n° 1")
    step, replay = first.step("Pick"), first.folder / "Pick" / "last_replay_buffer.pt"
    size = replay.stat().st_size
    second = bench.learn({"behaviors": {"Pick": settings}}, *game, "--resume", scene="Pick", run_id="n° 1")
    assert f"Resuming training from step {step}." in second.logged("INFO")
    assert replay.stat().st_size > 1.5 * size
    assert (second.folder / "run_logs" / "Player-0-prev.log").is_file()

    monkeypatch.setenv("PYTHONPATH", player_environment()["PYTHONPATH"])
    flags = [second.folder / "Pick.onnx", *game, "--json", "--deterministic", "--base-port", free_ports()]
    assert cli.main(["evaluate", *map(str, flags), "--env-args", "--scene", "scenes:Pick"]) == 0
    (result,) = json.loads(capsys.readouterr().out)["results"]
    assert result["mean"] > 0.6
