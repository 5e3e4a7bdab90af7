"""Times one PPO update of Walker's size: eager on 4 CPU threads, eager on a GPU, and captured on it.

`python -m benchmarks.gpu [cuda:N]` exits with 1 unless capture is 10x and 3x faster, with equal gradients.
"""

import argparse
import statistics
import sys
import time
from unittest import mock

import torch
from torch import Tensor

from fastagents_comms.errors import UserError
from fastagents_comms.specs import ActionSpec, BehaviorSpec, DimensionProperty, ObservationSpec, ObservationType
from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.benchmark import synthetic_records
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.algorithms.on_policy.update_step import Rates
from fastagents_trainers.algorithms.ppo.settings import PPOHyperparameters
from fastagents_trainers.algorithms.ppo.trainer import PPOTrainer
from fastagents_trainers.algorithms.ppo.update_step import EagerStep
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.devices import capture
from fastagents_trainers.devices.choice import choose_device
from fastagents_trainers.devices.locking import using
from fastagents_trainers.settings import NetworkSettings, TrainerSettings

SPEC = BehaviorSpec(
    [ObservationSpec((243,), (DimensionProperty.NONE,), ObservationType.DEFAULT, "body")], ActionSpec(39, ())
)
SETTINGS = TrainerSettings(
    hyperparameters=PPOHyperparameters(batch_size=2048, buffer_size=20480, num_epoch=3),
    network_settings=NetworkSettings(normalize=True, hidden_units=512, num_layers=3),
    time_horizon=1000,
)
RECORDS = 21_504
TOLERANCE = 1e-4


def measure(device: torch.device, updates: int, *, captured: bool) -> tuple[float, Tensor]:
    """Returns the median seconds of an update, and the gradient of the initial weights on one minibatch."""
    with mock.patch.dict(capture.RECORDERS, clear=not captured), using(device):
        torch.manual_seed(0)
        trainer = PPOTrainer(Setup(SPEC, (False,), SETTINGS, device))
        if not captured:
            trainer.update_step = EagerStep(trainer.actor, trainer.critic, trainer.optimizer)
        trainer.add(Assembler().add(synthetic_records(trainer.setup, RECORDS)))
        rollout = trainer.take()

        batch = RolloutBatch(rollout, device)
        rows = torch.arange(SETTINGS.hyperparameters.batch_size, device=device).expand(capture.WARM_UP_CALLS + 2, -1)
        list(trainer.update_step.steps(batch, trainer.prepare(batch)[0], Rates(0.0, 0.2, 0.005), rows))
        gradient = torch.cat([p.grad.flatten() for p in trainer.networks.parameters() if p.grad is not None]).cpu()

        seconds = []
        for _ in range(updates):
            trainer.version, start = 0, time.perf_counter()
            trainer.update(rollout, 0)  # ends by reading its losses, so the GPU has finished
            seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), gradient


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", default="cuda")
    parser.add_argument("--updates", type=int, default=7)
    arguments = parser.parse_args()
    try:
        device = choose_device(arguments.device).device
    except UserError as error:
        parser.error(str(error))
    if not capture.captures(device):
        parser.error(f"Steps are captured only on CUDA, not on {device}.")
    torch.set_num_threads(4)
    ours, gradient = measure(device, arguments.updates, captured=True)
    print(f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}. Captured: {ours * 1000:.1f} ms an update.")
    passed = True
    for title, where, goal in (("4 CPU threads", torch.device("cpu"), 10), (str(device), device, 3)):
        seconds, reference = measure(where, arguments.updates, captured=False)
        gap = float((gradient - reference).norm() / reference.norm())
        print(f"Eager on {title}: {seconds * 1000:.1f} ms, {seconds / ours:.1f}x (goal {goal}x).")
        print(f"  The gradients differ by {gap:.1e} of their norm (goal {TOLERANCE:.0e}).")
        passed &= seconds / ours >= goal and gap < TOLERANCE
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
