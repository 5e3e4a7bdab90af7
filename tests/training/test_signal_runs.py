"""Each signal solves a task that its control, the same trainer without the signal, does not."""

import pytest
import torch

import scenes
from fastagents.demo.recorder import record_demo
from harness import Bench, behavior

SMALL = {"hidden_units": 32, "num_layers": 1}
EXPLORING = {"strength": 0.1, "gamma": 0.9, "learning_rate": 1e-3, "network_settings": SMALL}


def explorer(**signals):
    return behavior(
        hyperparameters={"batch_size": 128, "buffer_size": 512, "beta": 0.01},
        reward_signals={"extrinsic": {"gamma": 0.95}, **signals},
        time_horizon=32,
        max_steps=21000,
        summary_freq=5000,
    )


def imitator(**settings):
    return behavior(max_steps=10000, hyperparameters={"learning_rate": 1e-3}, **settings)


def side_by_side(bench, behaviors, *flags, scene, player=()):
    """Each behavior plays its own copy of the scene."""
    return bench.learn(
        {"behaviors": behaviors}, *flags, scene=scene, player=["--behavior", ",".join(behaviors), *player]
    )


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    path = tmp_path_factory.mktemp("demos") / "mimic.demo"
    record_demo(path, scenes.Mimic, 400)
    return str(path)


@pytest.fixture(scope="module")
def sparse(tmp_path_factory):
    behaviors = {"Curious": explorer(curiosity=EXPLORING), "Rnd": explorer(rnd=EXPLORING)}
    behaviors |= {"Control": explorer(), "Second": explorer()}  # plain PPO stumbles on the reward now and then
    return side_by_side(Bench(tmp_path_factory.mktemp("sparse")), behaviors, scene="Sparse")


@pytest.fixture(scope="module")
def mimic(tmp_path_factory, demo):
    gail = {"demo_path": demo, "use_actions": True, "gamma": 0.5, "learning_rate": 1e-2, "network_settings": SMALL}
    behaviors = {
        "Gail": imitator(reward_signals={"gail": gail}),
        "Vail": imitator(reward_signals={"gail": gail | {"use_vail": True}}),
        "Clone": imitator(behavioral_cloning={"demo_path": demo}),
        "Control": imitator(),
    }
    return side_by_side(Bench(tmp_path_factory.mktemp("mimic")), behaviors, scene="Mimic", player=["--hide-reward"])


@pytest.mark.parametrize("name", ["Curious", "Rnd"])
def test_exploration_finds_a_sparse_reward(sparse, name):
    assert sparse.mean_return(name) > 0.7
    assert min(sparse.mean_return("Control"), sparse.mean_return("Second")) < 0.2


@pytest.mark.parametrize("name", ["Gail", "Vail", "Clone"])
def test_demonstrations_alone_teach_the_task(mimic, name):
    assert {line.reward for line in mimic.summaries(name)} == {0}
    assert mimic.mean_return(name) > 0.75
    assert mimic.mean_return("Control") < 0.65


def test_signals_have_the_tensorboard_tags_of_mlagents(sparse, mimic):
    def own_tags(run, name):
        return run.scalars(name).keys() - run.scalars("Control").keys()

    def of_signal(name):
        return {f"Policy/{name} Reward", f"Policy/{name} Value Estimate"}

    curiosity = {"Losses/Curiosity Forward Loss", "Losses/Curiosity Inverse Loss"}
    gail = {"Losses/GAIL Loss", *(f"Policy/GAIL {s}" for s in ("Policy Estimate", "Expert Estimate", "Grad Mag Loss"))}
    assert own_tags(sparse, "Curious") == of_signal("Curiosity") | curiosity
    assert own_tags(sparse, "Rnd") == of_signal("Rnd") | {"Losses/RND Loss"}
    assert own_tags(mimic, "Gail") == of_signal("Gail") | gail
    assert own_tags(mimic, "Vail") == of_signal("Gail") | gail | {"Policy/GAIL Beta", "Losses/GAIL KL Loss"}
    assert own_tags(mimic, "Clone") == {"Losses/Pretraining Loss"}


def leaves(value, path=""):
    if not isinstance(value, dict):
        return {path: value}
    return {name: leaf for key, item in value.items() for name, leaf in leaves(item, f"{path}/{key}").items()}


def test_resume_restores_every_signals_weights_and_optimiser(bench, demo):
    """A finished run that is resumed saves again at once, so whatever it did not restore differs."""
    signals = {"curiosity": EXPLORING, "rnd": EXPLORING, "gail": {"demo_path": demo, "use_vail": True}}
    settings = behavior(max_steps=600, reward_signals=signals, behavioral_cloning={"demo_path": demo})
    before = leaves(bench.learn({"behaviors": {"Mimic": settings}}, scene="Mimic").checkpoint("Mimic"))
    resumed = bench.learn({"behaviors": {"Mimic": settings}}, "--resume", "--seed", 2, scene="Mimic")
    after = leaves(resumed.checkpoint("Mimic"))

    tensors = [name for name, value in before.items() if isinstance(value, torch.Tensor)]
    for module in ("Curiosity", "GAIL", "RND-pred", "RND-target"):
        assert any(name.startswith(f"/Module:{module}/") for name in tensors)
    for owner in (*signals, "cloning"):
        assert any(f"/{owner}/" in name and name.endswith("/exp_avg") for name in tensors)
    assert before.keys() == after.keys()
    assert [name for name in tensors if not torch.equal(before[name], after[name])] == []
    assert resumed.logged("WARNING") == []


def test_a_signal_can_be_added_on_resume(used_bench):
    settings = behavior(max_steps=3600, reward_signals={"extrinsic": {}, "curiosity": EXPLORING})
    run = used_bench.learn({"behaviors": {"Pick": settings}}, "--resume", scene="Pick")
    assert any("lacks some or all of the reward signal curiosity" in text for text in run.logged("WARNING"))
    assert "Losses/Curiosity Forward Loss" in run.scalars("Pick")
    assert run.mean_return() > 0.8
