"""Times a behavior's real gradient step on a device, with synthetic steps and a scratch copy of its trainer."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from fastagents_trainers.algorithms.base.trainer import Setup, Trainer
from fastagents_trainers.algorithms.registry import trainer_class
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.data.experience import Records
from fastagents_trainers.devices.capture import WARM_UP_CALLS

_BUDGET_S = 0.3  # of timed calls; the first is always made
_MOST_CALLS = 10
_RECORDS, _EPISODE = 128, 32
_MOST_CPU_WORK = 64  # in `useful_threads`: about a tenth of a second on one core


def least_seconds(function: Callable[[], object], budget_s: float = _BUDGET_S) -> float:
    """Returns the time of the fastest of a few calls, because players are loading at the same time."""
    times: list[float] = []
    while sum(times) < budget_s and len(times) < _MOST_CALLS:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def step_seconds(setup: Setup, threads: int) -> float:
    """Times one gradient step as training would take it. On the CPU, part of a large minibatch is timed."""
    device, rows, own_threads = setup.device, setup.settings.hyperparameters.batch_size, torch.get_num_threads()
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        trainer, part = _scratch_copy(setup, rows), rows
        work, memory = trainer.useful_threads, setup.settings.network_settings.memory
        if device.type == "cpu" and work > _MOST_CPU_WORK:
            length = memory.sequence_length if memory else 1
            part = min(rows, max(1, rows * _MOST_CPU_WORK // work // length) * length)
            trainer = _scratch_copy(setup, part)
        count = 16 if work <= 2 else 2 if device.type == "cpu" else WARM_UP_CALLS + 1
        torch.set_num_threads(min(threads, work))
        try:
            learn = trainer.benchmark_steps(Assembler().add(synthetic_records(setup, _RECORDS)), count)

            def learn_and_wait() -> None:
                learn()
                torch.zeros((), device=device).item()

            learn_and_wait()  # loads kernels, and captures
            return least_seconds(learn_and_wait) / count * rows / part
        finally:
            torch.set_num_threads(own_threads)


def synthetic_records(setup: Setup, count: int) -> Records:
    """Returns random records that form short episodes of one agent."""
    rng, actions, memory = np.random.default_rng(0), setup.spec.action_spec, setup.settings.network_settings.memory

    def observed(shape: tuple[int, ...], is_bytes: bool) -> NDArray[Any]:
        return rng.integers(256, size=shape, dtype=np.uint8) if is_bytes else rng.random(shape, np.float32)

    sensors = zip(setup.spec.observation_specs, setup.byte_images, strict=True)
    return Records(
        stream=np.zeros(count, np.int64),
        message=np.arange(count, dtype=np.int64),
        agent_id=np.zeros(count, np.int32),
        group_id=np.zeros(count, np.int32),
        reward=rng.random(count, np.float32),
        group_reward=np.zeros(count, np.float32),
        done=np.arange(count) % _EPISODE == _EPISODE - 1,
        interrupted=np.zeros(count, np.bool_),
        obs=tuple(observed((count, *sensor.shape), is_bytes) for sensor, is_bytes in sensors),
        action_mask=np.ones((count, sum(actions.discrete_branches)), np.bool_),
        continuous=rng.random((count, actions.continuous_size), np.float32),
        discrete=np.zeros((count, actions.discrete_size), np.int64),
        log_probs=np.full((count, actions.continuous_size + actions.discrete_size), -1, np.float32),
        memory=np.zeros((count, memory.memory_size if memory else 0), np.float32),
        version=np.zeros(count, np.int64),
    )


def _scratch_copy(setup: Setup, rows: int) -> Trainer[Any]:
    given: Any = setup.settings.hyperparameters  # each algorithm's is a dataclass
    hyper = replace(given, batch_size=rows, buffer_size=_RECORDS)
    settings = replace(setup.settings, hyperparameters=hyper, behavioral_cloning=None)
    trainer: Trainer[Any] = trainer_class(settings.trainer_type)(replace(setup, settings=settings))
    return trainer
