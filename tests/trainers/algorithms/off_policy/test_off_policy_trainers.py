"""What SAC and DQN share: the number of gradient steps, the fast path, checkpoints and padding."""

import copy
import logging

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from fastagents_comms.specs import Demonstrations
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.off_policy.quota import Quota
from fastagents_trainers.settings import CloningSettings, CuriositySettings, MemorySettings, RewardSignalSettings
from made_records import vector_spec
from replay_games import Noise, make_trainer, minibatches_of, tensors_of

CHOICES = vector_spec((3, 2), 0, (3, 2))
HYBRID = vector_spec((3,), 2, (2, 4))
TWO_SIGNALS = {"extrinsic": RewardSignalSettings(0.9, 2.0), "curiosity": CuriositySettings(0.8, 0.1)}
MEMORY = {"memory": MemorySettings(4, 6)}


def adam_steps(optimizer):
    (count,) = {int(moments["step"]) for moments in optimizer.state.values()}
    return count


@pytest.mark.parametrize(("ratio", "warm_up", "first"), [(10, 0, 0), (0.5, 30, 0), (7.5, 100, 0), (4, 50, 1003)])
def test_the_quota_is_the_loop_of_ml_agents(ratio, warm_up, first):
    quota, count = Quota(ratio, warm_up, first), int(max(1, first / ratio))
    for step in range(first, first + 400, 5):
        before = count
        while (step - warm_up) / count > ratio:
            count += 1
        assert quota.take(step) == range(before, count)


@pytest.mark.parametrize("kind", ["sac", "dqn"])
def test_policy_and_signals_take_exactly_the_steps_asked_for(kind):
    hyper = {"steps_per_update": 4, "reward_signal_steps_per_update": 20, "buffer_init_steps": 100}
    trainer = make_trainer(kind, CHOICES, hyper, reward_signals=TWO_SIGNALS, max_steps=300)
    game = Noise(trainer)
    assert "Losses/Value Loss" not in game.update(60)
    report = game.update(200)
    assert {"Policy/Curiosity Reward", "Policy/Curiosity Value", "Losses/Curiosity Forward Loss"} <= set(report)
    assert trainer.due(301)
    game.update(200)
    assert game.step > 300
    assert not trainer.due(game.step)
    optimizers = [module for module in trainer.modules().values() if isinstance(module, torch.optim.Adam)]
    assert {adam_steps(optimizer) for optimizer in optimizers} == {49}
    assert adam_steps(trainer.signals["curiosity"].optimizer) == 9


def test_a_stop_ends_an_update_early():
    trainer = make_trainer("sac", CHOICES)
    trainer.stopping.set()
    Noise(trainer).update()
    assert trainer.gradient_steps == 0


@pytest.mark.parametrize(
    ("kind", "spec", "keys"),
    [
        ("sac", vector_spec((3, 2), 3), {}),
        ("sac", vector_spec((3,), 1), {"reward_signals": TWO_SIGNALS}),
        ("sac", vector_spec((3,), 0, (3, 3)), {}),
        ("sac", CHOICES, {"reward_signals": TWO_SIGNALS}),
        ("sac", HYBRID, {"reward_signals": TWO_SIGNALS}),
        ("dqn", vector_spec((3,), 0, (4,)), {}),
        ("dqn", CHOICES, {}),
    ],
)
def test_the_fused_steps_are_the_eager_ones(kind, spec, keys):
    """Adam's first moments are sums of gradients, so equal checkpoints mean equal gradients."""
    results = []
    for fuses in (True, False):
        trainer = make_trainer(kind, spec, {"learning_rate": 0.01, "tau": 0.3}, {"normalize": True}, **keys)
        assert trainer.fuses
        if gaussian := trainer.actor.action_model.continuous:
            gaussian.log_sigma.bias.data[0] = 2.001  # clips some rows; at the bound itself, torch releases disagree
        game = Noise(trainer)
        game.deliver(100)
        trainer.update(trainer.take(), 0)
        trainer.fuses, rows = fuses, trainer.buffer.draw(3 * 16)
        noise = torch.randn(3 * 16, spec.action_spec.continuous_size) / 3
        total = 0
        for first, last in [(0, 3)] if fuses else [(0, 1), (1, 2), (2, 3)]:
            part = slice(16 * first, 16 * last)
            minibatches = minibatches_of(trainer, trainer.buffer.gather(rows[:, part]), range(first + 1, last + 1))
            total += trainer.learn(minibatches, noise[part]) if kind == "sac" else trainer.learn(minibatches)
        results.append(tensors_of(trainer) | {"statistics": total} | trainer.extra_state().get("log_alpha", {}))
    assert_close(*results, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("kind", ["sac", "dqn"])
@pytest.mark.parametrize("network", [{"normalize": True}, MEMORY])
def test_a_resumed_trainer_takes_the_same_steps(kind, network, tmp_path):
    hyper = {"save_replay_buffer": True, "steps_per_update": 5}
    first, second = (make_trainer(kind, CHOICES, hyper, network) for _ in range(2))
    game = Noise(first)
    game.update()
    game.deliver(20)
    state.load(second.modules(), copy.deepcopy(state.save(first.modules())))
    second.load_extra_state(first.extra_state())
    first.save_data(tmp_path)
    second.start(game.step, tmp_path)
    assert len(second.buffer) == game.step
    for trainer in (first, second):
        trainer.prepare(game.step, 0.01)
        rows = trainer.buffer.single_steps(trainer.buffer.ring.steps[torch.arange(16).numpy()])
        trainer.learn(minibatches_of(trainer, trainer.buffer.gather(rows), rows=rows))
    assert_close(tensors_of(first), tensors_of(second))


def test_a_resume_without_the_buffer_refills_it_first(tmp_path, caplog):
    trainer = make_trainer("sac", CHOICES, {"buffer_init_steps": 100, "steps_per_update": 10})
    (tmp_path / "last_replay_buffer.hdf5").touch()
    with caplog.at_level(logging.INFO):
        trainer.start(5000, tmp_path)
    assert "hdf5 is not read" in caplog.text
    assert "after 100 new steps" in caplog.text
    game = Noise(trainer, 5000)
    game.update(100)
    assert trainer.gradient_steps == 0
    trainer.update([], 5200)
    assert trainer.gradient_steps == 10


def test_the_entropy_coefficient_is_resumed_but_not_inherited(tmp_path):
    old = make_trainer("sac", HYBRID, {"init_entcoef": 0.01})
    for folder, wanted in [(tmp_path, 0.01), (None, 0.5)]:
        new = make_trainer("sac", HYBRID, {"init_entcoef": 0.5})
        new.load_extra_state(old.extra_state())
        new.start(0, folder)
        assert torch.cat(list(new.networks.log_alpha.parameters())).exp().tolist() == pytest.approx([wanted] * 3)


def test_an_entropy_coefficient_of_zero_stays_zero():
    trainer = make_trainer("sac", HYBRID, {"init_entcoef": 0.0})
    assert Noise(trainer).update()["Policy/Continuous Entropy Coeff"] == [0.0]
    assert all(tensor.isfinite().all() for tensor in trainer.weights().values())


def test_hybrid_sac_rewards_entropy_and_counts_q_once():
    """With Q = 3 and V = 0 everywhere, V's goal is minus the policy loss."""
    trainer = make_trainer("sac", vector_spec((3,), 2, (4,)), {"learning_rate": 0.0})
    networks = trainer.networks
    for network, output in [(networks.q.q1_network, 3.0), (networks.q.q2_network, 3.0), (networks.value, 0.0)]:
        network.value_heads.layers[0].weight.data.zero_()
        network.value_heads.layers[0].bias.data.fill_(output)
    Noise(trainer).deliver(50)
    trainer.update(trainer.take(), 0)
    trainer.fuses = False
    policy, value, *_ = trainer.learn(minibatches_of(trainer, trainer.buffer.gather(trainer.buffer.draw(1)))).tolist()
    assert value == pytest.approx(policy**2 / 2, rel=1e-5)


@pytest.mark.parametrize(("kind", "spec"), [("sac", HYBRID), ("dqn", CHOICES)])
def test_padding_teaches_nothing(kind, spec):
    results = []
    for junk in (0.0, 7.0):
        trainer = make_trainer(kind, spec, network=MEMORY)
        Noise(trainer).deliver(100)
        trainer.update(trainer.take(), 0)
        rows = trainer.buffer.draw(8)
        batch = trainer.buffer.gather(rows)
        padding = batch.real == 0
        assert padding.any()
        for column in (*batch.obs, *batch.next_obs, batch.reward, batch.continuous):
            column[padding] = junk
        trainer.learn(minibatches_of(trainer, batch, rows=rows))
        results.append(tensors_of(trainer))
    assert_close(*results)


def test_the_next_encoding_carries_the_memory_of_the_steps_before():
    trainer = make_trainer("dqn", CHOICES, network=MEMORY)
    Noise(trainer).deliver(100)
    trainer.update(trainer.take(), 0)
    batch, body, memory = trainer.buffer.gather(trainer.buffer.draw(8)), trainer.actor.network_body, torch.randn(8, 6)
    now, following = (
        body(batch.obs, None, memory, 4)[0].view(8, 4, -1),
        batch.next_encoding(body, memory).view(8, 4, -1),
    )
    real = batch.real.view(8, 4)[:, 1:].bool()
    assert_close(following[:, :-1][real], now[:, 1:][real])


@pytest.mark.parametrize("kind", ["sac", "dqn"])
def test_cloning_follows_every_gradient_step(kind):
    spec, rows = vector_spec((3,), 0, (3,)), np.arange(32)
    obs = np.random.default_rng(0).standard_normal((33, 3), np.float32)
    shown = Demonstrations(
        spec, (obs,), rows, np.zeros((32, 0), np.float32), np.full((32, 1), 2), np.zeros(32, np.float32), rows == 31
    )
    cloning = CloningSettings("lap", strength=20.0, num_epoch=1)
    trainer = make_trainer(kind, spec, {"steps_per_update": 2}, demos={"lap": shown}, behavioral_cloning=cloning)
    losses = Noise(trainer).update()["Losses/Pretraining Loss"]
    assert adam_steps(trainer.cloning.optimizer) == 2 * trainer.gradient_steps == 2 * len(losses)
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize(("kind", "spec"), [("sac", HYBRID), ("dqn", CHOICES)])
def test_a_gradient_step_reads_nothing_back_and_mixes_no_devices(kind, spec):
    """The meta device has shapes but no values, so reading one fails. The buffer stays in main memory."""
    trainer = make_trainer(kind, spec, network={"normalize": True}, device=torch.device("meta"))
    Noise(trainer).deliver(50)
    trainer.buffer.add(*trainer.take())
    assert trainer.learn(minibatches_of(trainer, trainer.buffer.gather(trainer.buffer.draw(16)))).is_meta
