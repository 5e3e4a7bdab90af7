"""The networks and their files against what mlagents 1.1.0 saved and computed."""

from functools import partial

import onnx
import onnxruntime
import pytest
import torch

from fastagents_trainers.export import unity_model
from fastagents_trainers.networks import Actor, Critic
from golden_cases import ALL_CASES, PPO_CASES, load_case
from shared_data import needs_shared

pytestmark = needs_shared
close = partial(torch.testing.assert_close, rtol=1e-5, atol=1e-5)


def new_actor(case):
    return Actor(case.spec, case.settings.network_settings, squashed=case.settings.trainer_type == "sac")


def new_critic(case):
    return Critic(case.spec, case.settings.network_settings, case.settings.reward_signals)


def layout(module):
    return [(key, f"{str(value.dtype)[6:]}{list(value.shape)}") for key, value in module.state_dict().items()]


def passes(case):
    """The prefix and sequence length of each set of arrays."""
    memory = case.settings.network_settings.memory
    return [("", 1), ("sequence_", memory.sequence_length)] if memory else [("", 1)]


@pytest.mark.parametrize("name", ALL_CASES)
def test_actor_has_the_saved_layout_and_constants(name):
    case = load_case(name)
    actor = new_actor(case)
    assert layout(actor) == list(case.layout["Policy"].items())
    for key, constant in actor.named_parameters(recurse=False):
        assert torch.equal(constant, case.checkpoint["Policy"][key])
        assert not constant.requires_grad


@pytest.mark.parametrize("name", PPO_CASES)
def test_parameters_are_at_the_saved_adam_positions(name):
    case = load_case(name)
    modules = {"Policy": new_actor(case), "Optimizer:critic": new_critic(case)}
    assert layout(modules["Optimizer:critic"]) == list(case.layout["Optimizer:critic"].items())
    positions = [f"{owner}/{key}" for owner, module in modules.items() for key, _ in module.named_parameters()]
    assert positions == case.layout["Optimizer:value_optimizer"]["positions"]


@pytest.mark.parametrize("name", ALL_CASES)
def test_actor_reproduces_the_outputs(name):
    case = load_case(name)
    actor = new_actor(case)
    actor.load_state_dict(case.checkpoint["Policy"])
    for prefix, length in passes(case):
        want = {key.removeprefix(prefix): value for key, value in case.arrays.items() if key.startswith(prefix)}
        obs, masks, memory = case.obs(prefix), want.get("action_masks"), want.get("memory_in")
        encoding, memory_out = actor.network_body(obs, None, memory, length)
        close(encoding, want["encoding"])
        close(memory_out, want.get("memory_out"))
        log_probs, entropy = actor.evaluate(obs, masks, *case.actions(prefix), memory, length)
        close(
            log_probs,
            torch.cat([want[key] for key in ("continuous_log_probs", "discrete_log_probs") if key in want], 1),
        )
        close(entropy, want["entropy"])
        if head := actor.action_model.continuous:
            mean, std = head(encoding)
            close((mean, std.expand_as(mean)), (want["mean"], want["std"]))
        if head := actor.action_model.discrete:
            close((head(encoding, masks).softmax(2) + 1e-7).log()[:, head.exists], want["all_discrete_log_probs"])


@pytest.mark.parametrize("name", PPO_CASES)
def test_critic_reproduces_the_values(name):
    case = load_case(name)
    critic = new_critic(case)
    critic.load_state_dict(case.checkpoint["Optimizer:critic"])
    for prefix, length in passes(case):
        values, memory = critic.values(case.obs(prefix), case.arrays.get(f"{prefix}critic_memory_in"), length)
        close(
            values, torch.stack([case.arrays[f"{prefix}value_{signal}"] for signal in case.settings.reward_signals], 1)
        )
        close(memory, case.arrays.get(f"{prefix}critic_memory_out"))


@pytest.mark.parametrize("name", ALL_CASES)
def test_unity_model_has_the_interface_and_actions_of_the_saved_file(name):
    case = load_case(name)
    actor = new_actor(case)
    actor.load_state_dict(case.checkpoint["Policy"])
    model = unity_model(actor, (3, 0, 0))

    def interface(data):
        graph = onnx.load_from_string(data).graph
        tensors = [(value.name, value.type.tensor_type) for value in (*graph.input, *graph.output)]
        return [(key, tensor.elem_type, [dim.dim_value for dim in tensor.shape.dim]) for key, tensor in tensors]

    def operators(data):
        return {node.op_type for node in onnx.load_from_string(data).graph.node}

    assert interface(model) == interface(case.model)
    assert operators(model) <= operators(case.model)

    session = onnxruntime.InferenceSession(model)
    arrays = dict(case.arrays)
    if actor.memory_size:
        arrays |= {"recurrent_in": arrays["memory_in"][:, None], "recurrent_out": arrays["memory_out"][:, None]}
    if name == "sac":  # ML-Agents leaves out the tanh
        arrays["deterministic_continuous_actions"] = arrays["deterministic_continuous_actions"].tanh()
    names = [output.name for output in session.get_outputs() if output.name.startswith(("deterministic", "recurrent"))]
    feed = {entry.name: arrays[entry.name].numpy() for entry in session.get_inputs()}
    for key, got in zip(names, session.run(names, feed), strict=True):
        close(torch.from_numpy(got), arrays[key])
