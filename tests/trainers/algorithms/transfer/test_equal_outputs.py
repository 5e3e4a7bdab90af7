"""After every kind of growth, each network computes for the old values and actions what it computed before."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close

from changed_games import game, growths
from fastagents_comms.specs import Demonstrations
from fastagents_trainers.algorithms.base import state
from fastagents_trainers.algorithms.transfer.axes import Axis
from fastagents_trainers.algorithms.transfer.matching import GameChanges
from fastagents_trainers.algorithms.transfer.networks import carry_modules
from fastagents_trainers.networks import ObservationEncoder, flat_actions
from fastagents_trainers.settings import (
    CuriositySettings,
    GAILSettings,
    MemorySettings,
    NetworkSettings,
    RewardSignalSettings,
    RNDSettings,
)
from fastagents_trainers.settings.hints import parse_hints
from fastagents_trainers.signals.base import SignalBatch
from network_cases import random_actions, random_obs
from replay_games import make_trainer

ROWS = 6


def close(actual, expected):
    assert_close(actual, expected, atol=2e-4, rtol=2e-4)


def as_if_trained(trainer):
    for network in {module for module in trainer.modules().values() if isinstance(module, torch.nn.Module)}:
        for module in network.modules():
            if isinstance(module, ObservationEncoder):
                module.update_normalizers(random_obs(trainer.setup.spec, 20))
        for parameter in network.parameters():
            if parameter.requires_grad:
                fan_in = parameter[0].numel() if parameter.dim() > 1 else 4
                parameter.data += torch.randn_like(parameter) * 0.5 / fan_in**0.5
    return trainer


def carried(old, new, hints="", signals=None):
    changes = GameChanges(old.setup.spec, new.setup.spec, parse_hints(hints))
    order = signals or Axis.resized(len(old.signals), len(new.signals))
    whole = carry_modules(new.modules(), state.save(as_if_trained(old).modules()), changes, order)
    assert all(whole.values()), whole
    return changes


def padded(continuous, discrete, spec):
    """The old actions in the new game, where the new continuous ones are anything and new branches take choice 1."""
    more = torch.rand(len(continuous), spec.action_spec.continuous_size - continuous.shape[1])
    branches = spec.action_spec.discrete_size - discrete.shape[1]
    return torch.cat((continuous, more), 1), F.pad(discrete, (0, branches), value=1)


def old_choices(changes):
    return [at for at, source in enumerate(changes.choices.sources) if source >= 0]


def check_policy(old, new, obs, old_obs, *, is_greedy=False):
    length = 3 if old.memory_size else 1
    before, now = old.network_body(old_obs, None, None, length)[0], new.network_body(obs, None, None, length)[0]
    size = old.spec.action_spec.continuous_size
    if size:
        for ours, theirs in zip(new.action_model.continuous(now), old.action_model.continuous(before), strict=True):
            close(ours[:, :size], theirs)
    if new.action_model.continuous:
        assert not new.action_model.continuous(now).mean[:, size:].any()
    old_layers = old.action_model.discrete.layers if old.action_model.discrete else []
    for at, layer in enumerate(new.action_model.discrete.layers if new.action_model.discrete else []):
        logits = layer(now)
        count = old_layers[at].out_features if at < len(old_layers) else 1
        if at < len(old_layers):
            close(logits[:, :count], old_layers[at](before))
        assert (logits.argmax(1) < count).all()
        assert is_greedy or (logits.softmax(1)[:, count:] < 0.05).all()


def check_values(old, new, obs, old_obs, _):
    close(new.critic.values(obs)[0], old.critic.values(old_obs)[0])


def check_group_values(old, new, obs, old_obs, _):
    def estimate(trainer, seen, actions):
        body = trainer.critic.network_body
        encoded = body.observation_encoder(seen)[0]
        acting = body.obs_action_encoder(
            torch.cat((encoded, flat_actions(trainer.setup.spec.action_spec, *actions)), 1)
        )
        members = torch.stack((body.obs_encoder(encoded), acting, acting.roll(1, 0)))
        features = F.pad(body.linear_encoder(body.self_attn.pool(members, None)), (0, 1), value=0.5)
        return trainer.critic.values_from(torch.stack((features, features), 1))[0]

    actions = random_actions(old.setup.spec, ROWS)
    close(estimate(new, obs, padded(*actions, new.setup.spec)), estimate(old, old_obs, actions))


def check_sac(old, new, obs, old_obs, changes):
    actions = random_actions(old.setup.spec, ROWS)
    for name in ("q1_network", "q2_network"):
        now = getattr(new.networks.q, name)(obs, padded(*actions, new.setup.spec)[0])[0]
        before = getattr(old.networks.q, name)(old_obs, actions[0])[0]
        close(*((now[:, :, old_choices(changes)], before) if old_choices(changes) else (now, before.expand_as(now))))
    for name in ("value", "target"):
        close(getattr(new.networks, name).values(obs)[0], getattr(old.networks, name).values(old_obs)[0])


def check_dqn(old, new, obs, old_obs, _):
    check_policy(old.target, new.target, obs, old_obs, is_greedy=True)


def check_auto(old, new, obs, old_obs, _):
    def values(trainer, seen, actions):
        """The online values come from the flat arrays, which the parameters must still be views of."""
        step = trainer.update_step
        step.begin_update(0)
        seen, lstm = trainer.actor.network_body.observation_encoder(seen)[0], trainer.critics.lstm
        seen = torch.cat((seen, lstm(seen, None, 1)[0]), 1) if lstm else seen
        x, weights = step.as_played(SimpleNamespace(continuous=actions[0], discrete=actions[1]), seen)
        networks = trainer.critics.online[0], trainer.critics.target[0]
        assert torch.equal(step.online.values, torch.cat([p.flatten() for p in trainer.critics.online.parameters()]))
        return [step._readout.value(network(x), weights) for network in networks]

    actions = random_actions(old.setup.spec, ROWS)
    close(values(new, obs, padded(*actions, new.setup.spec)), values(old, old_obs, actions))


CRITICS = {"ppo": check_values, "poca": check_group_values, "sac": check_sac, "dqn": check_dqn, "auto": check_auto}


@pytest.mark.parametrize("kind", CRITICS)
@settings(max_examples=25)
@given(data=st.data())
def test_policy_and_critics_compute_what_they_did(kind, data):
    change = data.draw(growths(continuous=kind != "dqn"))
    network = {
        "normalize": data.draw(st.booleans()),
        "num_layers": data.draw(st.integers(1, 2)),
        "vis_encode_type": data.draw(st.sampled_from(["match3", "fully_connected"])),
    }
    needs_multiple = kind == "poca" or any("Goal" in sensor.name for sensor in change.before.observation_specs)
    wider = {"hidden_units": data.draw(st.sampled_from([8, 16] if needs_multiple else [8, 11]))}
    if data.draw(st.booleans()):
        network["memory"], wider["memory"] = MemorySettings(3, 4), MemorySettings(3, data.draw(st.sampled_from([4, 6])))
    hyper = {"shared_critic": data.draw(st.booleans())} if kind == "ppo" else {}
    old, new = make_trainer(kind, change.before, hyper, network), make_trainer(kind, change.now, hyper, network | wider)
    changes = carried(old, new, change.hints)
    assert not changes.lost
    obs, old_obs = change.observations(ROWS)
    with torch.no_grad():
        check_policy(old.actor, new.actor, obs, old_obs, is_greedy=kind == "dqn")
        CRITICS[kind](old, new, obs, old_obs, changes)


def with_signals(spec, width, use_vail):
    network = NetworkSettings(normalize=True, hidden_units=width, vis_encode_type="fully_connected")
    actions = [part.numpy() for part in random_actions(spec, 3)]
    obs, zeros = tuple(sensor.numpy() for sensor in random_obs(spec, 4)), np.zeros(3, np.float32)
    signals = {
        "curiosity": CuriositySettings(network_settings=network),
        "gail": GAILSettings(network_settings=network, demo_path="demo", use_actions=True, use_vail=use_vail),
        "rnd": RNDSettings(network_settings=network),
    }
    demos = {"demo": Demonstrations(spec, obs, np.arange(3), *actions, zeros, zeros > 0)}
    return make_trainer("ppo", spec, (), {"vis_encode_type": "fully_connected"}, demos, reward_signals=signals)


@settings(max_examples=15)
@given(growths(), st.sampled_from([8, 16]), st.booleans())
def test_reward_signals_compute_what_they_did(change, width, use_vail):
    old, new = with_signals(change.before, 8, use_vail), with_signals(change.now, width, use_vail)
    carried(old, new, change.hints)
    actions, done, results = random_actions(change.before, ROWS), torch.rand(ROWS) < 0.5, []
    for trainer, obs in zip((new, old), change.observations(ROWS), strict=True):
        taken = padded(*actions, trainer.setup.spec)
        batch = SignalBatch(obs, [sensor.roll(1, 0) for sensor in obs], *taken, done, torch.zeros(ROWS))
        curiosity = trainer.signals["curiosity"].network
        before, after = curiosity.features(batch)
        cause = torch.cat((before, flat_actions(trainer.setup.spec.action_spec, *taken)), 1)
        results.append(
            [
                trainer.signals["gail"].reward(batch),
                curiosity.forward_model_next_state_prediction(cause)[:, :8],
                curiosity.inverse_model_action_encoding(torch.cat((before, after), 1)),
                trainer.signals["rnd"].predictor.features(obs)[:, :8],
            ]
        )
    close(*results)


def test_the_fixed_network_of_rnd_is_kept_and_notices_a_new_value():
    signals = {"rnd": RNDSettings(network_settings=NetworkSettings(hidden_units=8))}
    old, new = (make_trainer("ppo", game({"V": (size,)}), reward_signals=signals) for size in (2, 3))
    carried(old, new)
    x, features = torch.randn(ROWS, 2), new.signals["rnd"].target.features
    close(features([F.pad(x, (0, 1))]), old.signals["rnd"].target.features([x]))
    assert not torch.allclose(features([F.pad(x, (0, 1), value=1)]), features([F.pad(x, (0, 1))]))


def test_a_removed_value_counts_as_its_mean_and_the_other_actions_stay():
    before, now = game({"A": (2,), "B": (3,)}, 2, (3, 2)), game({"B": (2,)}, 1, (2,))
    old, new = (make_trainer("ppo", spec, network={"normalize": True}) for spec in (before, now))
    carried(old, new, "B: -0; Continuous Actions: -0; Branch 0: was Branch 0; Branch 0: -1")
    first, second = (encoder.normalizer.running_mean.expand(ROWS, -1) for encoder in old.actor.network_body.processors)
    x = torch.randn(ROWS, 2)
    was, is_now = old.actor.network_body([first, torch.cat((second[:, :1], x), 1)])[0], new.actor.network_body([x])[0]
    close(new.actor.action_model.continuous(is_now).mean, old.actor.action_model.continuous(was).mean[:, 1:])
    close(new.actor.action_model.discrete.layers[0](is_now), old.actor.action_model.discrete.layers[0](was)[:, ::2])


@pytest.mark.parametrize("encoder", ["simple", "resnet"])
def test_a_camera_can_be_stacked(encoder):
    games = game({"Eye": (3, 20, 20)}), game({"StackingSensor_size2_Eye": (6, 20, 20)})
    old, new = (make_trainer("ppo", spec, network={"vis_encode_type": encoder}) for spec in games)
    carried(old, new)
    image = torch.rand(ROWS, 6, 20, 20)
    check_policy(old.actor, new.actor, [image], [image[:, 3:]])


def test_the_critics_of_auto_survive_a_doubled_width_and_another_order_of_signals():
    spec, rnd = game({"V": (3,)}, 1), RNDSettings(network_settings=NetworkSettings(hidden_units=4))
    signals = {"extrinsic": RewardSignalSettings(), "rnd": rnd}
    old = make_trainer("auto", spec, network={"hidden_units": 512}, reward_signals=signals)
    new = make_trainer("auto", spec, network={"hidden_units": 1024}, reward_signals=dict(reversed(signals.items())))
    old.critics.mean.copy_(torch.tensor([1.0, 2.0]))
    carried(old, new, signals=Axis((1, 0), 2))
    x = torch.randn(ROWS, 4)
    close(new.critics.online[1](x).view(ROWS, 2, -1).flip(1), old.critics.online[1](x).view(ROWS, 2, -1))
    assert new.critics.mean.tolist() == [2, 1]


def test_new_values_and_units_learn():
    old = make_trainer("ppo", game({"V": (2,)}))
    new = make_trainer("ppo", game({"V": (3,)}), network={"hidden_units": 12})
    carried(old, new)
    new.critic.values([torch.randn(ROWS, 3)])[0].sum().backward()
    assert new.critic.network_body.stack.layers[0].weight.grad[:8, 2].all()
    assert new.critic.value_heads.layers[0].weight.grad[:, 8:].all()


def test_a_normaliser_learns_a_new_value_at_once_and_keeps_the_old_one_even_across_a_resume():
    old, new, resumed = (make_trainer("ppo", game({"V": (size,)}), network={"normalize": True}) for size in (1, 2, 2))
    old.actor.update_normalizers([torch.randn(1_000_000, 1) * 2 + 5])
    carried(old, new)
    counts = state.missed_steps(new.modules())
    state.load(resumed.modules(), {key: one | counts.get(key, {}) for key, one in state.save(new.modules()).items()})
    for rows in (torch.randn(2000, 2) * 30 + 100).split(500):
        resumed.actor.update_normalizers([rows * torch.tensor([0, 1])])
    normalizer = resumed.actor.network_body.processors[0].normalizer
    assert normalizer.running_mean.tolist() == pytest.approx([5, 100], rel=0.03)
    assert normalizer.deviation().tolist() == pytest.approx([2, 30], rel=0.05)
