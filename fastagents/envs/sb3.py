"""Stable-Baselines3's own kind of vector environment, and the networks of its models."""

from typing import Any

import numpy as np
import torch
from gymnasium.wrappers import RecordEpisodeStatistics, TimeLimit
from numpy.typing import NDArray
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecCheckNan, VecEnv, VecMonitor, VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy
from stable_baselines3.td3.policies import TD3Policy
from torch import nn

from fastagents.envs.launching import FileName
from fastagents.envs.single import GymEnv
from fastagents.envs.vector import VectorEnv
from fastagents_comms.errors import UserError

_IF_RAW = "If the policy saw the game's observations and chose its actions unchanged, add unwrapped=True."


class SB3VecEnv(VecEnv):  # type: ignore[misc]
    """Takes the arguments of `VectorEnv`, and shows its agents as Stable-Baselines3 expects them."""

    def __init__(self, file_name: FileName = None, **options: Any) -> None:
        if "autoreset_mode" in options:
            raise TypeError("Stable-Baselines3 has its own way to reset. Leave autoreset_mode out.")
        env = self.vector_env = VectorEnv(file_name, **options)
        self.game, self.behavior = env.game, env.behavior
        self._actions: Any = None
        self._masks: Any = None
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> Any:
        obs, info = self.vector_env.reset(seed=self._seeds[0])
        self._masks = info.get("action_mask")
        self._reset_seeds()
        return obs

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, NDArray[np.float32], NDArray[np.bool_], list[dict[str, Any]]]:
        obs, reward, terminated, truncated, info = self.vector_env.step(self._actions)
        self._masks, done = info.get("action_mask"), terminated | truncated
        infos: list[dict[str, Any]] = [{"TimeLimit.truncated": cut} for cut in truncated.tolist()]
        for index in np.flatnonzero(done):
            infos[index]["terminal_observation"] = info["final_obs"][index]
        return obs, reward.astype(np.float32), done, infos

    def action_masks(self) -> NDArray[np.bool_]:
        """Returns one row for each agent. `MaskablePPO` of sb3-contrib asks for it through `env_method`."""
        return np.asarray(self._masks, np.bool_)

    def close(self) -> None:
        self.vector_env.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        owner = self if attr_name == "action_masks" else self.vector_env
        return [getattr(owner, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self.vector_env, attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **keywords: Any) -> list[Any]:
        if method_name != "action_masks":
            raise AttributeError(f"An agent has no method '{method_name}'. Reach the game through a side channel.")
        return list(self.action_masks()[list(self._get_indices(indices))])

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def acting_network(model: Any, env: Any, *, unwrapped: bool) -> nn.Sequential:
    """Returns the layers from the game's observations to the model's deterministic action, or to its scores."""
    policy = getattr(model, "policy", model)
    if type(policy) is ActorCriticPolicy:
        extractor, layers = policy.pi_features_extractor, [policy.mlp_extractor.policy_net, policy.action_net]
        layers += [nn.Tanh()] if policy.squash_output else []
    elif type(policy) is SACPolicy:
        extractor, layers = policy.actor.features_extractor, [policy.actor.latent_pi, policy.actor.mu, nn.Tanh()]
    elif type(policy) is TD3Policy:
        extractor, layers = policy.actor.features_extractor, [policy.actor.mu]
    elif type(policy) is DQNPolicy:
        extractor, layers = policy.q_net.features_extractor, [policy.q_net.q_net]
    else:
        raise UserError(f"{type(policy).__name__} cannot be exported. Use the MlpPolicy of PPO, A2C, SAC, TD3 or DQN.")
    if type(extractor) is not FlattenExtractor:
        raise UserError(f"{type(extractor).__name__} cannot be exported. Train without features_extractor_class.")
    normalizers = (one for one in reversed(_normalizers(model, env, unwrapped=unwrapped)) if one.norm_obs)
    return nn.Sequential(*map(_as_layers, normalizers), *layers)


def unwrap(env: Any) -> tuple[Any, list[VecNormalize]]:
    """Takes off the wrappers that change nothing, and the normalisers, which it returns from the outside in."""
    normalizers = []
    while True:
        if isinstance(env, VecNormalize | VecMonitor | VecCheckNan):
            normalizers += [env] if isinstance(env, VecNormalize) else []
            env = env.venv
        elif isinstance(env, DummyVecEnv):
            env = env.envs[0]
        elif isinstance(env, Monitor | RecordEpisodeStatistics | TimeLimit):
            env = env.env
        else:
            return env, normalizers


def _normalizers(model: Any, env: Any, *, unwrapped: bool) -> list[VecNormalize]:
    """Returns those that the model was trained with. Its file holds none, so this raises where they may be missing."""
    own, given = model.get_env() if isinstance(model, BaseAlgorithm) else None, unwrap(env)[1]
    core, kept = unwrap(own)
    if own is not None and model._last_obs is not None:  # loading and `set_env` clear it, so it has learnt there
        if not (isinstance(core, SB3VecEnv | GymEnv) or unwrapped):
            raise UserError(
                f"The model was trained through {type(core).__name__}, which Unity would not repeat. {_IF_RAW}"
            )
        if not kept:
            return []
    if found := given or kept:
        if any(one.norm_obs and one.obs_rms.count < one.num_envs + 1 for one in found):
            raise UserError("This VecNormalize has no statistics yet. Give VecNormalize.load(path, env) as the env.")
        return found
    # PPO and A2C keep an original observation only under VecNormalize. The others always keep one.
    if unwrapped or (isinstance(model, OnPolicyAlgorithm) and model._last_original_obs is None):
        return []
    raise UserError(
        "The model may have been trained with VecNormalize. If so, give VecNormalize.load(path, env) as the env. "
        f"{_IF_RAW}"
    )


def _as_layers(wrapper: VecNormalize) -> nn.Sequential:
    scale = 1 / np.sqrt(wrapper.obs_rms.var + wrapper.epsilon)
    layer = nn.Linear(len(scale), len(scale), device="meta")
    layer.weight = nn.Parameter(torch.from_numpy(np.diag(scale)))
    layer.bias = nn.Parameter(torch.from_numpy(-wrapper.obs_rms.mean * scale))
    return nn.Sequential(layer, nn.Hardtanh(-wrapper.clip_obs, wrapper.clip_obs))
