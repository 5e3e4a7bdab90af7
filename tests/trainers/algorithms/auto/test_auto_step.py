"""The gradient step of auto, against autograd and against answers worked out on paper."""

import copy

import pytest
import torch
from torch.testing import assert_close

from fastagents_trainers.algorithms.auto import trainer as auto
from fastagents_trainers.algorithms.auto import update_step
from fastagents_trainers.algorithms.auto.fused import FlatNetworks
from fastagents_trainers.algorithms.auto.networks import Critics
from fastagents_trainers.algorithms.auto.policy import INERTIA, TEMPERATURE
from fastagents_trainers.algorithms.auto.returns import multi_step_returns
from fastagents_trainers.networks.continuous import log_tanh_slope
from fastagents_trainers.settings import MemorySettings, RewardSignalSettings, RNDSettings
from made_records import vector_spec
from replay_games import Noise, make_trainer

SPACES = {
    "continuous": vector_spec(continuous=2),
    "discrete": vector_spec(branches=(3, 2)),
    "hybrid": vector_spec(continuous=1, branches=(2, 3)),
}


def test_returns_sum_three_steps_and_stop_at_an_end_a_time_limit_or_padding():
    reward = torch.tensor([[1.0, 2, 4, 8], [1, 2, 2, 2], [1, 2, 2, 2]])[:, :, None]
    discount = torch.tensor([[0.5] * 4, [0.5, 0, 0, 0], [0.5] * 4])[:, :, None]  # goes on; ends; is cut off
    returns = multi_step_returns(reward, discount, torch.tensor([[1, 1, 1, 1], [1, 1, 0, 0], [1, 1, 0, 0]]))
    assert returns.reward[0, :, 0].tolist() == [3, 6, 8, 8]
    assert returns.discount[0, :, 0].tolist() == [0.125, 0.125, 0.25, 0.5]
    assert returns.ahead[0].tolist() == [2, 2, 1, 0]
    assert returns.reward[1:, 0, 0].tolist() == [2, 2]
    assert returns.discount[1:, 0, 0].tolist() == [0, 0.25]
    assert returns.ahead[1:, 0].tolist() == [1, 1]


def test_rescaling_changes_no_value():
    critics, x = Critics(3, SPACES["discrete"].action_spec, 2, 8, 0), torch.randn(5, 3)

    def values(network):
        outputs = network(x).view(5, 2, 6) * critics.deviation[:, None]
        return outputs + critics.mean[:, None] * (torch.arange(6) == 0)

    critics.rescale(torch.tensor([3.0, 0]), torch.tensor([4.0, 0]), torch.tensor([1.0, 0.5]))
    assert (critics.mean.tolist(), critics.deviation.tolist()) == ([3, 0], [2, 0.5])
    before = values(critics.online[0]), values(critics.target[0])
    critics.rescale(torch.tensor([103.0, -1]), torch.tensor([9.0, 2]), torch.zeros(2))
    assert critics.mean[0] == pytest.approx(33)
    assert_close((values(critics.online[0]), values(critics.target[0])), before, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("precision", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.1)])
def test_the_fused_network_computes_what_the_module_does(precision, tolerance):
    torch.manual_seed(0)
    networks = Critics(3, SPACES["hybrid"].action_spec, 1, 8, 0).online
    x, slope, eager = torch.randn(32, 4, requires_grad=True), torch.randn(32, 6), copy.deepcopy(networks[1])
    flat = FlatNetworks(networks, precision)
    output = flat.networks[1].forward(x.detach())
    to_input = flat.networks[1].backward(slope, to_weights=True, to_input=True)
    expected = torch.autograd.grad(eager(x), [x, *eager.parameters()], slope)
    to_weights = torch.cat([gradient.flatten() for gradient in expected[1:]])
    for ours, theirs in ((output, eager(x)), (to_input, expected[0]), (flat.gradient.chunk(2)[1], to_weights)):
        assert (ours - theirs).norm() < tolerance * theirs.norm()


def q_value(network, state, continuous, chances, spec):
    """[rows, signals], for a list of each branch's probabilities."""
    sizes = spec.action_spec.discrete_branches
    value, *branches = network(torch.cat((state, continuous), 1)).view(len(state), 2, -1).split((1, *sizes), 2)
    for advantages, chance in zip(branches, chances, strict=True):
        value = value + ((advantages - advantages.mean(2, keepdim=True)) * chance[:, None]).sum(2, keepdim=True)
    return value[:, :, 0], branches


def policy(actor, features, mask):
    """A sampled continuous action, its entropy term, and each branch's log-probabilities."""
    action, entropy, log_probs = features[:, :0], 0, []
    if (head := actor.action_model.continuous) is not None:
        mean, std = head(features)
        sample = mean + std * 0.5
        action, entropy = sample.tanh(), (std.log() + log_tanh_slope(sample)).sum(1)
    if (head := actor.action_model.discrete) is not None:
        log_probs = [head(features, mask)[:, at, :size].log_softmax(1) for at, size in enumerate(head.sizes)]
    return action, entropy, log_probs


@pytest.fixture
def warmed_up(monkeypatch):
    monkeypatch.setattr(auto, "_WARM_UP", 20)
    monkeypatch.setattr("fastagents_trainers.devices.products.uses_bfloat16", lambda _: False)

    def make(spec, **keys):
        signals = {"extrinsic": RewardSignalSettings(0.9), "rnd": RNDSettings(0.5, 0.3)}
        trainer = make_trainer("auto", spec, {"steps_per_update": 10}, reward_signals=signals, **keys)
        Noise(trainer).update(100)
        monkeypatch.setattr(torch, "randn_like", lambda like: torch.full_like(like, 0.5))
        return trainer, *next(trainer._gathered(1, 1))[1:]

    return make


@pytest.mark.parametrize("space", SPACES)
def test_the_gradients_are_those_of_the_losses_written_out(space, warmed_up):
    spec = SPACES[space]
    trainer, batch, returns = warmed_up(spec)
    trainer.update_step.policy.sharpening.fill_(1.5)
    actor, critics = copy.deepcopy(trainer.actor), copy.deepcopy(trainer.critics)
    trainer.update_step(update_step.Minibatch(batch, returns, True, 0))

    (state,), (following,), sizes = batch.obs, batch.next_obs, spec.action_spec.discrete_branches
    with torch.no_grad():
        action, _, log_probs = policy(actor, actor.network_body.features([following]), batch.next_action_mask)
        chances = [branch.exp() for branch in log_probs]
        values = torch.stack([q_value(network, following, action, chances, spec)[0] for network in critics.target])
        value = values.mean(0).lerp(values.amin(0), update_step.PESSIMISM) * critics.deviation + critics.mean
        target = (returns.reward + returns.discount * value - critics.mean) / critics.deviation
    taken = [torch.eye(size)[batch.discrete[:, at]] for at, size in enumerate(sizes)]
    errors = [q_value(network, state, batch.continuous, taken, spec)[0] - target for network in critics.online]
    loss = sum(error.square().sum(1).mean() / 2 for error in errors)
    expected = torch.autograd.grad(loss, list(critics.online.parameters()))
    assert_close(trainer.update_step.online.gradient, torch.cat([part.flatten() for part in expected]))

    critic = (trainer.critics if spec.action_spec.continuous_size else critics).online[0]
    importance = critics.deviation / critics.deviation.sum()
    action, entropy, log_probs = policy(actor, actor.network_body.features([state]), batch.action_mask)
    value, branches = q_value(critic, state, action, [branch.exp().detach() for branch in log_probs], spec)
    loss = -value @ importance - trainer.update_step.policy.log_coefficient.exp() * entropy
    sharpening = trainer.update_step.policy.sharpening
    for advantages, branch in zip(branches, log_probs, strict=True):
        logits = importance @ advantages / TEMPERATURE + INERTIA * branch
        weight = TEMPERATURE / (1 - INERTIA)
        loss = loss - weight * ((logits.softmax(1).detach() + sharpening * branch.exp()) * branch).sum(1)
    expected = torch.autograd.grad(loss.mean(), [one for one in actor.parameters() if one.requires_grad])
    ours = [one.grad for one in trainer.actor.parameters() if one.requires_grad]
    assert_close(ours, list(expected), atol=1e-5, rtol=1e-3)


def test_padding_teaches_nothing_and_the_critics_memory_learns(warmed_up):
    def gradients(spoil):
        trainer, batch, returns = warmed_up(SPACES["hybrid"], network={"memory": MemorySettings(6, 4)})
        assert 0 < batch.real.mean() < 1
        for column in (batch.obs[0], batch.next_obs[0], returns.reward) if spoil else ():
            column[batch.real == 0] = 3.0
        trainer.update_step(update_step.Minibatch(batch, returns, True, 0))
        assert all(one.grad.any() for one in trainer.critics.lstm.parameters())
        return trainer.update_step.online.gradient, [one.grad for one in trainer.actor.parameters()]

    gradients(spoil=False)  # from here on the noise is fixed
    assert_close(gradients(spoil=True), gradients(spoil=False))
