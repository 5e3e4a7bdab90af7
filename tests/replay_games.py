"""Made-up games that drive an off-policy trainer or its buffer without players."""

import numpy as np
import torch

from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.off_policy.minibatches import Minibatches
from fastagents_trainers.algorithms.registry import ALGORITHMS, trainer_class
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.settings import NetworkSettings, TrainerSettings
from made_records import make_records

CPU = torch.device("cpu")


def make_trainer(kind, spec, hyper=(), network=(), demos=(), device=CPU, **keys):
    settings = TrainerSettings(
        trainer_type=kind,
        hyperparameters=ALGORITHMS[kind].hyperparameters(**{"batch_size": 16, "buffer_size": 400, **dict(hyper)}),
        network_settings=NetworkSettings(**{"hidden_units": 8, **dict(network)}),
        **keys,
    )
    torch.manual_seed(0)
    return trainer_class(kind)(Setup(spec, (False,) * len(spec.observation_specs), settings, device, dict(demos)))


class Noise:
    """Four agents whose observations, actions, masks, rewards and endings are random."""

    def __init__(self, trainer, step=0):
        self.trainer, self.step = trainer, step
        self._assembler, self._rng = Assembler(), np.random.default_rng(0)

    def deliver(self, count):
        spec, rng = self.trainer.setup.spec, self._rng
        records = make_records(
            count,
            spec,
            self.trainer.actor.memory_size,
            seed=self.step,
            agent_id=rng.integers(4, size=count),
            done=rng.random(count) < 0.15,
            interrupted=rng.random(count) < 0.3,
            action_mask=rng.random((count, sum(spec.action_spec.discrete_branches))) < 0.7,
        )
        experience = self._assembler.add(records)
        self.step += len(experience.steps)
        self.trainer.add(experience)

    def update(self, count=60):
        self.deliver(count // 2)
        self.deliver(count // 2)
        return self.trainer.update(self.trainer.take(), self.step)


def minibatches_of(trainer, batch, numbers=range(1, 2), rows=None):
    return Minibatches(numbers, rows, batch, trainer.rewards.compute_rewards(batch), trainer.rewards.discount(batch))


def tensors_of(trainer):
    """Every tensor of its checkpoint, the Adams' moments included."""
    found = {}
    for key, module in trainer.modules().items():
        state = module.state_dict()
        for name, value in state.get("state", state).items():
            parts = value if isinstance(value, dict) else {"": value}
            found |= {f"{key}/{name}/{part}": tensor.clone() for part, tensor in parts.items()}
    return found
