"""Trains every agent of several players with Stable-Baselines3's PPO, and writes model.onnx for Unity.

It needs `pip install stable-baselines3`. Without --env it plays the built-in scene.
"""

import argparse

from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

from fastagents.envs import DEMO, SB3VecEnv, export_policy

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--env", default=DEMO, help="your build")
parser.add_argument("--num-envs", type=int, default=2, help="the number of players")
parser.add_argument("--steps", type=int, default=100_000)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--base-port", type=int)
parser.add_argument("--env-args", nargs=argparse.REMAINDER)
flags = parser.parse_args()

players = SB3VecEnv(flags.env, num_envs=flags.num_envs, base_port=flags.base_port, additional_args=flags.env_args)
env = VecNormalize(VecMonitor(players))
model = PPO("MlpPolicy", env, n_steps=128, batch_size=256, learning_rate=1e-3, seed=flags.seed, device="cpu", verbose=1)
model.learn(flags.steps)

env.training = False  # the normaliser stays as it is from here on
export_policy(model, env, "model.onnx")
mean, deviation = evaluate_policy(model, env, n_eval_episodes=2 * env.num_envs)
print(f"Mean return: {mean:.3f}, with a deviation of {deviation:.3f}.")
env.close()
