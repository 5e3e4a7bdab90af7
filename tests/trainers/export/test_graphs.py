"""Both ONNX graphs against the modules that they are written from."""

from functools import partial

import numpy as np
import onnx
import onnxruntime
import pytest
import torch

from fastagents_trainers.export import acting_model, package_notice, unity_model
from fastagents_trainers.networks import Actor
from network_cases import CASES, behavior, network, random_masks, random_obs, trained_actor

UNITY_OPERATORS = {
    *("Add", "ArgMax", "Cast", "Clip", "Concat", "Constant", "Conv", "Div", "Exp", "Gemm", "Identity", "LSTM"),
    *("LeakyRelu", "Less", "Log", "MatMul", "MaxPool", "Mul", "Multinomial", "Pow", "RandomNormalLike"),
    *("ReduceMean", "ReduceSum", "Relu", "Reshape", "Sigmoid", "Slice", "Softmax", "Sqrt", "Squeeze", "Sub", "Tanh"),
    *("Transpose", "Unsqueeze"),
}
NEW, OLD = (3, 0, 0), (1, 9, 1)
ROWS = 7
close = partial(torch.testing.assert_close, rtol=1e-4, atol=1e-4)


@pytest.fixture(autouse=True)
def without_gradients():
    onnxruntime.set_seed(0)
    with torch.no_grad():
        yield


def run(model, feed):
    """Fails unless `feed` has exactly the model's inputs, and the outputs have their declared shapes."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    assert {entry.name for entry in session.get_inputs()} == set(feed)
    results = session.run(None, {name: tensor.numpy() for name, tensor in feed.items()})
    rows = len(next(iter(feed.values())))
    for entry, result in zip(session.get_outputs(), results, strict=True):
        assert result.shape == tuple(rows if size == "batch" else size for size in entry.shape)
    return {entry.name: torch.from_numpy(result) for entry, result in zip(session.get_outputs(), results, strict=True)}


def check_for_unity(model):
    proto = onnx.load_from_string(model)
    onnx.checker.check_model(proto, full_check=True)
    assert (proto.ir_version, [(entry.domain, entry.version) for entry in proto.opset_import]) == (4, [("", 9)])
    assert {node.op_type for node in proto.graph.node} <= UNITY_OPERATORS
    initializers = {tensor.name for tensor in proto.graph.initializer}
    for node in proto.graph.node:
        if node.output[0].endswith(("_shape", "version_number", "memory_size", "is_continuous_control")):
            assert node.op_type == "Identity" and node.input[0] in initializers
        if node.op_type == "Transpose":
            assert sum(axis != place for place, axis in enumerate(node.attribute[0].ints)) == 2


def inputs(actor, rows=ROWS, as_bytes=False):
    """Observations, masks and memory, and the same by the names that both graphs use."""
    obs, masks = random_obs(actor.spec, rows, as_bytes), random_masks(actor.spec, rows)
    memory = torch.randn(rows, actor.memory_size)
    feed = {f"obs_{index}": sensor for index, sensor in enumerate(obs)}
    feed |= {name: tensor for name, tensor in (("action_masks", masks), ("recurrent_in", memory)) if tensor.numel()}
    return obs, masks, memory, feed


def on_unity_scale(head, value):
    return value.tanh() if head.squashed else value.clamp(-3, 3) / 3


def gumbel(*shape):
    return torch.from_numpy(np.random.default_rng(0).gumbel(size=shape)).float()


def repeated(feed, rows):
    return {name: tensor[:1].repeat_interleave(rows, 0) for name, tensor in feed.items()}


def as_barracuda_reads(entities):
    """The package writes one entity after another into storage that has the entities as its last axis."""
    rows, count, features = entities.shape
    return entities.reshape(rows, features, count).transpose(1, 2).contiguous()


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("package", [(2, 3, 0), NEW])
def test_unity_model_matches_the_actor(name, package):
    actor = trained_actor(name)
    model = unity_model(actor, package)
    check_for_unity(model)
    obs, masks, memory, feed = inputs(actor)
    if package < NEW:
        feed |= {key: as_barracuda_reads(value) for key, value in feed.items() if value.dim() == 3}
    encoding, memory_out = actor.network_body(obs, None, memory)
    want = {"version_number": torch.tensor([3.0]), "memory_size": torch.tensor([float(actor.memory_size)])}
    if head := actor.action_model.continuous:
        want["continuous_actions"] = None
        want["continuous_action_output_shape"] = torch.tensor([float(head.size)])
        want["deterministic_continuous_actions"] = on_unity_scale(head, head(encoding).mean)
    if head := actor.action_model.discrete:
        want["discrete_actions"] = None
        want["discrete_action_output_shape"] = torch.tensor([head.sizes]).float()
        want["deterministic_discrete_actions"] = head(encoding, masks).argmax(2)
    if actor.memory_size:
        feed["recurrent_in"], want["recurrent_out"] = memory[:, None], memory_out[:, None]

    got = run(model, feed)
    assert list(got) == list(want)
    for key, value in want.items():
        if value is None:
            assert got[key].dtype == want[f"deterministic_{key}"].dtype
        else:
            close(got[key], value)
    on_zeros = run(model, {key: torch.zeros_like(value[:1]) for key, value in feed.items()})
    assert all(value.isfinite().all() for value in on_zeros.values())


@pytest.mark.parametrize("name", [name for name, (_, settings, _) in CASES.items() if settings.memory is None])
@pytest.mark.parametrize("package", [(1, 0, 8), OLD])
def test_version_2_matches_the_actor(name, package):
    actor = trained_actor(name)
    gaussian, branches = actor.action_model.continuous, actor.action_model.discrete
    if gaussian:  # with next to no deviation, the sample is the mean
        (gaussian.log_sigma.bias if gaussian.squashed else gaussian.log_sigma).fill_(-99)
    model = unity_model(actor, package)
    check_for_unity(model)

    obs, masks, _, _ = inputs(actor)
    feed = {f"obs_{index}": as_barracuda_reads(sensor) for index, sensor in enumerate(obs) if sensor.dim() == 3}
    feed |= {f"visual_observation_{k}": image for k, image in enumerate(x for x in obs if x.dim() == 4)}
    if vectors := [sensor for sensor in obs if sensor.dim() == 2 and sensor.numel()]:
        feed["vector_observation"] = torch.cat(vectors, 1)
    encoding, actions = actor.network_body(obs)[0], {}
    if gaussian:
        actions["continuous"] = on_unity_scale(gaussian, gaussian(encoding).mean)
    if branches:
        feed["action_masks"] = masks
        actions["discrete"] = (branches(encoding, masks).softmax(2) + 1e-7).log()[:, branches.exists]
    want = {"version_number": [2], "memory_size": [0]}
    for kind, action in actions.items():
        if len(actions) == 2:
            want |= {f"{kind}_actions": action, f"{kind}_action_output_shape": action.shape[1:]}
        else:
            want |= {"action": action, "action_output_shape": action.shape[1:], "is_continuous_control": [not branches]}
    close(run(model, feed), {key: torch.as_tensor(value).float() for key, value in want.items()})


def test_memory_needs_package_2_and_the_user_is_told():
    actor = trained_actor("memory")
    assert unity_model(actor, OLD) == unity_model(actor, (2, 0, 0))
    assert "package 1.9.1" in package_notice(actor, OLD)
    assert package_notice(actor, (2, 0, 0)) is None


@pytest.mark.parametrize(
    ("name", "last_without", "first_with", "words"),
    [
        ("simple", (0, 15, 1), (1, 0, 0), "came with package 1.0. Update com.unity.ml-agents to 1.0"),
        ("hybrid", (1, 6, 0), (1, 7, 0), "continuous and discrete actions. Update com.unity.ml-agents to 1.7"),
        ("entities", (1, 8, 1), (1, 9, 0), "a buffer sensor. Update com.unity.ml-agents to 1.9"),
        ("goal", (1, 9, 1), (2, 0, 0), "a goal signal. Update com.unity.ml-agents to 2.0"),
        ("everything", (1, 8, 0), (2, 0, 0), "sensor and has a goal signal and has memory. Update"),
    ],
)
def test_the_user_is_told_what_a_package_cannot_use(name, last_without, first_with, words):
    actor = trained_actor(name)
    assert words in package_notice(actor, last_without)
    assert "cannot use" not in (package_notice(actor, first_with) or "")


def test_the_user_is_told_that_a_buffer_sensor_ties_the_model_to_barracuda():
    actor = trained_actor("entities")
    assert "If you update com.unity.ml-agents to 3.0" in package_notice(actor, (2, 3, 0))
    assert package_notice(actor, NEW) is None


def test_version_2_acts_alike_with_images_between_vectors():
    spec = behavior([(3,), (1, 5, 6), (2,), (2, 5, 5), (4,)], 0, [3])
    actor = Actor(spec, network(normalize=True, vis_encode_type="match3"))
    actor.update_normalizers(random_obs(spec, 20))
    actor.action_model.discrete.branches[0].weight.normal_()
    obs, masks = random_obs(spec, ROWS), torch.ones(ROWS, 3)
    feed = {
        "vector_observation": torch.cat(obs[::2], 1),
        "visual_observation_0": obs[1],
        "visual_observation_1": obs[3],
    }
    got = run(unity_model(actor, (1, 0, 8)), feed | {"action_masks": masks})["action"]
    close(got.exp(), actor.action_model.discrete(actor.network_body(obs)[0], masks).softmax(2)[:, 0])


@pytest.mark.parametrize(
    ("name", "as_bytes"),
    [(name, False) for name in CASES]
    + [(name, True) for name, (spec, *_) in CASES.items() if any(len(x.shape) == 3 for x in spec.observation_specs)],
)
def test_acting_model_matches_the_actor(name, as_bytes):
    actor = trained_actor(name)
    obs, masks, memory, feed = inputs(actor, as_bytes=as_bytes)
    model = acting_model(actor, [sensor.dtype == torch.uint8 for sensor in obs])
    onnx.checker.check_model(model, full_check=True)
    encoding, memory_out = actor.network_body(obs, None, memory)
    for loudness in (0.0, 0.7):
        want = {"recurrent_out": memory_out} if actor.memory_size else {}
        if head := actor.action_model.continuous:
            feed["normal_noise"] = torch.randn(ROWS, head.size) * loudness
            mean, std = head(encoding)
            sample = mean + std * feed["normal_noise"]
            want |= {"continuous": head.action(sample), "continuous_for_unity": on_unity_scale(head, sample)}
        if head := actor.action_model.discrete:
            feed["gumbel_noise"] = gumbel(*masks.shape) * loudness
            want["discrete"] = (head(encoding, masks).log_softmax(2) + head.by_branch(feed["gumbel_noise"])).argmax(2)
        want |= actor.evaluate(obs, masks, want.get("continuous"), want.get("discrete"), memory)._asdict()
        close(run(model, feed), want)


def test_acting_model_is_finite_where_tanh_saturates():
    actor = trained_actor("squashed")
    feed = inputs(actor)[3] | {"normal_noise": torch.tensor([[-200.0, 0.0, 200.0]] * ROWS)}
    got = run(acting_model(actor, [False]), feed)
    assert got["continuous"][0, ::2].tolist() == pytest.approx([-1, 1])
    assert got["log_probs"].isfinite().all()


@pytest.mark.parametrize("graph", ["unity", "acting"])
def test_choices_follow_the_masked_probabilities(graph):
    actor, rows = trained_actor("uneven_branches"), 20_000
    actor.action_model.discrete.branches[0].bias.copy_(torch.tensor([20.0, -20.0]))
    obs, _, _, feed = inputs(actor)
    feed["action_masks"] = torch.tensor([[0.0, 0, 1, 0, 1, 1, 0, 1]])
    logits = actor.action_model.discrete.branches[1](actor.network_body(obs)[0])[0]
    feed = repeated(feed, rows)
    if graph == "unity":
        choices = run(unity_model(actor, NEW), feed)["discrete_actions"]
    else:
        choices = run(acting_model(actor, [False]), feed | {"gumbel_noise": gumbel(rows, 8)})["discrete"]
    blocked, partly, single = (choices[:, branch].bincount() / rows for branch in range(3))
    close(blocked, torch.tensor([0.5, 0.5]), atol=0.02)
    assert len(partly) == 4 and partly[1] == 0
    close(partly[[0, 2, 3]], logits[[0, 2, 3]].softmax(0), atol=0.02)
    assert single.tolist() == [1]


@pytest.mark.parametrize("name", ["continuous", "squashed"])
def test_unity_samples_follow_the_gaussian(name):
    actor, rows = trained_actor(name), 20_000
    obs, _, _, feed = inputs(actor)
    head = actor.action_model.continuous
    mean, std = head(actor.network_body(obs)[0])
    want = on_unity_scale(head, mean[0] + std[0] * torch.randn(rows, head.size))
    got = run(unity_model(actor, NEW), repeated(feed, rows))["continuous_actions"]
    levels = torch.linspace(0, 1, 11)[1:-1]
    close(got.quantile(levels, 0), want.quantile(levels, 0), atol=0.04)
    assert got.abs().max() <= 1
