"""The modules by themselves."""

import copy
from math import sqrt

import pytest
import torch
from torch.testing import assert_close

from fastagents_comms.errors import UserError
from fastagents_trainers.networks import Actor, Body, Critic, SharedActorCritic, adam, restore_adam
from fastagents_trainers.networks.vectors import Normalizer
from fastagents_trainers.settings import MemorySettings
from network_cases import CASES, behavior, network, random_actions, random_masks, random_obs, trained_actor

CPU = torch.device("cpu")


@pytest.mark.parametrize("name", CASES)
def test_bytes_and_bool_masks_mean_the_same_as_floats_and_every_weight_learns(name):
    actor = trained_actor(name)
    obs, masks, actions = random_obs(actor.spec, 6, True), random_masks(actor.spec, 6), random_actions(actor.spec, 6)
    floats = [sensor / 255 if sensor.dtype == torch.uint8 else sensor for sensor in obs]
    before = copy.deepcopy(floats)
    result = actor.evaluate(obs, masks.bool(), *actions, None, 3)
    assert_close(result, actor.evaluate(floats, masks, *actions, None, 3), rtol=1e-4, atol=1e-4)
    assert_close(floats, before)
    (result.log_probs.sum() + result.entropy.sum()).backward()
    assert all(weight.grad.isfinite().all() for weight in actor.parameters() if weight.requires_grad)


@pytest.mark.parametrize("name", ["everything", "all_but_memory", "resnet", "even_branches"])
def test_forward_passes_read_no_values_and_stay_on_their_device(name):
    """Tensors on the meta device have no values, and refuse to mix with others."""
    spec, settings, squashed = CASES[name]
    actor, critic = Actor(spec, settings, squashed).to("meta"), Critic(spec, settings, ["a", "b"]).to("meta")
    obs = [sensor.to("meta") for sensor in random_obs(spec, 6, as_bytes=True)]
    rest = [tensor.to("meta") for tensor in (random_masks(spec, 6), *random_actions(spec, 6))]
    actor.update_normalizers(obs)
    assert actor.evaluate(obs, *rest, None, 3).entropy.shape == (6,)
    assert critic.values(obs, None, 3)[0].shape == (6, 2)


def test_a_sequence_gives_what_its_steps_give_one_by_one():
    spec, settings, _ = CASES["everything"]
    critic = Critic(spec, settings, ["extrinsic", "rnd"])
    obs, memory = random_obs(spec, 6), torch.randn(2, critic.memory_size)
    values, last = critic.values(obs, memory, 3)
    features = critic.features(obs)
    for step in range(3):
        value, memory = critic.values_from(features[step::3], memory, 1)
        assert_close(value, values[step::3])
    assert_close(memory, last)


def test_shared_critic_gives_both_results_from_one_pass_and_adds_its_heads_last():
    spec, settings, _ = CASES["everything"]
    shared = SharedActorCritic(spec, settings, ["extrinsic"])
    obs, memory = random_obs(spec, 6), torch.randn(2, shared.memory_size)
    inputs = obs, random_masks(spec, 6), *random_actions(spec, 6), memory, 3
    assert_close(shared.evaluate_with_values(*inputs), (shared.evaluate(*inputs), shared.values(obs, memory, 3)[0]))
    heads = ["value_heads.value_heads.extrinsic.weight", "value_heads.value_heads.extrinsic.bias"]
    assert list(shared.state_dict()) == [*Actor(spec, settings).state_dict(), *heads]


RESNET_STAGES = [(0, 2, 3), (4, 6, 7), (8, 10, 11)]


@pytest.mark.parametrize(
    ("kind", "layers"),
    [
        ("fully_connected", ["dense.0"]),
        ("match3", ["conv_layers.0", "conv_layers.2", "dense.0"]),
        ("nature_cnn", ["conv_layers.0", "conv_layers.2", "conv_layers.4", "dense.0"]),
        (
            "resnet",
            ["dense"]
            + [
                f"sequential.{layer}"
                for conv, *blocks in RESNET_STAGES
                for layer in (conv, *(f"{block}.layers.{slot}" for block in blocks for slot in (1, 3)))
            ],
        ),
    ],
)
def test_image_encoders_have_the_checkpoint_keys_of_ml_agents(kind, layers):
    encoder = Body(behavior([(1, 36, 36)]).observation_specs, network(vis_encode_type=kind)).processors[0]
    assert list(encoder.state_dict()) == [f"{layer}.{part}" for layer in layers for part in ("weight", "bias")]


def test_initial_weights_have_the_documented_spread():
    spec = behavior([(64,), (3, 20, 20), (3, 8)], 32, [32], goals=[0])
    weights = Actor(spec, network(hidden_units=64, memory=MemorySettings(4, 128))).state_dict()
    deviations = {
        "processors.1.dense.0.weight": 1.41 / sqrt(32),
        "processors.2.self_ent_encoder.seq_layers.0.weight": sqrt(0.125 / 128),
        "rsa.fc_k.weight": sqrt(0.125 / 128),
        "_body_endoder.layers.0.weight": 1 / sqrt(256),
        "hypernet.5.weight": 1 / 64 / sqrt(3),
        "weight_hh_l0": sqrt(2 / 128),
        "mu.weight": 0.2 / 8,
        "branches.0.weight": 0.1 / 8,
    }
    for ending, deviation in deviations.items():
        found = next(value for key, value in weights.items() if key.endswith(ending))
        assert found.std() == pytest.approx(deviation, rel=0.06), ending
    assert weights["network_body.lstm.lstm.bias_ih_l0"].view(4, -1).mean(1).tolist() == [0, 1, 0, 0]


def test_normalizer_counts_one_imaginary_row_and_skips_padding():
    normalizer = Normalizer(1)
    normalizer.update(torch.tensor([[3.0]]))
    normalizer.update(torch.tensor([[6.0], [1000.0]]), real=torch.tensor([1.0, 0.0]))
    # The rows are 0, 3 and 6: the mean is 3, and the squares sum to 18, on top of the initial 1.
    assert_close(normalizer(torch.tensor([[4.0], [99.0]])), torch.tensor([[1 / sqrt(19 / 3)], [5.0]]))


def test_entities_are_a_set_whose_padding_does_not_count():
    body = trained_actor("entities_alone").network_body
    empty, entities = torch.zeros(1, 0), torch.randn(1, 5, 3)
    entities[0, 3:] = 0
    changed = entities[:, [4, 2, 0, 3, 1]].clone()
    changed[0, 0] = 0.05
    assert_close(body.features([empty, changed]), body.features([empty, entities]))
    changed[0, 0] = 0.06
    assert not torch.allclose(body.features([empty, changed]), body.features([empty, entities]), atol=1e-3)


def test_a_copy_has_weights_of_its_own():
    actor = trained_actor("everything")
    inputs = random_obs(actor.spec, 3), None, *random_actions(actor.spec, 3)
    want, twin = actor.evaluate(*inputs), copy.deepcopy(actor)
    for tensor in actor.state_dict().values():
        tensor.zero_()
    assert_close(twin.evaluate(*inputs), want)


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        (behavior([(3, 19, 30)], 1), network(), "'Sensor0' .* 30 x 19.*at least 20 x 20.*resnet or match3"),
        (behavior([(3, 4, 4)], 1), network(vis_encode_type="match3"), "vis_encode_type to fully_connected under"),
        (behavior([(1,), (0, 20, 20)], 1), network(), "empty image"),
        (behavior([], 1), network(), "observe nothing"),
        (behavior([(0,)], 1), network(), "observe nothing"),
        (behavior([(1, 2, 3, 4)], 1), network(), r"shape \(1, 2, 3, 4\)"),
        (behavior([(1,), (0, 4)], 1), network(), "at least one entity"),
        (behavior([(1,)]), network(), "at least one action"),
        (behavior([(1,)], 1, [2, 0]), network(), r"sizes \[2, 0\]"),
        (behavior([(1,)], 1), network(memory=MemorySettings(4, 5)), "even number, not 5"),
    ],
)
def test_what_cannot_be_built_is_explained(spec, settings, message):
    with pytest.raises(UserError, match=message):
        Actor(spec, settings)


def test_restored_adam_keeps_its_rate_and_drops_moments_that_no_longer_fit():
    old = [torch.nn.Parameter(torch.ones(size)) for size in (2, 3, 1)]
    saved = torch.optim.Adam(old, 0.5)
    sum(weight.sum() for weight in old).backward()
    saved.step()
    new = [torch.nn.Parameter(torch.ones(size)) for size in (2, 4)]
    optimizer = adam(new, 0.01, CPU)
    restore_adam(optimizer, saved.state_dict())
    sum(weight.sum() for weight in new).backward()
    optimizer.step()
    assert [optimizer.state[weight]["step"] for weight in new] == [2, 1]
    assert_close(torch.cat(new), torch.full((6,), 0.99))
    assert optimizer.param_groups[0]["fused"]
