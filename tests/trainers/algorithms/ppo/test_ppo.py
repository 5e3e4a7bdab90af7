import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import fake_graphs
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.on_policy import maths
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.algorithms.on_policy.maths import POLICY_LOSS, VALUE_LOSS
from fastagents_trainers.algorithms.on_policy.update_step import Rates, evaluate
from fastagents_trainers.algorithms.ppo.fused import FusedStep
from fastagents_trainers.algorithms.ppo.settings import PPOHyperparameters
from fastagents_trainers.algorithms.ppo.trainer import PPOTrainer
from fastagents_trainers.algorithms.ppo.update_step import EagerStep
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.fused import WideStack
from fastagents_trainers.settings import (
    CuriositySettings,
    MemorySettings,
    NetworkSettings,
    RewardSignalSettings,
    TrainerSettings,
)
from made_records import make_records, vector_spec

CPU = torch.device("cpu")
SPEC = vector_spec(continuous=1)


def make_trainer(spec=SPEC, memory=None, signals=None, normalize=False, horizon=64, **hyper):
    torch.manual_seed(0)
    settings = TrainerSettings(
        hyperparameters=PPOHyperparameters(**{"batch_size": 16, "buffer_size": 16} | hyper),
        network_settings=NetworkSettings(hidden_units=8, normalize=normalize, memory=memory),
        reward_signals=signals or {"extrinsic": RewardSignalSettings(gamma=0.5)},
        time_horizon=horizon,
    )
    return PPOTrainer(Setup(spec, (False,) * len(spec.observation_specs), settings, CPU))


def batch_of(trainer, records, assembler=None):
    trainer.add((assembler or Assembler()).add(records))
    return RolloutBatch(trainer.take(), CPU)


@pytest.mark.parametrize(("interrupted", "expected"), [(True, [6.0, 5.0]), (False, [1.0, 5.0])])
def test_a_time_limit_bootstraps_but_death_does_so_only_for_curiosity(interrupted, expected):
    signals = {"extrinsic": RewardSignalSettings(gamma=0.5), "curiosity": CuriositySettings(gamma=0.5)}
    trainer = make_trainer(signals=signals)
    for head in trainer.critic.value_heads.layers:
        head.weight.data.zero_(), head.bias.data.fill_(10)
    records = make_records(2, reward=[7, 1], done=[False, True], interrupted=[False, interrupted])
    assert trainer.prepare(batch_of(trainer, records))[0].returns.tolist() == [expected]


def test_the_doubling_scan_equals_the_plain_recurrence():
    torch.manual_seed(0)
    terms, decay = torch.randn(100, 2), torch.rand(100, 2)
    decay[[4, 5, 42, 79, 99]] = 0
    expected = terms.clone()
    for t in reversed(range(99)):
        expected[t] += decay[t] * expected[t + 1]
    assert_close(maths.discounted_sums(terms, decay, 37), expected)


@pytest.mark.parametrize("kind", ["plain", "memory", "wide"])
@pytest.mark.parametrize("shared_critic", [False, True])
@pytest.mark.parametrize(("continuous", "branches"), [(3, ()), (0, (4,)), (0, (3, 2, 4)), (2, (3, 3))])
def test_the_fused_step_has_the_gradients_and_the_effect_of_the_eager_one(
    continuous, branches, shared_critic, kind, monkeypatch
):
    memory = MemorySettings(4, 6) if kind == "memory" else None
    if kind == "wide":
        if not torch.backends.mkl.is_available():
            pytest.skip("oneDNN only stands in for MKL")
        monkeypatch.setattr("fastagents_trainers.devices.products.uses_bfloat16", lambda _: False)
        monkeypatch.setattr("fastagents_trainers.fused.body.make_stack", lambda layers, _: WideStack(layers))
    spec = vector_spec((3, 2), continuous, branches)
    signals = {"extrinsic": RewardSignalSettings(), "curiosity": CuriositySettings()}
    trainer = make_trainer(spec, memory, signals=signals, normalize=True, shared_critic=shared_critic)
    for parameter in trainer.networks.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    action_mask = np.random.default_rng(1).random((49, sum(branches))) < 0.7
    records = make_records(49, spec, action_mask=action_mask)
    if memory:  # episodes of six steps, so that every other sequence is half padding
        records = replace(records, done=np.arange(49) % 7 == 6, memory=torch.randn(49, 6).numpy())
    batch = batch_of(trainer, records)
    targets, rates, order = (
        trainer.prepare(batch)[0],
        Rates(1e-3, 0.2, 0.05),
        torch.randperm(12 if memory else 48).view(3, -1),
    )
    twin = copy.deepcopy((trainer.actor, trainer.critic, trainer.optimizer))
    eager, fused = EagerStep(*twin), trainer.update_step
    assert isinstance(fused, FusedStep)
    pairs = [
        pair
        for pair in zip(twin[2].param_groups[0]["params"], trainer.networks.parameters(), strict=True)
        if pair[0].requires_grad
    ]
    for expected, got in zip(*(d.steps(batch, targets, rates, order) for d in (eager, fused)), strict=True):
        assert_close(got, expected)
        for reference, parameter in pairs:
            network = fused.actor if parameter in set(trainer.actor.parameters()) else fused.critic
            assert_close(network.adam.gradient_of(parameter), reference.grad, rtol=1e-4, atol=1e-6)
            assert_close(parameter, reference, rtol=0, atol=1e-5)


@pytest.mark.parametrize("smoothness", [0, 0.5])
def test_with_every_sensor_two_threads_end_where_one_does(smoothness):
    def trained(threads):
        torch.manual_seed(0)
        trainer = fake_graphs.trainer_of("ppo_sensors")
        trainer.smoothness = smoothness
        assert isinstance(trainer.update_step, EagerStep)
        torch.set_num_threads(threads)
        return fake_graphs.train(trainer, 1), trainer.networks.state_dict()

    assert_close(trained(2), trained(1), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("threads", [2, 3])
def test_actor_and_critic_on_their_own_threads_end_where_one_thread_does(threads):
    def trained(count):
        torch.set_num_threads(count)
        trainer = make_trainer(batch_size=4, buffer_size=120)
        trainer.add(Assembler().add(make_records(121)))
        report = trainer.update(trainer.take(), 0)
        assert torch.get_num_threads() == count
        return report, trainer.networks.state_dict()

    alone = trained(1)
    assert len(alone[0][VALUE_LOSS]) == 90
    assert_close(trained(threads), alone)


def test_steps_of_older_weights_are_anchored_at_the_present_ones():
    trainer = make_trainer()
    trainer.version = 1
    batch = batch_of(trainer, make_records(41, version=np.arange(41) >= 10))
    targets = trainer.prepare(batch)[0]
    now = evaluate(trainer.actor, batch.inputs(torch.arange(40)), 1).log_probs
    assert_close(targets.anchor_log_probs, torch.cat([now[:10], batch.log_probs[10:]]))
    fresh = make_trainer()
    plain = fresh.prepare(batch_of(fresh, make_records(41)))[0].advantage
    assert_close(targets.advantage[:10], plain[:10] * (now[:10] - batch.log_probs[:10]).exp().clamp(max=2))
    assert_close(targets.advantage[10:], plain[10:])


def test_each_agent_keeps_its_own_critic_memory_from_one_rollout_to_the_next():
    trainer, assembler = make_trainer(memory=MemorySettings(4, 6)), Assembler()
    records = make_records(34, memory_size=6, agent_id=np.arange(34) % 2)
    trainer.prepare(batch_of(trainer, records[:18], assembler))
    memory = trainer.prepare(batch_of(trainer, records[18:], assembler))[0].critic_memory
    for agent in (0, 1):
        for piece, seen in enumerate((8, 12)):
            obs = torch.from_numpy(records.obs[0][agent::2][:seen])
            assert_close(memory[2 * agent + piece], trainer.critic.values([obs], None, seen)[1][0])


def test_an_update_takes_whole_minibatches_in_each_epoch():
    trainer = make_trainer(num_epoch=3)
    trainer.add(Assembler().add(make_records(41)))
    report = trainer.update(trainer.take(), 0)
    assert len(report[VALUE_LOSS]) == 3 * 2
    assert min(report[POLICY_LOSS]) >= 0


def test_a_buffer_smaller_than_a_batch_waits_for_one_batch():
    trainer, assembler = make_trainer(batch_size=50, buffer_size=10), Assembler()
    trainer.add(assembler.add(make_records(41)))
    assert not trainer.due(40)
    trainer.add(assembler.add(make_records(40)))
    assert trainer.due(80)


def test_training_goes_on_from_a_checkpoint_as_if_it_had_never_stopped():
    def update(trainer, seed):
        torch.manual_seed(seed)
        trainer.add(Assembler().add(make_records(41, seed=seed, done=np.arange(41) == 40, version=[9] * 41)))
        trainer.update(trainer.take(), 0)

    first, second = make_trainer(normalize=True), make_trainer(normalize=True)
    update(first, 1)
    assert state.load(second.modules(), copy.deepcopy(state.save(first.modules()))) == []
    update(first, 2), update(second, 2)
    assert_close(second.networks.state_dict(), first.networks.state_dict())


def test_differences_name_a_changed_network_but_not_an_added_signal():
    trainer = make_trainer()
    saved = state.save(trainer.modules())
    curious = make_trainer(signals={"extrinsic": RewardSignalSettings(), "curiosity": CuriositySettings()})
    assert state.differences(curious.modules(), saved) == []
    wider = replace(trainer.setup.settings, network_settings=NetworkSettings(hidden_units=9))
    found = state.differences(PPOTrainer(replace(trainer.setup, settings=wider)).modules(), saved)
    assert found == ["Policy", "Optimizer:critic"]


@pytest.mark.parametrize("memory", [None, MemorySettings(sequence_length=4, memory_size=4)])
def test_kl_and_clip_fraction_show_how_far_an_update_went(memory):
    def measures(learning_rate):
        trainer = make_trainer(memory=memory, learning_rate=learning_rate, buffer_size=128)
        trainer.version = 1  # the made log-probabilities are not the policy's, so the clip must be anchored afresh
        trainer.add(Assembler().add(make_records(130, memory_size=4 if memory else 0)))
        report = trainer.update(trainer.take(), 0)
        return report["Policy/KL Divergence"] + report["Policy/Clip Fraction"]

    assert measures(0.0) == pytest.approx([0, 0], abs=1e-6)
    assert min(measures(0.1)) > 0.001
