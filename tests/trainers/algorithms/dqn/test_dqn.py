"""DQN's goal, exploration, target network and exported model."""

import numpy as np
import onnxruntime
import pytest
import torch

from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.dqn.losses import loss
from fastagents_trainers.algorithms.off_policy.batch import ReplayBatch
from fastagents_trainers.settings import RewardSignalSettings, RNDSettings
from made_records import vector_spec
from replay_games import Noise, make_trainer, minibatches_of

SPEC = vector_spec((1,), 0, (3, 2))
MASK = [1, 1, 0, 1, 1]


def set_values(layers, *values):
    for layer, branch in zip(layers, values, strict=True):
        layer.weight.data.zero_()
        layer.bias.data.copy_(torch.tensor(branch))


def one_row(done):
    obs, action_mask = (torch.zeros(1, 1),), torch.tensor([MASK]).bool()
    taken = torch.tensor([[0, 1]])
    return ReplayBatch(
        obs, obs, ~action_mask, action_mask, torch.zeros(1, 0), taken, torch.ones(1), torch.tensor([done])
    )


@pytest.mark.parametrize(("done", "goal"), [(0.0, 1 + 0.5 * (20 + 40) / 2), (1.0, 1.0)])
def test_the_online_network_picks_among_allowed_choices_and_the_target_values_them(done, goal):
    trainer = make_trainer("dqn", SPEC, {"gamma": 0.5})
    set_values(trainer.actor.head.layers, [1, 2, 3], [5, 4])
    set_values(trainer.target.head.layers, [90, 20, 30], [40, 80])
    minibatches = minibatches_of(trainer, one_row(done))
    error, _ = loss(trainer.actor, trainer.target, minibatches.batch, minibatches.reward, minibatches.discount)
    assert error.item() == pytest.approx(((1 - goal) ** 2 + (4 - goal) ** 2) / 4)


def test_each_signal_has_its_own_value_and_gamma():
    signals = {"extrinsic": RewardSignalSettings(0.5), "rnd": RNDSettings(0.25)}
    trainer = make_trainer("dqn", SPEC, reward_signals=signals)
    set_values(trainer.actor.head.layers, [1, 2, 3], [5, 4])
    set_values(trainer.actor.shares.layers, [10, 0, 0, 0, 20])
    values = trainer.actor.values_of(torch.zeros(1, 8), torch.tensor([[0, 1]]))
    assert values.tolist() == [[[-9, -16], [10, 20]]]
    assert trainer.rewards.discount(one_row(0.0)).tolist() == [[0.5, 0.25]]
    assert trainer.rewards.discount(one_row(1.0)).tolist() == [[0.0, 0.25]]


def run(model, rows, **feed):
    session = onnxruntime.InferenceSession(model)
    feed |= {"action_masks": np.tile(np.float32(MASK), (rows, 1))}
    feed[session.get_inputs()[0].name] = np.zeros((rows, 1), np.float32)
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, feed), strict=True))


@pytest.mark.parametrize(("schedule", "step", "chance"), [("linear", 0, 1), ("linear", 75, 0.4), ("constant", 75, 1)])
def test_exploration_follows_its_schedule_and_the_mask(schedule, step, chance):
    hyper = {"exploration_schedule": schedule, "exploration_initial_eps": 1.0, "exploration_final_eps": 0.2}
    trainer = make_trainer("dqn", SPEC, hyper, max_steps=100)
    set_values(trainer.actor.head.layers, [1, 2, 3], [5, 4])
    trainer.start(step, None)
    noise = np.random.default_rng(0).gumbel(size=(8000, 5)).astype(np.float32)
    choices = run(trainer.acting_model(), 8000, gumbel_noise=noise)["discrete"]
    assert choices[:, 0].max() == 1
    assert (choices != [1, 0]).mean(0) == pytest.approx([chance / 2] * 2, abs=0.02)
    assert run(trainer.acting_model(), 1, gumbel_noise=0 * noise[:1])["discrete"].tolist() == [[1, 0]]


def test_the_exported_model_is_greedy_in_every_package():
    trainer = make_trainer("dqn", SPEC)
    set_values(trainer.actor.head.layers, [-50.001, -50, 3], [5.001, 5])
    outputs = run(trainer.unity_model((3, 0, 0)), 200)
    assert (outputs["discrete_actions"] == [1, 0]).all()
    assert (outputs["deterministic_discrete_actions"] == [1, 0]).all()
    assert np.exp(run(trainer.unity_model((1, 0, 0)), 1)["action"][0]) == pytest.approx([0, 1, 0, 1, 0], abs=1e-6)


@pytest.mark.parametrize("fuses", [False, True])
def test_the_target_is_copied_at_each_interval(fuses):
    trainer = make_trainer("dqn", SPEC, {"tau": 0.0, "steps_per_update": 4, "target_update_interval": 40})
    trainer.fuses = fuses
    Noise(trainer).deliver(50)
    online, target = trainer.actor.head.layers[0], trainer.target.head.layers[0]
    trainer.update(trainer.take(), 40)  # nine gradient steps
    assert online.bias.any()
    assert not target.bias.any()
    trainer.update([], 44)
    assert torch.equal(online.bias, target.bias)


def test_continuous_actions_are_refused():
    with pytest.raises(UserError, match=r"2 continuous ones\. Use sac or ppo"):
        make_trainer("dqn", vector_spec((1,), 2, (3,)))
