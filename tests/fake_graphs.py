"""A CUDA graph's behaviour on the CPU, and made-up training for the tests of the GPU path."""

from dataclasses import replace

import numpy as np
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fastagents_comms.specs import Demonstrations
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.settings import (
    CloningSettings,
    CuriositySettings,
    GAILSettings,
    MemorySettings,
    RewardSignalSettings,
    RNDSettings,
)
from made_records import make_records
from network_cases import EVERY_SENSOR, behavior
from replay_games import CPU, make_trainer

aten = torch.ops.aten
_READS = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal, aten.lift_fresh}
_INDEXING = {aten.index, aten.index_put, aten.index_put_}


class _Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls, self.overwritten = [], []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        masked = op.overloadpacket in _INDEXING and any(i is not None and i.dtype == torch.bool for i in args[1])
        if masked or op.overloadpacket in _READS:
            raise RuntimeError(f"{op} is not permitted when stream is capturing")
        for argument, value in zip(op._schema.arguments, args, strict=False):
            if argument.alias_info and argument.alias_info.is_write:
                self.overwritten += [(t.data, t.detach().clone()) for t in tree_leaves(value)]
        result = op(*args, **kwargs)
        if op.namespace == "aten" and not op.is_view and torch.Tag.inplace_view not in op.tags:
            self.calls.append((op, _pinned(args), _pinned(kwargs), _pinned(result)))
        return result


def _pinned(tree):
    """The same memory, in shapes that no later operation can change."""
    return torch.utils._pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.data, tree)


class FakeRecorder:
    """Recording changes nothing and refuses reads. A replay runs no Python of the step, and uses the same memory."""

    replays = 0

    def __init__(self, device):
        pass

    def warm_up(self, function):
        return function()

    def record(self, function):
        tape = _Tape()
        with torch.random.fork_rng([]):
            try:
                with tape:
                    result = function()
            finally:
                for tensor, before in reversed(tape.overwritten):
                    tensor.copy_(before)

        def replay():
            FakeRecorder.replays += 1
            for op, args, kwargs, kept in tape.calls:
                for old, new in zip(tree_leaves(kept), tree_leaves(op(*args, **kwargs)), strict=True):
                    if isinstance(old, torch.Tensor) and old.data_ptr() != new.data_ptr():
                        old.copy_(new)

        return replay, result


HYBRID, CHOICES = behavior([(3,)], 2, (2, 3)), behavior([(3,)], 0, (2, 3))
MEMORY = {"memory": MemorySettings(4, 6), "normalize": True}
SIGNALS = {
    "extrinsic": RewardSignalSettings(),
    "curiosity": CuriositySettings(),
    "rnd": RNDSettings(),
    "gail": GAILSettings(demo_path="demo", use_actions=True, use_vail=True),
}
SCHEDULES = {"learning_rate": 0.003, "learning_rate_schedule": "linear"}
ON_POLICY = SCHEDULES | {"buffer_size": 32, "num_epoch": 2, "beta": 0.5, "epsilon": 0.001}
ON_POLICY |= {"beta_schedule": "linear", "epsilon_schedule": "linear"}
OFF_POLICY = SCHEDULES | {"steps_per_update": 12, "reward_signal_steps_per_update": 12}
AUTO = {"steps_per_update": 6, "buffer_size": 40}  # so small a buffer ends the warm-up at once
# name: (trainer_type, spec, hyperparameters, network settings, reward signals)
CASES = {
    "ppo": ("ppo", HYBRID, ON_POLICY | {"shared_critic": True}, {}, None),
    "ppo_memory": ("ppo", HYBRID, ON_POLICY, MEMORY, None),
    "ppo_sensors": ("ppo", behavior(EVERY_SENSOR, 2, goals=[4]), ON_POLICY, {"vis_encode_type": "match3"}, None),
    "ppo_signals": ("ppo", HYBRID, ON_POLICY, {}, SIGNALS),
    "sac": ("sac", HYBRID, OFF_POLICY, {}, {key: SIGNALS[key] for key in ("extrinsic", "curiosity")}),
    "sac_memory": ("sac", HYBRID, OFF_POLICY, MEMORY, None),
    "dqn": ("dqn", CHOICES, OFF_POLICY | {"target_update_interval": 30}, {}, None),
    "auto": ("auto", HYBRID, AUTO, {"normalize": True}, {key: SIGNALS[key] for key in ("extrinsic", "rnd")}),
    "auto_memory": ("auto", HYBRID, AUTO, MEMORY, None),
    "poca": ("poca", HYBRID, ON_POLICY, {}, None),
    "poca_groups": ("poca", HYBRID, ON_POLICY, {}, None),
    "poca_groups_memory": ("poca", HYBRID, ON_POLICY, MEMORY, None),
    "ppo_cloning": ("ppo", HYBRID, ON_POLICY, {}, None),
}


def trainer_of(case, device=CPU):
    kind, spec, hyper, network, signals = CASES[case]
    shown = make_records(9, spec)[:8]
    demo = Demonstrations(
        spec=spec,
        obs=make_records(9, spec).obs,
        record=np.arange(8),
        continuous=shown.continuous,
        discrete=shown.discrete,
        done=shown.done,
        reward=shown.reward,
    )
    keys = {"reward_signals": signals} if signals else {}
    keys |= {"behavioral_cloning": CloningSettings("demo", steps=200, batch_size=4)} if "cloning" in case else {}
    trainer = make_trainer(kind, spec, hyper, network, {"demo": demo}, device, max_steps=200, **keys)
    trainer.fuses, trainer.in_groups = False, "groups" in case
    return trainer


def train(trainer, updates=3):
    """Returns the last report. Rollouts differ in length, and after the first are from older weights."""
    assembler, step = Assembler(), 0
    for number in range(updates):
        count = 44 + 9 * number
        records = make_records(count, trainer.setup.spec, trainer.actor.memory_size, seed=number)
        rows = np.arange(count)
        records = replace(records, done=(rows % 11 == 10) | (rows == count - 1))
        if trainer.in_groups:  # three agents in one, and a fourth alone
            agents = (rows % 4).astype(np.int32)
            records = replace(records, agent_id=agents, group_id=(agents < 3).astype(np.int32))
            records = replace(records, message=100 * number + rows // 4, done=records.done | (rows >= count - 4))
        experience = assembler.add(records)
        step += len(experience.steps)
        trainer.add(experience)
        report = trainer.update(trainer.take(), step)
    return report
