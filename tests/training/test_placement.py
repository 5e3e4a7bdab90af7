"""The choice of device, with made-up timings, and the real timing on the CPU."""

import logging
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from fake_graphs import trainer_of
from fastagents.config.options import OwnSettings
from fastagents.system.plan import make_plan
from fastagents.training import placement
from fastagents.training.placement import Placement, acting_seconds
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms import benchmark
from fastagents_trainers.algorithms.ppo.trainer import PPOTrainer
from fastagents_trainers.devices import choice as devices
from fastagents_trainers.devices import install
from programs import make_program
from replay_games import CPU

GPU = torch.device("cuda:1")


@pytest.fixture
def place(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr(torch.cuda, "device", lambda _: torch.no_grad())

    def make(asked=None, seed=-1, acting="auto", device=GPU):
        options = SimpleNamespace(
            fastagents=OwnSettings(acting=acting),
            torch_settings=SimpleNamespace(device=asked),
            env_settings=SimpleNamespace(seed=seed),
        )
        return Placement(options, make_plan(options.fastagents, 1, overlap=False), device, None)

    return make


@pytest.mark.parametrize(("on_gpu", "expected"), [(0.001, GPU), (0.003, CPU)])
def test_the_faster_device_learns_unless_one_is_asked_for(on_gpu, expected, place, monkeypatch, caplog):
    monkeypatch.setattr(placement, "step_seconds", lambda setup, _: 0.002 if setup.device == CPU else on_gpu)
    setup = trainer_of("ppo").setup
    assert place().learner("A", setup) == place(seed=3).learner("A", setup) == expected
    assert place(asked="cuda:1").learner("A", setup) == GPU
    unseeded, seeded = caplog.messages
    assert unseeded.startswith(f"A learns on {expected} (")
    assert seeded == f"{unseeded} Timings vary, so to repeat this seeded run, add --torch-device {expected}."


def test_a_gpu_that_fails_its_trial_is_not_used(place, monkeypatch, caplog):
    def seconds(setup, _):
        if setup.device == GPU:
            raise RuntimeError("CUDA out of memory.")
        return 1.0

    monkeypatch.setattr(placement, "step_seconds", seconds)
    assert place().learner("A", trainer_of("ppo").setup) == CPU
    assert "Lower batch_size" in caplog.text


@pytest.mark.parametrize("trial_fails", [True, False])
def test_an_error_that_sticks_to_cuda_leaves_the_cpu(trial_fails, place, monkeypatch, caplog):
    def fail():
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    def seconds(setup, _):
        return 1.0 if setup.device == CPU else fail() if trial_fails else 0.1

    monkeypatch.setattr(placement, "step_seconds", seconds)
    monkeypatch.setattr(torch.cuda, "empty_cache", fail)
    assert place().learner("A", trainer_of("ppo").setup) == CPU
    assert "illegal memory access" in caplog.text


@pytest.mark.parametrize(("platform", "free_gb", "limits"), [("win32", 6, [0.7]), ("win32", 0, [0]), ("linux", 6, [])])
def test_on_windows_torch_may_take_only_the_free_memory_of_the_gpu(platform, free_gb, limits, monkeypatch):
    set_to = []
    monkeypatch.setattr(devices, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(torch, "ones", lambda *_, **__: torch.zeros(1))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (free_gb * 2**30, 8 * 2**30))
    monkeypatch.setattr(torch.cuda, "set_per_process_memory_fraction", lambda share, _: set_to.append(share))
    assert devices.choose_device("cuda:1").device == GPU
    assert set_to == pytest.approx(limits, abs=0.02)


@pytest.mark.parametrize(("timed", "served"), [((0.0002, None), False), ((0.004, 0.003), False), ((0.02, 0.003), True)])
def test_acting_moves_only_for_a_clear_gain(timed, served, place, monkeypatch):
    monkeypatch.setattr(placement, "acting_seconds", lambda *_: timed)
    assert place().is_served("A", None, None) == served
    assert place(acting="learner").is_served("A", None, None)
    assert not place(acting="collectors").is_served("A", None, None)
    assert not place(device=torch.device("mps")).is_served("A", None, None)
    with pytest.raises(UserError, match="cannot share mps"):
        place(acting="learner", device=torch.device("mps"))


@pytest.mark.parametrize("case", ["ppo", "ppo_memory", "ppo_sensors", "ppo_signals", "poca", "sac_memory", "dqn"])
def test_every_trainer_can_be_timed_without_moving_the_seed(case, monkeypatch):
    monkeypatch.setattr(benchmark, "_MOST_CALLS", 1)
    monkeypatch.setattr(placement, "_DETOUR_S", 0)
    trainer = trainer_of(case)
    before = torch.get_rng_state(), torch.get_num_threads()
    assert benchmark.step_seconds(trainer.setup, 2) > 0
    assert min(acting_seconds(trainer.actor, trainer.setup, CPU, 2)) > 0
    assert torch.equal(torch.get_rng_state(), before[0])
    assert torch.get_num_threads() == before[1]


def test_a_large_minibatch_is_timed_in_part(monkeypatch):
    sizes, setup = [], trainer_of("ppo").setup
    settings = replace(setup.settings, hyperparameters=replace(setup.settings.hyperparameters, batch_size=1024))
    monkeypatch.setattr(PPOTrainer, "useful_threads", 8 * benchmark._MOST_CPU_WORK)
    monkeypatch.setattr(PPOTrainer, "benchmark_steps", lambda self, *_: lambda: sizes.append(self.hyper.batch_size))
    monkeypatch.setattr(benchmark, "least_seconds", lambda _: 0.5)
    assert benchmark.step_seconds(replace(setup, settings=settings), 1) == 0.5 / 2 * 8  # two steps of an eighth
    assert sizes == [128]


@pytest.mark.parametrize(
    ("driver", "capability", "build", "update"),
    [(581, 8.9, "cu130", False), (560, 8.9, "cu126", False), (581, 6.1, "cu126", False), (572, 12.0, "cu130", True)],
)
def test_the_install_command_suits_card_and_driver(driver, capability, build, update):
    advice = install.advice_for("NVIDIA card", driver, capability)
    assert advice.endswith(f"torch --index-url https://download.pytorch.org/whl/{build}")
    assert ("update its driver" in advice) == update


@pytest.mark.parametrize(("version", "upgrades"), [("23.0.1", True), ("25.2", False)])
def test_the_install_command_upgrades_a_pip_that_rejects_the_index(version, upgrades, monkeypatch):
    monkeypatch.setattr(install.metadata, "version", lambda _: version)
    first, *others = install.advice_for("NVIDIA card", 581, 8.9).splitlines()[1:]
    assert first.endswith("-m pip install --upgrade pip") == bool(others) == upgrades


@pytest.mark.skipif(torch.version.cuda is not None or torch.backends.mps.is_available(), reason="torch has a GPU")
@pytest.mark.parametrize("script", ["print('NVIDIA GeForce RTX 4070, 581.29, 8.9')", "print('No devices'); exit(6)"])
def test_a_card_without_a_cuda_torch_gets_the_command(script, tmp_path, monkeypatch):
    make_program(tmp_path / "nvidia-smi", script)
    monkeypatch.setenv("PATH", str(tmp_path))
    device, _, advice = devices.choose_device(None)
    assert device == CPU
    assert advice is None if "exit" in script else sys.executable in advice and "RTX 4070" in advice
