"""A run passes from mlagents-learn to us, back, and to us again."""

import json
import os
import shlex
import subprocess
import sys

import pytest
import torch
import yaml
from torch.testing import assert_close

from harness import Bench, Run, behavior, files_under, free_ports, merged, player_environment, posix_only

PEER = os.environ.get("MLAGENTS_LEARN")
pytestmark = [
    pytest.mark.skipif(not PEER, reason="set MLAGENTS_LEARN to the mlagents-learn command of mlagents 1.1.0"),
    posix_only,
]
PEER_PATIENCE_S = 600  # only a hang takes this long
MEMORY = {"normalize": True, "memory": {"sequence_length": 4, "memory_size": 8}}
SIGNALS = {name: {"strength": 0.01, "network_settings": {"hidden_units": 8}} for name in ("curiosity", "rnd")}
SELF_PLAY = {"save_steps": 100, "swap_steps": 50, "team_change": 300, "play_against_latest_model_ratio": 0.0}
CASES = {
    "ppo": ("Hybrid", {"network_settings": {"normalize": True}}),
    "ppo with a shared critic, memory and signals": (
        "Hybrid",
        {
            "hyperparameters": {"shared_critic": True},
            "network_settings": MEMORY,
            "reward_signals": {"extrinsic": {}, **SIGNALS},
        },
    ),
    "ppo with self-play": ("Duel", {"self_play": SELF_PLAY}),
    "poca with memory": ("Coop", {"trainer_type": "poca", "network_settings": MEMORY}),
    "poca with self-play": ("Duel", {"trainer_type": "poca", "self_play": SELF_PLAY}),
}


def config_for(name, changes, steps):
    criteria = {"measure": "progress", "behavior": name, "threshold": 0.3}
    lessons = [{"name": "first", "value": 1.0, "completion_criteria": criteria}, {"name": "second", "value": 2.0}]
    return {
        "behaviors": {name: merged(behavior(max_steps=steps, keep_checkpoints=1), changes)},
        "environment_parameters": {"level": {"curriculum": lessons}},
    }


def peer_learns(bench, config, scene, *flags):
    player, path = bench.folder / "player.x86_64", bench.folder / "peer.yaml"
    player.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m fastagents.demo "$@"\n')
    player.chmod(0o755)
    path.write_text(yaml.safe_dump(config))
    run = Run(bench.results / "run", bench.folder / "peer.jsonl", free_ports())
    command = [PEER, path, "--env", player, "--results-dir", bench.results, "--run-id", "run", "--seed", 1]
    command += ["--base-port", run.base_port, "--timeout-wait", PEER_PATIENCE_S, *flags]
    command += ["--env-args", "--scene", f"scenes:{scene}"]
    done = subprocess.run(
        list(map(str, command)), env=player_environment(), capture_output=True, text=True, timeout=PEER_PATIENCE_S
    )
    run.console = done.stdout + done.stderr
    assert done.returncode == 0, run.console
    return run


def adam_steps(checkpoint):
    adam = checkpoint.get("Optimizer:adam") or checkpoint["Optimizer:value_optimizer"]
    return {position: int(moments["step"]) for position, moments in adam["state"].items()}


@pytest.mark.parametrize("case", CASES)
def test_a_run_passes_back_and_forth(tmp_path, case):
    bench, (name, changes) = Bench(tmp_path), CASES[case]
    run = peer_learns(bench, config_for(name, changes, 600), name)
    for turn in ("ours", "the peer's", "ours again"):
        step, before, files = run.step(name), run.checkpoint(name), files_under(run.folder)
        config = config_for(name, changes, step + 700)
        if turn == "the peer's":
            run = peer_learns(bench, config, name, "--resume")
        else:
            bench.learn(config_for(name, changes, 1), "--resume", scene=name)  # a finished run only saves again
            again = run.checkpoint(name)
            for key in before.keys() - {"Optimizer:adam", "Optimizer:value_optimizer"}:
                assert_close(again[key], before[key], rtol=0, atol=0, check_dtype=False)
            elo = json.loads(files["run_logs/training_status.json"])[name].get("elo")
            assert run.status()[name].get("elo") == elo != 1200
            run = bench.learn(config, "--resume", scene=name)
            kept = files_under(run.folder / ("mlagents_backup" if turn == "ours" else "mlagents_backup_2"))
            assert kept.items() <= files.items()
            assert len(kept) == 7

        assert f"Resuming training from step {step}." in run.console
        assert "is in lesson 'second'" in run.console and "is in lesson 'first'" not in run.console
        assert not [text for text in ("Failed to load", "Did not find", "Did not expect") if text in run.console]
        after = run.checkpoint(name)
        assert adam_steps(after).keys() == adam_steps(before).keys()
        assert min(adam_steps(after).values()) > max(adam_steps(before).values())
        assert all(torch.isfinite(tensor).all() for tensor in after["Policy"].values())
