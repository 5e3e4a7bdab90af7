"""The table of `python -m benchmarks.machine`, and the scenes behind it."""

import importlib

import numpy as np
import pytest
import torch

from fastagents_trainers.devices import choice
from harness import TESTS, free_ports


@pytest.fixture
def machine(monkeypatch):
    monkeypatch.syspath_prepend(TESTS.parent)
    monkeypatch.chdir(TESTS.parent)
    return importlib.import_module("benchmarks.machine")


def report(steps_per_s, players=16, device="cuda", learning=0.1):
    seen = {"steps_per_s": steps_per_s, "players": players, "device": device, "others_share": 0}
    return seen | {"shares": {"learning": learning}}


def test_only_sixteen_players_on_a_gpu_have_a_goal(machine):
    reports = [report(900), report(899), report(900, players=4), report(900, device="cpu"), report(999, learning=0)]
    assert [machine.speed_row("", each, 1000).goal for each in reports] == ["90%: met", "90%: missed", "", "", ""]


@pytest.mark.parametrize(("gradient", "eager_goal", "failed"), [(1.0, "met", False), (1.1, "missed", True)])
def test_a_capture_is_judged_by_its_speed_and_its_gradient(machine, monkeypatch, gradient, eager_goal, failed):
    def measure(device, updates, *, captured):
        seconds = 1 if captured else 4 if device.type == "cuda" else 9
        return seconds, torch.tensor([gradient if captured else 1.0])

    monkeypatch.setattr(choice, "choose_device", lambda _: choice.Choice(torch.device("cuda"), ""))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "A card")
    monkeypatch.setattr(machine, "gpu_tests", lambda: machine.Row("GPU tests", ""))
    monkeypatch.setattr("benchmarks.gpu.measure", measure)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    *_, on_cpu, eager = machine.device_rows(1)
    assert on_cpu.goal == "10x, with equal gradients: missed"
    assert (eager.goal, eager.failed) == (f"3x, with equal gradients: {eager_goal}", failed)


@pytest.mark.parametrize(("name", "reward"), [("Walker", 1), ("Camera", 0.1)])
def test_an_expert_gets_a_scenes_full_reward(machine, name, reward):
    scene = getattr(importlib.import_module("benchmarks.scenes"), name)(3, np.random.default_rng(0), None)
    scene.reset()
    scene.act({0: scene.expert()})
    (records,) = scene.report()
    assert records.reward == pytest.approx([reward] * 3)
    assert records.obs[0].shape == (3, *scene.behaviors[0].sensors[0].shape)


def test_a_player_delivers_no_more_than_its_sleep_allows(machine):
    command = [*machine.player_command(), "--scene", "benchmarks.scenes:Walker", "--step-ms", "50"]
    assert 0 < machine.delivered_per_s(command, 1, 0.2, free_ports()) <= 10 / 0.05
