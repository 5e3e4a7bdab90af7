"""The losses against answers worked out on paper, which need no reference data. DQN's are with its own tests."""

from math import e, log, pi, tanh

import pytest
import torch
from torch import tensor

from fastagents_trainers.algorithms.off_policy.batch import ReplayBatch
from fastagents_trainers.algorithms.on_policy import maths
from fastagents_trainers.algorithms.on_policy.batch import RolloutBatch
from fastagents_trainers.algorithms.on_policy.update_step import Rates, Targets
from fastagents_trainers.algorithms.sac.losses import losses
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.networks import Evaluation
from made_records import make_records, vector_spec
from replay_games import CPU, make_trainer


def on_paper(expected):
    return pytest.approx(expected, abs=1e-5)


def make_constant(layer, *outputs):
    layer.weight.data.zero_()
    layer.bias.data.copy_(tensor(outputs))


def test_gae_stops_at_a_cut_and_bootstraps_there():
    """The TD errors are 1 + 1 - 1 = 1, 2 + 2 - 2 = 2 and 3 + 0 - 5 = -2. Only the first has a successor."""
    rewards, values, next_values = tensor([[1.0, 2, 3], [1, 2, 5], [2, 4, 0]])[:, :, None]
    found = maths.advantages(rewards, values, next_values, tensor([False, True, True]), tensor([0.5]), 0.5, 64)
    assert found.flatten().tolist() == [1 + 0.25 * 2, 2, -2]


def test_ppo_clips_only_what_would_gain_and_leaves_out_padding():
    """Ratios of 2 and 0.5 meet advantages of 1 and -1. They gain 1.2, 0.5, -2 and -0.8. The last row is padding."""
    real = tensor([1.0, 1, 1, 1, 0])
    found = maths.actor_losses(
        Evaluation(tensor([2, 0.5, 2, 0.5, 1]).log()[:, None], entropy=tensor([1.0, 2, 3, 2, 99])),
        anchor_log_probs=torch.zeros(5, 1),
        advantage=tensor([1.0, 1, -1, -1, 99])[:, None],
        real=real,
        epsilon=0.2,
        beta=0.1,
    )
    value = maths.value_loss(torch.zeros(5, 1), tensor([1.0, -1, 3, 1, 99])[:, None], real)
    assert [loss.item() for loss in (*found, value)] == on_paper([1.1 / 4, 1.1 / 4 - 0.1 * 2, 12 / 4])


@pytest.mark.parametrize("kind", ["ppo", "poca"])
def test_an_on_policy_step_reports_the_losses_of_constant_networks(kind):
    """Action 1 of N(0, 1) had a density half of today's, and choice 0 a chance of 1/2 that is now 1/4. V is 1."""
    spec = vector_spec(continuous=1, branches=(2,))
    trainer = make_trainer(kind, spec, {"batch_size": 1})
    make_constant(trainer.actor.action_model.continuous.mu, 0.0)
    make_constant(trainer.actor.action_model.discrete.layers[0], 0.0, log(3))
    make_constant(trainer.critic.value_heads.layers[0], 1.0)
    trainer.add(Assembler().add(make_records(2, spec, continuous=[[1], [0]], discrete=[[0], [0]], done=[0, 1])))
    anchor = tensor([[-0.5 - 0.5 * log(2 * pi) - log(2), log(0.5)]])
    targets = Targets(anchor, torch.full((1, 2), 3.0), tensor([[4.0]]), None, baselines=tensor([[0.0]]))
    (found,) = trainer.update_step.steps(RolloutBatch(trainer.take(), CPU), targets, Rates(0, 0.2, 0), tensor([[0]]))
    expected = {"Losses/Policy Loss": -(1.2 * 3 + 0.5 * 3) / 2, "Losses/Value Loss": (4 - 1) ** 2}
    if kind == "poca":  # the baseline of 1 counts as 0.2, which is as far as it may move from 0
        expected["Losses/Baseline Loss"] = (4 - 0.2) ** 2
    assert {tag: loss.item() for tag, loss in found.items()} == on_paper(expected)


def sac_losses(spec, q1, q2, set_policy, continuous, discrete):
    """V is 1, its target 4, alpha 1/2, the reward 1 and the discount 1/2, so both Qs aim at 3. The noise is 1."""
    networks = make_trainer("sac", spec, {"init_entcoef": 0.5}).networks
    critics = networks.q.q1_network, networks.q.q2_network, networks.value, networks.target
    for critic, outputs in zip(critics, (q1, q2, [1.0], [4.0]), strict=True):
        make_constant(critic.value_heads.layers[0], *outputs)
    set_policy(networks.actor.action_model)
    obs, mask = (torch.zeros(1, 3),), torch.ones(1, sum(spec.action_spec.discrete_branches), dtype=torch.bool)
    batch = ReplayBatch(obs, obs, mask, mask, continuous, discrete, torch.ones(1), torch.zeros(1))
    found = losses(networks, batch, tensor([[1.0]]), tensor([[0.5]]), torch.ones_like(continuous))
    return [loss.item() for loss in found[:5]]


def test_continuous_sac():
    """The policy is the tanh of N(0.5, 1/e), so its fresh sample is 0.5 + 1/e. The target entropy is -1."""

    def set_policy(heads):
        make_constant(heads.continuous.mu, 0.5)
        make_constant(heads.continuous.log_sigma, -1.0)

    found = sac_losses(vector_spec(continuous=1), [5.0], [2.0], set_policy, torch.zeros(1, 1), torch.zeros(1, 0).long())
    log_prob = -0.5 + 1 - 0.5 * log(2 * pi) - log(1 - tanh(0.5 + 1 / e) ** 2)
    policy, value = 0.5 * log_prob - 5, (1 - (2 - 0.5 * log_prob)) ** 2 / 2
    assert found == on_paper([policy, value, (5 - 3) ** 2 / 2, (2 - 3) ** 2 / 2, -log(0.5) * (log_prob - 1)])


def test_discrete_sac():
    """The policy's chances are 1/4 and 3/4, under which Q1 is 7 and Q2 is 3. The first choice was taken."""

    def set_policy(heads):
        make_constant(heads.discrete.layers[0], 0.0, log(3))

    spec = vector_spec(branches=(2,))
    found = sac_losses(spec, [4.0, 8.0], [6.0, 2.0], set_policy, torch.zeros(1, 0), tensor([[0]]))
    entropy = -0.25 * log(0.25) - 0.75 * log(0.75)
    policy, value = -0.5 * entropy - 7, (1 - (3 + 0.5 * entropy)) ** 2 / 2
    assert found == on_paper([policy, value, (4 - 3) ** 2 / 2, (6 - 3) ** 2 / 2, -log(0.5) * (0.2 * log(2) - entropy)])


def test_the_measures_of_an_update():
    kl, clipped = maths.policy_change(tensor([[1.0, 1.1], [2.0, 1.0]]).log(), epsilon=0.2)
    assert kl.tolist() == pytest.approx([0.1 - log(1.1), 1 - log(2)], abs=1e-6)
    assert clipped.tolist() == [0, 0.5]
    returns = tensor([0.0, 4.0])
    guesses = tensor([[0.0, 4.0], [1.0, 3.0], [7.0, 7.0], [4.0, 0.0]])
    assert [maths.explained_variance(values, returns).item() for values in guesses] == [1, 0.75, 0, -3]
