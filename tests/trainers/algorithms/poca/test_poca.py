import numpy as np
import pytest
import torch
from torch.testing import assert_close

import scenes
from fastagents.demo.recorder import record_demo
from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.algorithms.on_policy.maths import VALUE_LOSS
from fastagents_trainers.algorithms.on_policy.settings import OnPolicyHyperparameters
from fastagents_trainers.algorithms.on_policy.update_step import Rates
from fastagents_trainers.algorithms.poca.attention import LARGEST_SMALL_SET, GroupAttention
from fastagents_trainers.algorithms.poca.trainer import POCATrainer
from fastagents_trainers.algorithms.poca.update_step import BASELINE_LOSS, clipped_error
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.settings import MemorySettings, NetworkSettings, TrainerSettings
from harness import Bench, behavior
from made_records import make_records, vector_spec

CPU = torch.device("cpu")


def make_trainer(memory=None):
    torch.manual_seed(0)
    settings = TrainerSettings(
        trainer_type="poca",
        hyperparameters=OnPolicyHyperparameters(batch_size=16, buffer_size=16),
        network_settings=NetworkSettings(hidden_units=8, memory=memory),
    )
    trainer = POCATrainer(Setup(vector_spec(continuous=1), (False,), settings, CPU))
    for parameter in trainer.critic.parameters():
        parameter.data += 0.3 * torch.randn_like(parameter) * parameter.requires_grad
    return trainer


def pair(messages, **columns):
    """Two members of one group in lock step."""
    index = np.arange(2 * messages)
    return make_records(len(index), agent_id=index % 2, message=index // 2, group_id=np.ones(len(index)), **columns)


def batch_of(trainer, records, assembler=None):
    trainer.add((assembler or Assembler()).add(records))
    return RolloutBatch(trainer.take(), CPU)


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize("size", [1, 3, LARGEST_SMALL_SET + 1])
def test_pooling_a_group_equals_plain_self_attention(size, padded):
    torch.manual_seed(0)
    attention, members = GroupAttention(8), torch.randn(10, size, 8)
    for parameter in attention.parameters():
        parameter.data.normal_()
    padding = (torch.arange(size) > torch.randint(size, (10, 1))) & padded
    assert_close(attention.pool(members.transpose(0, 1), padding.T if padded else None), attention(members, padding))


def test_the_baseline_gains_nothing_beyond_epsilon():
    baselines, returns = torch.tensor([0.25, 2.0, -1.0]), torch.full((3,), 2.0)
    assert clipped_error(baselines, torch.zeros(3), returns, 0.5).tolist() == [1.75**2, 1.5**2, 9]


def test_only_the_baselines_of_its_mates_depend_on_an_action():
    def estimates(action):
        trainer = make_trainer()
        return trainer._estimate(batch_of(trainer, pair(2, done=[0, 0, 1, 1], continuous=[[action], [0], [0], [0]])))

    first, second = estimates(0), estimates(1)
    assert_close(first.values, second.values)
    assert torch.isclose(first.baselines, second.baselines).flatten().tolist() == [True, False, True, True]


def test_both_memories_of_each_member_carry_on_from_one_rollout_to_the_next():
    records, whole, split = pair(17, memory_size=6), *(make_trainer(MemorySettings(4, 6)) for _ in range(2))
    expected, assembler = whole.prepare(batch_of(whole, records))[0], Assembler()
    split.prepare(batch_of(split, records[:22], assembler))
    got = split.prepare(batch_of(split, records[22:], assembler))[0]
    assert_close(got.critic_memory, expected.critic_memory[[2, 3, 6, 7]])
    assert_close(got.baselines, expected.baselines.view(2, 16)[:, 8:].reshape(-1, 1))
    first, second = got.critic_memory.view(2, 2, 2, 6)  # [sequence, value or baseline, memory] of each member
    assert_close(first[:, 0], second[:, 0])
    assert not torch.allclose(first[:, 1], second[:, 1])


def test_sequences_in_a_minibatch_give_the_estimates_of_the_step_by_step_pass():
    trainer = make_trainer(MemorySettings(4, 6))
    records = pair(11, memory_size=6, done=np.arange(22) >= 20)
    batch = batch_of(trainer, records)
    targets, twin = trainer.prepare(batch)[0], make_trainer(MemorySettings(4, 6))
    values = twin._estimate(batch_of(twin, records)).values[batch.record]
    (losses,) = trainer.update_step.steps(batch, targets, Rates(1e-3, 0.2, 0.0), torch.randperm(6)[None])
    assert_close(losses[VALUE_LOSS], (targets.returns - values).square().mean())
    assert_close(losses[BASELINE_LOSS], (targets.returns - targets.baselines).square().mean())


def test_a_member_that_leaves_before_the_reward_learns_too(tmp_path):
    config = {"behaviors": {"Coop": behavior(trainer_type="poca", max_steps=6000)}}
    run = Bench(tmp_path).learn(config, scene="Coop")
    # Two members in three are paid. With the third at random, 0.87 is the most.
    assert run.mean_return("Coop", "group_returns") * 3 / 2 > 0.93
    assert run.summaries()[-1].group_reward > 0.5
    tags = {"Losses/Baseline Loss", "Policy/Extrinsic Baseline Estimate", "Environment/Group Cumulative Reward"}
    assert tags <= run.scalars("Coop").keys()


def test_agents_without_a_group_train_with_every_sensor_signal_and_cloning(tmp_path):
    demo = tmp_path / "expert.demo"
    record_demo(demo, scenes.KitchenSink, 64)
    small = {"network_settings": {"hidden_units": 8}}
    settings = behavior(
        trainer_type="poca",
        max_steps=300,
        summary_freq=100,
        hyperparameters={"buffer_size": 64, "num_epoch": 1},
        network_settings={"hidden_units": 8, "normalize": True, "memory": {"sequence_length": 4, "memory_size": 8}},
        reward_signals={"extrinsic": {}, "curiosity": small, "rnd": small, "gail": small | {"demo_path": str(demo)}},
        behavioral_cloning={"demo_path": str(demo), "num_epoch": 1},
    )
    run = Bench(tmp_path).learn({"behaviors": {"KitchenSink": settings}}, scene="KitchenSink")
    scalars = run.scalars("KitchenSink")
    for tag in ("Losses/Baseline Loss", "Losses/Pretraining Loss", "Policy/Gail Baseline Estimate", "Losses/RND Loss"):
        assert np.isfinite(list(scalars[tag].values())).all()
