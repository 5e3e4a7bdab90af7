import copy
from dataclasses import replace
from math import log

import numpy as np
import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from fake_graphs import HYBRID, MEMORY, FakeRecorder, train, trainer_of
from fastagents_trainers.algorithms.base.smoothness import Pairs, action_changes, shares
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.algorithms.on_policy.update_step import Rates
from fastagents_trainers.algorithms.ppo.fused import FusedStep
from fastagents_trainers.algorithms.ppo.update_step import EagerStep
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.devices import capture
from fastagents_trainers.export import steady
from fastagents_trainers.networks import Actor
from fastagents_trainers.settings import NetworkSettings
from made_records import make_records, vector_spec
from replay_games import CPU, Noise, make_trainer, minibatches_of, tensors_of

ACTIONS = [(2, ()), (0, (3, 3)), (2, (3, 2, 4))]


def shaken(module, size=0.5):
    for parameter in module.parameters():
        if parameter.requires_grad:
            parameter.data += size * torch.randn_like(parameter)
    return module


def test_the_changes_are_those_worked_out_on_paper(monkeypatch):
    """The action is the observation, and the two logits are 0 and the observation."""
    actor = Actor(vector_spec((1,), 1, (2,)), NetworkSettings(hidden_units=1))
    monkeypatch.setattr(actor.network_body, "mix", lambda x, goals: x)
    actor.action_model.continuous.mu.weight.data = tensor([[1.0]])
    actor.action_model.discrete.layers[0].weight.data = tensor([[0.0], [1.0]])

    def change(now, following, allowed=(True, True), done=False):
        obs = ((tensor([[value]]),) for value in (now, following))
        return action_changes(actor, Pairs(*obs, tensor([allowed]), shares(tensor([done]), None), None, 1)).tolist()

    assert change(0.0, log(3)) == pytest.approx([log(3) / 3 - 0.05, 0.25 - 0.05])
    assert change(0.0, 0.15)[0] == pytest.approx(0.05**2 / 0.2)
    assert change(3.0, 9.0)[0] == 0  # the game gets 1 both times
    assert change(0.0, log(3), allowed=(True, False))[1] == 0
    assert change(0.0, log(3), done=True) == [0, 0]


def test_with_memory_the_changes_are_those_of_playing_step_by_step():
    torch.manual_seed(0)
    actor = shaken(Actor(vector_spec(continuous=2), NetworkSettings(hidden_units=8, **MEMORY), squashed=True))
    obs, first = torch.randn(2, 5, 3), torch.randn(2, 6)
    memory, actions = first, []
    for step in obs.unbind(1):
        encoding, memory = actor.network_body.forward([step], None, memory)
        actions.append(actor.action_model.continuous.forward(encoding).mean.tanh())
    moves = torch.stack(actions, 1).diff(dim=1).abs().flatten(0, 1)
    real = tensor([1.0, 1, 1, 1, 1, 1, 0, 0])
    now, following = (obs[:, :-1].flatten(0, 1),), (obs[:, 1:].flatten(0, 1),)
    pairs = Pairs(now, following, torch.ones(8, 0, dtype=torch.bool), shares(torch.zeros(8), real), first, 4)
    assert_close(action_changes(actor, pairs), torch.where(moves < 0.1, moves**2 / 0.2, moves - 0.05)[:6].mean(0))


@pytest.mark.parametrize("network", [{}, MEMORY])
@pytest.mark.parametrize("shared_critic", [False, True])
@pytest.mark.parametrize("actions", ACTIONS)
def test_the_fused_step_of_ppo_is_the_eager_one(actions, shared_critic, network):
    spec = vector_spec((3,), *actions)
    trainer = make_trainer("ppo", spec, {"shared_critic": shared_critic, "buffer_size": 16}, network)
    trainer.smoothness = 0.7
    shaken(trainer.networks)
    masks = np.random.default_rng(1).random((49, sum(actions[1]))) < 0.8
    records = make_records(49, spec, action_mask=masks, done=np.arange(49) % 7 == 6)
    trainer.add(Assembler().add(replace(records, memory=torch.randn(49, trainer.actor.memory_size).numpy())))
    batch = RolloutBatch(trainer.take(), CPU)
    targets = trainer.prepare(batch)[0]
    targets.advantage.zero_()  # so that it cannot hide the smaller gradient
    order = torch.randperm(12).view(3, 4) if network else torch.randperm(42)[:32].view(2, 16)
    twin = copy.deepcopy((trainer.actor, trainer.critic, trainer.optimizer))
    eager, fused = EagerStep(*twin, 0.7), trainer.update_step
    for _ in zip(*(one.steps(batch, targets, Rates(1e-4, 0.2, 0), order) for one in (eager, fused)), strict=True):
        assert twin[0].network_body.stack.layers[0].weight.grad.abs().max() > 1e-5
        for reference, parameter in zip(twin[0].parameters(), trainer.actor.parameters(), strict=True):
            if parameter.requires_grad:
                assert_close(fused.actor.adam.gradient_of(parameter), reference.grad, rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("actions", ACTIONS)
def test_the_fused_step_of_sac_is_the_eager_one(actions):
    def learned(fuses, smoothness):
        trainer = make_trainer("sac", vector_spec((3,), *actions), {"init_entcoef": 0.3})
        trainer.smoothness, trainer.fuses = smoothness, fuses
        shaken(trainer.actor, 0.2), shaken(trainer.networks.log_alpha)
        Noise(trainer).deliver(100)
        trainer.update(trainer.take(), 0)
        rows, noise = trainer.buffer.draw(32), torch.randn(32, actions[0]) / 3
        for part in [slice(32)] if fuses else [slice(16), slice(16, 32)]:
            numbers = range(len(noise[part]) // 16)
            trainer.learn(minibatches_of(trainer, trainer.buffer.gather(rows[:, part]), numbers), noise[part])
        return tensors_of(trainer)

    fused = learned(True, 0.7)
    assert_close(fused, learned(False, 0.7), rtol=1e-4, atol=1e-5)
    with pytest.raises(AssertionError):
        assert_close(fused, learned(True, 0), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("case", ["ppo_memory", "ppo_sensors", "sac", "sac_memory", "poca_groups"])
def test_captured_updates_equal_eager_ones(case, monkeypatch, caplog):
    def trained(smoothness):
        trainer = trainer_of(case)
        trainer.smoothness = smoothness
        train(trainer)
        return tensors_of(trainer)

    monkeypatch.setattr(FakeRecorder, "replays", 0)
    monkeypatch.setattr(FusedStep, "suits", lambda *_: False)
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
    eager, plain = trained(1.0), trained(0.0)
    monkeypatch.setitem(capture.RECORDERS, "cpu", FakeRecorder)
    assert_close(trained(1.0), eager, rtol=1e-3, atol=1e-4)
    assert FakeRecorder.replays >= 6
    assert not caplog.messages
    with pytest.raises(AssertionError):
        assert_close(plain, eager, rtol=1e-3, atol=1e-4)


@pytest.fixture
def quick_auto(monkeypatch):
    monkeypatch.setattr("fastagents_trainers.algorithms.auto.trainer._WARM_UP", 50)
    monkeypatch.setattr("fastagents_trainers.algorithms.auto.trainer._LONG_WARM_UP", 50)
    monkeypatch.setattr("fastagents_trainers.devices.products.uses_bfloat16", lambda _: False)


def after_learning(kind, smoothness, reward_scale=1, network=()):
    """Returns a shaken policy's changes on the random observations that it has learnt from."""
    hyper = {"learning_rate": 0.02, "steps_per_update": 4}
    trainer, records = make_trainer(kind, HYBRID, hyper, network), make_records(161, HYBRID, 6 if network else 0)
    trainer.smoothness = smoothness
    shaken(trainer.actor)
    trainer.add(Assembler().add(replace(records, reward=records.reward * reward_scale)))
    trainer.update(trainer.take(), 160)
    obs, allowed = torch.from_numpy(records.obs[0]), torch.ones(160, 5, dtype=torch.bool)
    memory = torch.zeros(160, 6) if network else None
    pairs = Pairs((obs[:-1],), (obs[1:],), allowed, shares(torch.zeros(160), None), memory, 1)
    return action_changes(trainer.actor, pairs).detach()


@pytest.mark.parametrize(("kind", "network"), [("sac", {}), ("auto", {}), ("auto", MEMORY)])
def test_learning_lessens_the_change_of_both_kinds_of_action(kind, network, quick_auto):
    smooth, plain = (after_learning(kind, smoothness, network=network) for smoothness in (1, 0))
    assert smooth[:2].sum() < plain[:2].sum()
    assert smooth[2:].sum() < plain[2:].sum()


def test_the_scale_of_rewards_changes_nothing_for_auto(quick_auto):
    assert_close(after_learning("auto", 1, 1024), after_learning("auto", 1), rtol=1e-2, atol=1e-4)


def test_the_captured_step_of_auto_is_the_eager_one(quick_auto, monkeypatch, caplog):
    monkeypatch.setattr("fastagents_trainers.algorithms.auto.trainer.Pipeline", lambda *_: None)  # as on a GPU
    eager = after_learning("auto", 1)
    monkeypatch.setattr(FakeRecorder, "replays", 0)
    monkeypatch.setitem(capture.RECORDERS, "cpu", FakeRecorder)
    assert_close(after_learning("auto", 1), eager, rtol=1e-2, atol=1e-4)
    assert FakeRecorder.replays > 20
    assert not caplog.messages


@pytest.mark.parametrize("squashed", [False, True])
def test_steadying_narrows_the_distributions_around_the_same_actions(squashed):
    torch.manual_seed(0)
    before, encoding = shaken(Actor(HYBRID, NetworkSettings(hidden_units=8), squashed), 0.1), torch.randn(20, 8)
    after = copy.deepcopy(before)
    steady(after, 0.5)
    wide, narrow = (actor.action_model.continuous.forward(encoding) for actor in (before, after))
    assert_close(narrow.mean, wide.mean)
    assert_close(narrow.std, wide.std * 0.02**0.5)
    soft, sharp = (actor.action_model.discrete.forward(encoding, None) for actor in (before, after))
    assert_close(sharp.softmax(2), (soft * 10**0.5).softmax(2))


def test_only_the_model_for_unity_is_steadied():
    trainer = make_trainer("ppo", HYBRID)
    weights, acting, plain = trainer.weights(), trainer.acting_model(), trainer.unity_model((3, 0, 0))
    trainer.smoothness = 0.5
    assert trainer.unity_model((3, 0, 0)) == trainer.unity_model((3, 0, 0), weights) != plain
    assert trainer.acting_model() == trainer.acting_model(weights) == acting
    assert_close(trainer.weights(), weights, rtol=0, atol=0)
