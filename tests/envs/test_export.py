"""`export_policy`, on environments that have met their game."""

import numpy as np
import pytest
import torch
from gymnasium.wrappers import NormalizeObservation
from gymnasium.wrappers.vector import ClipAction
from torch import nn

from fastagents.collection.unity_graph import open_session
from fastagents.envs import GymEnv, VectorEnv, export_policy
from fastagents_comms.errors import UserError


def test_the_file_has_the_form_of_the_games_package_and_a_wrapped_environment_is_refused(start, tmp_path):
    env, network = start(VectorEnv, "Counter", "--package", "1.9.1"), nn.Sequential(nn.Linear(3, 1), nn.Tanh())
    obs, _ = env.reset()
    env.close()
    session = open_session(export_policy(network, env, tmp_path / "new" / "model.onnx").read_bytes())
    (actions,) = session.run(["action"], {"vector_observation": obs})
    assert actions == pytest.approx(network(torch.from_numpy(obs)).detach().numpy(), abs=1e-5)
    for policy, given, options, words in [
        (network, ClipAction(env), {}, "ClipAction is no environment"),
        (network, env, {"behavior": "Other"}, r"behavior=.*Counter\?team=0"),
        ("model.zip", env, {}, "str is neither"),
    ]:
        with pytest.raises(UserError, match=words):
            export_policy(policy, given, tmp_path / "refused.onnx", **options)
    assert [path.name for path in tmp_path.iterdir()] == ["new"]


@pytest.mark.parametrize(("scene", "algorithms"), [("roller", ["PPO", "SAC", "TD3"]), ("cart-pole", ["A2C", "DQN"])])
def test_a_model_of_stable_baselines3_acts_as_it_predicts(start, tmp_path, scene, algorithms):
    sb3 = pytest.importorskip("stable_baselines3", reason="Stable-Baselines3 is not installed")
    from fastagents.envs import SB3VecEnv

    players = start(SB3VecEnv, scene)
    env = sb3.common.vec_env.VecNormalize(players, clip_obs=1.5)
    for name in algorithms:
        sizes = {"n_steps": 8} if name in ("PPO", "A2C") else {"buffer_size": 1000}
        model = getattr(sb3, name)("MlpPolicy", env, **sizes).learn(100)
        session = open_session(export_policy(model, env, tmp_path / "model.onnx").read_bytes())
        obs = np.random.default_rng(0).normal(size=(50, *env.observation_space.shape)).astype(np.float32)
        expected, _ = model.predict(env.normalize_obs(obs), deterministic=True)
        kind, masks = ("continuous", {}) if scene == "roller" else ("discrete", {"action_masks": np.ones((50, 2), "f")})
        (actions,) = session.run([f"deterministic_{kind}_actions"], {"obs_0": obs, **masks})
        assert actions.ravel() == pytest.approx(expected.ravel(), abs=1e-4)

        model.save(tmp_path / "saved.zip")
        loaded, path = type(model).load(tmp_path / "saved.zip"), tmp_path / "again.onnx"
        for policy, given in ((loaded, env), (model, players)):
            assert export_policy(policy, given, path).read_bytes() == (tmp_path / "model.onnx").read_bytes()
        for policy in (loaded, model.policy, type(model).load(tmp_path / "saved.zip", players)):
            with pytest.raises(UserError, match="trained with VecNormalize"):
                export_policy(policy, players, path)
        with pytest.raises(UserError, match="no statistics yet"):
            export_policy(loaded, type(env)(players), path)


def test_the_wrappers_that_a_model_was_trained_through_count_and_not_those_given_at_export(start, tmp_path):
    sb3 = pytest.importorskip("stable_baselines3", reason="Stable-Baselines3 is not installed")
    env, path = start(GymEnv, "Counter", "--agents", 1), tmp_path / "model.onnx"
    with pytest.raises(UserError, match="trained through NormalizeObservation"):
        export_policy(sb3.A2C("MlpPolicy", NormalizeObservation(env)).learn(5), env, path)
    for model, vouch in ((sb3.A2C("MlpPolicy", env), False), (sb3.SAC("MlpPolicy", env, buffer_size=10), True)):
        model.learn(5).save(tmp_path / "saved.zip")
        data = export_policy(model, model.get_env(), path).read_bytes()
        obs = np.float32([[0, 1, 0]])
        (actions,) = open_session(data).run(
            ["deterministic_continuous_actions"], {"obs_0": obs[:, :2], "obs_1": obs[:, 2:]}
        )
        assert actions == pytest.approx(model.predict(obs, deterministic=True)[0], abs=1e-5)
        assert export_policy(type(model).load(tmp_path / "saved.zip"), env, path, unwrapped=vouch).read_bytes() == data


def test_stable_baselines3_is_told_of_cut_off_episodes(start):
    pytest.importorskip("stable_baselines3", reason="Stable-Baselines3 is not installed")
    from fastagents.envs import SB3VecEnv

    env = start(SB3VecEnv, "Counter")
    lanes = env.reset()[:, 0].tolist()
    for lane in (None, 0, 1):
        _, _, done, infos = env.step(np.zeros((3, 1)))
        assert done.tolist() == [each == lane for each in lanes]
        assert [info["TimeLimit.truncated"] for info in infos] == [each == lane == 1 for each in lanes]
    assert infos[lanes.index(1)]["terminal_observation"].tolist() == [1, 3, 0]
