"""Curiosity, RND and GAIL: what they reward, and what they save."""

import pytest
import torch
from torch.testing import assert_close

from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.registry import default_settings
from fastagents_trainers.settings import CuriositySettings, GAILSettings, RewardSignalSettings, RNDSettings
from fastagents_trainers.signals import SignalBatch, make_signals
from golden_cases import load_case
from network_cases import CASES, behavior, network, random_actions, random_obs
from recordings import CPU, recording, saved_and_loaded
from shared_data import needs_shared

SPEC = behavior([(3,)], 1, [2])
RICH_SPEC, RICH_NETWORK, _ = CASES["everything"]
LEARNERS = {
    "curiosity": CuriositySettings(network_settings=RICH_NETWORK, strength=1e-3),
    "rnd": RNDSettings(network_settings=RICH_NETWORK),
    "gail": GAILSettings(network_settings=RICH_NETWORK),
    "vail": GAILSettings(network_settings=RICH_NETWORK, use_actions=True, use_vail=True),
}


def batch(spec=SPEC, rows=64, **columns):
    obs = [random_obs(spec, rows, as_bytes=True) for _ in range(2)]
    return SignalBatch(*obs, *random_actions(spec, rows), torch.zeros(rows).bool(), torch.rand(rows))._replace(
        **columns
    )


def shown(spec, rows):
    return recording(spec, rows.obs, rows.continuous, rows.discrete)


def signal(options, spec=SPEC, demo=None, scale=3.0):
    demos = {"": demo or shown(spec, batch(spec))}
    return make_signals(spec, default_settings(reward_signals={"only": options}), demos, CPU, scale)["only"]


def weights(learner):
    return {key: module.state_dict() for key, module in learner.modules().items()}


@needs_shared
def test_signals_load_from_ml_agents_and_give_its_rewards():
    case = load_case("reward_signals")
    demos = {case.settings.reward_signals["gail"].demo_path: shown(case.spec, batch(case.spec))}
    signals = make_signals(case.spec, case.settings, demos, CPU, 3.0)
    modules = {key: module for each in signals.values() for key, module in each.modules().items()}
    assert set(modules) == {key for key in case.checkpoint if key.startswith("Module:")}
    for key, module in modules.items():
        assert list(module.state_dict()) == list(case.layout[key])
        module.load_state_dict(case.checkpoint[key])
    signals["curiosity"].load_extra_state({"updated": True})
    rows = SignalBatch(case.obs(), case.obs("next_"), *case.actions(), case.arrays["done"], torch.zeros(16))
    for name in ("curiosity", "rnd", "gail"):
        assert_close(signals[name].reward(rows), case.arrays[f"reward_{name}"], rtol=1e-5, atol=1e-5)


def test_each_signal_says_what_it_needs():
    options = {"gail": GAILSettings(), "extrinsic": RewardSignalSettings(0.9, 2.0), "rnd": RNDSettings()}
    options["curiosity"] = CuriositySettings()
    rows = batch()
    signals = make_signals(SPEC, default_settings(reward_signals=options), {"": shown(SPEC, rows)}, CPU, 3.0)
    assert [(name, each.learns, each.ignores_done, each.needs_next_obs) for name, each in signals.items()] == [
        ("gail", True, False, False),
        ("extrinsic", False, False, False),
        ("rnd", True, True, False),
        ("curiosity", True, True, True),
    ]
    assert (signals["extrinsic"].gamma, signals["extrinsic"].strength) == (0.9, 2.0)
    assert torch.equal(signals["extrinsic"].reward(rows), rows.reward)


def test_curiosity_tires_of_a_law_and_notices_when_it_breaks():
    def moves(direction):
        rows = batch()
        change = torch.cat((rows.continuous, rows.discrete - 0.5, torch.zeros(64, 1)), 1)
        obs = torch.randn(64, 3) * 0.5
        return rows._replace(obs=[obs], next_obs=[obs + direction * change])

    curiosity = signal(CuriositySettings(strength=0.01, learning_rate=3e-3, network_settings=network()))
    first = curiosity.update(moves(1))
    for _ in range(150):
        last = curiosity.update(moves(1))
    assert last["Losses/Curiosity Inverse Loss"] < 0.1 * first["Losses/Curiosity Inverse Loss"]
    assert curiosity.reward(moves(-1)).mean() > 5 * curiosity.reward(moves(1)).mean()


def test_curiosity_is_zero_until_trained_then_capped_and_its_normaliser_learns():
    curiosity = signal(CuriositySettings(strength=1e4, network_settings=network(normalize=True)))
    rows = batch(obs=[torch.randn(64, 3) + 65])
    assert not curiosity.reward(rows).any()
    curiosity.update(rows)
    assert_close(curiosity.reward(rows), torch.full((64,), 1e-4), rtol=1e-5, atol=0)
    mean = weights(curiosity)["Module:Curiosity"]["_state_encoder.processors.0.normalizer.running_mean"]
    assert_close(mean, torch.full((3,), 64.0), rtol=0, atol=0.5)


def test_rnd_prefers_states_that_it_has_not_seen():
    def near(centre):
        return batch(obs=[torch.randn(64, 3) * 0.2 + centre], next_obs=None)

    rnd = signal(RNDSettings(learning_rate=1e-2, network_settings=network(hidden_units=16)))
    before, target = rnd.reward(near(1)).mean(), saved_and_loaded(weights(rnd)["Module:RND-target"])
    for _ in range(100):
        rnd.update(near(1))
    assert rnd.reward(near(1)).mean() < 0.05 * before
    assert rnd.reward(near(-1)).mean() > 10 * rnd.reward(near(1)).mean()
    assert_close(weights(rnd)["Module:RND-target"], target)


@pytest.mark.parametrize("use_vail", [False, True])
def test_gail_rewards_the_states_of_the_demonstrations(use_vail):
    def near(centre):
        return batch(obs=[torch.randn(64, 3) * 0.1 + centre], next_obs=None)

    gail = signal(
        GAILSettings(learning_rate=5e-3, use_vail=use_vail, network_settings=network()), demo=shown(SPEC, near(0.3))
    )
    for _ in range(150):
        stats = gail.update(near(-0.3))
    assert stats["Policy/GAIL Expert Estimate"] > stats["Policy/GAIL Policy Estimate"] + 0.4
    assert gail.reward(near(0.3)).mean() > 3 * gail.reward(near(-0.3)).mean() > 0
    assert (stats.get("Policy/GAIL Beta", 0) > 0) == use_vail


def test_gail_compares_actions_on_the_scale_of_the_policy():
    def pushing(strength):
        actions = {"continuous": torch.full((64, 1), strength), "discrete": torch.zeros(64, 1).long()}
        return batch(obs=[torch.zeros(64, 3)], **actions)

    options = GAILSettings(learning_rate=1e-2, use_actions=True, network_settings=network())
    gail = signal(options, demo=shown(SPEC, pushing(0.4)))
    for _ in range(100):
        gail.update(pushing(0.4))  # which reaches Unity as a third of what was shown
    assert gail.reward(pushing(1.2)).mean() > 3 * gail.reward(pushing(0.4)).mean()


def test_gail_penalty_measures_the_slope_over_all_inputs():
    spec = behavior([(2,), (2, 2, 2)], 1)
    options = GAILSettings(use_actions=True, network_settings=network(vis_encode_type="fully_connected"))
    discriminator = signal(options, spec).network.double()
    inputs = [torch.rand(1, *shape).double() for shape in ((2,), (2, 2, 2), (2,))]
    base, squares = discriminator(inputs, noisy=False)[0], 0
    for tensor in inputs:
        for element in tensor.view(-1):
            element += 1e-6
            squares += ((discriminator(inputs, noisy=False)[0] - base) / 1e-6) ** 2
            element -= 1e-6
    assert_close(discriminator.penalty(inputs, inputs), ((squares + 1e-7).sqrt() - 1) ** 2, rtol=0, atol=1e-6)


@pytest.mark.parametrize("name", LEARNERS)
def test_a_resumed_signal_goes_on_as_the_original_does(name):
    rows = batch(RICH_SPEC, 6)
    demo = shown(RICH_SPEC, batch(RICH_SPEC, 6))
    original, resumed = (signal(LEARNERS[name], RICH_SPEC, demo) for _ in range(2))
    original.update(rows)
    for key, state in saved_and_loaded(weights(original)).items():
        resumed.modules()[key].load_state_dict(state)
    resumed.load_extra_state(saved_and_loaded(original.extra_state()))
    results = []
    for learner in (original, resumed):
        torch.manual_seed(1)
        reward, stats = learner.reward(rows), learner.update(rows)
        assert (reward > 0).all() and not reward.requires_grad
        assert all(value.shape == () and not value.requires_grad for value in stats.values())
        results.append((reward, stats, weights(learner)))
    assert_close(*results)


@pytest.mark.parametrize("name", LEARNERS)
def test_padding_teaches_nothing(name):
    rows = batch(RICH_SPEC, 6, real=torch.tensor([1.0, 1, 1, 1, 0, 0]))
    other = batch(RICH_SPEC, 6)
    changed = rows._replace(
        obs=[torch.cat((ours[:4], theirs[4:])) for ours, theirs in zip(rows.obs, other.obs, strict=True)]
    )
    results = []
    for each in (rows, changed):
        torch.manual_seed(1)
        learner = signal(LEARNERS[name], RICH_SPEC)
        results.append((learner.update(each), learner.reward(rows)))
    assert_close(*results)


def test_unusable_settings_and_demonstrations_are_explained():
    other = behavior([(4,)], 1, [2])
    with pytest.raises(UserError, match=r"observations \[4\].* but the behavior has observations \[3\]"):
        signal(GAILSettings(), demo=shown(other, batch(other)))
    with pytest.raises(UserError, match="no complete step"):
        signal(GAILSettings(), demo=shown(SPEC, batch(rows=0)))
    with pytest.raises(UserError, match="reward_signals is empty"):
        make_signals(SPEC, default_settings(reward_signals={}), {}, CPU, 3.0)
