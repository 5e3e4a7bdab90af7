"""The captured steps, with a stand-in for CUDA graphs that freezes all that they freeze."""

import importlib
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fake_graphs import CASES, FakeRecorder, train, trainer_of
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.ppo.fused import FusedStep
from fastagents_trainers.devices import capture
from fastagents_trainers.devices.capture import MOST_GRAPHS, WARM_UP_CALLS, Captured
from fastagents_trainers.devices.locking import using
from harness import TESTS
from replay_games import CPU, tensors_of

META = torch.device("meta")


@pytest.fixture
def graphs(monkeypatch):
    """Calling it makes the CPU a device that captures."""
    monkeypatch.setattr(FakeRecorder, "replays", 0)
    monkeypatch.setattr(FusedStep, "suits", lambda *_: False)
    monkeypatch.setattr("fastagents_trainers.algorithms.auto.trainer.Pipeline", lambda *_: None)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)  # its LSTM passes on a workspace that cannot be copied
    return lambda recorder=FakeRecorder: monkeypatch.setitem(capture.RECORDERS, "cpu", recorder)


def test_each_call_is_one_step_and_its_result_outlives_the_next(graphs):
    graphs()
    total = torch.zeros(())
    step = Captured(lambda x: {"total": total.add_(x) * 1}, CPU, "A sum")
    results = [step(torch.tensor(float(number))) for number in range(1, 9)]
    assert [result["total"].item() for result in results] == [1, 3, 6, 10, 15, 21, 28, 36]
    assert FakeRecorder.replays == 8 - WARM_UP_CALLS


def test_a_number_is_frozen_unless_it_is_an_argument(graphs):
    graphs()
    outside = [2.0]
    step = Captured(lambda x, shift: x * outside[0] + shift, CPU, "A product")
    for shift in [*range(MOST_GRAPHS + 1)] * (WARM_UP_CALLS + 1):
        assert step(torch.ones(1), shift) == 2 + shift
    outside[0] = 3.0
    assert step(torch.ones(1), 0) == 2
    assert step(torch.ones(1), MOST_GRAPHS) == 3 + MOST_GRAPHS


def test_a_step_that_reads_from_the_device_runs_eagerly(graphs, caplog):
    graphs()
    total = torch.zeros(())
    step = Captured(lambda x: total.add_(x).item(), CPU, "A sum")
    assert [step(torch.ones(())) for _ in range(9)] == list(range(1, 10))
    (warning,) = caplog.messages
    assert warning.startswith("A sum cannot be captured")


@pytest.mark.parametrize("case", CASES)
def test_captured_updates_equal_eager_ones(case, graphs, caplog):
    eager = trainer_of(case)
    expected = train(eager)
    graphs()
    captured = trainer_of(case)
    report = train(captured)
    assert not caplog.messages
    assert FakeRecorder.replays >= 6
    assert_close(report, expected, rtol=1e-3, atol=1e-4)
    assert_close(tensors_of(captured), tensors_of(eager), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("case", ["poca_groups", "ppo_cloning"])
def test_every_gradient_step_after_the_warm_up_is_a_replay(case, graphs):
    graphs()
    trainer = trainer_of(case)
    train(trainer)
    optimizers = [trainer.optimizer, *([trainer.cloning.optimizer] if trainer.cloning else [])]
    steps = [int(max(moments["step"] for moments in optimizer.state.values())) for optimizer in optimizers]
    assert FakeRecorder.replays == sum(steps) - WARM_UP_CALLS * len(steps) > 0


@pytest.mark.parametrize("case", ["ppo", "dqn"])
def test_a_capture_that_fails_at_its_end_costs_no_step(case, graphs, caplog):
    class Failing(FakeRecorder):
        def record(self, function):
            super().record(function)
            raise RuntimeError("operation failed during capture")

    eager = trainer_of(case)
    train(eager)
    graphs(Failing)
    fallen = trainer_of(case)
    train(fallen)
    assert len(caplog.messages) == 1
    assert_close(tensors_of(fallen), tensors_of(eager), rtol=1e-3, atol=1e-4)


def test_a_checkpoint_has_a_plain_adam_and_resumes_into_a_captured_one(graphs):
    graphs()
    first, second = trainer_of("ppo"), trainer_of("ppo")
    train(first)
    saved = state.save(first.modules())
    (group,) = saved[first.adam_key]["param_groups"]
    assert (type(group["lr"]), group["capturable"], group["fused"]) == (float, False, None)
    state.load(second.modules(), saved)
    for trainer in (first, second):
        trainer.version = 0
        torch.manual_seed(1)
        train(trainer)
    assert_close(tensors_of(second), tensors_of(first))


def test_a_rate_on_the_device_is_copied_into_the_checkpoint(graphs):
    graphs()
    trainer = trainer_of("ppo_signals")
    rate = trainer.signals["rnd"].optimizer.param_groups[0]["lr"]
    (group,) = state.on_cpu(trainer.extra_state())["signals"]["rnd"]["optimizer"]["param_groups"]
    assert group["lr"] == rate
    assert group["lr"] is not rate


def test_the_benchmark_compares_like_with_like(graphs, monkeypatch):
    graphs()
    monkeypatch.syspath_prepend(TESTS.parent)
    benchmark = importlib.import_module("benchmarks.gpu")
    hyper = replace(benchmark.SETTINGS.hyperparameters, batch_size=32, buffer_size=64)
    monkeypatch.setattr(benchmark, "SETTINGS", replace(benchmark.SETTINGS, hyperparameters=hyper))
    monkeypatch.setattr(benchmark, "RECORDS", 96)
    eager = benchmark.measure(CPU, 1, captured=False)[1]
    assert not FakeRecorder.replays
    assert_close(benchmark.measure(CPU, 1, captured=True)[1], eager)
    assert FakeRecorder.replays


class OneDevice(TorchDispatchMode):
    """The meta device itself lets some mixtures pass."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor) and leaf.dim()]
        assert len({tensor.device for tensor in tensors}) < 2, op
        assert not any(tensor.is_meta and tensor.dtype == torch.float64 for tensor in tensors), "MPS has no float64"
        return op(*args, **(kwargs or {}))


@pytest.mark.parametrize("case", ["ppo_memory", "ppo_signals", "sac", "dqn"])
def test_an_update_mixes_no_devices_and_reads_nothing_before_its_last_step(case, monkeypatch):
    """A tensor on the meta device has no values, so the first read ends the update."""
    counts = []
    for device in (CPU, META):
        trainer, steps = trainer_of(case, device), []
        optimizer = next(module for module in trainer.modules().values() if isinstance(module, torch.optim.Adam))
        optimizer.register_step_post_hook(lambda *_, steps=steps: steps.append(1))
        monkeypatch.setattr(FusedStep, "suits", lambda *_: False)
        if case == "sac":  # a learned signal's episode totals are read before the steps
            monkeypatch.setattr(trainer.rewards, "report", lambda *_: {})
        trainer.version = 1
        if device == CPU:
            train(trainer, 1)
        else:
            with OneDevice(), pytest.raises(NotImplementedError, match="Cannot copy out of meta"):
                train(trainer, 1)
        counts.append(len(steps))
    assert counts[0] == counts[1] > 1


def test_a_lack_of_memory_says_what_to_lower():
    with pytest.raises(UserError, match="Lower batch_size"), using(META):
        raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
    with pytest.raises(RuntimeError, match="shapes"), using(META):
        raise RuntimeError("shapes cannot be multiplied")
