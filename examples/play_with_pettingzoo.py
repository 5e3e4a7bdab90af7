"""Plays at random through PettingZoo's parallel API, and prints each episode's return.

Give the path of your build. Without it, the built-in scene is played.
"""

import sys
from collections import Counter

from fastagents.envs import DEMO, ParallelEnv

with ParallelEnv(sys.argv[1] if sys.argv[1:] else DEMO) as env:
    observations, infos = env.reset()
    returns = Counter()
    for _ in range(200):
        actions = {
            agent: env.action_space(agent).sample(infos[agent].get("action_mask"))
            for agent in env.agents
            if infos[agent]["needs_action"]
        }
        observations, rewards, terminated, truncated, infos = env.step(actions)
        returns.update(rewards)
        for agent in rewards:
            if terminated[agent] or truncated[agent]:
                print(f"{agent} ended with a return of {returns.pop(agent):.2f}.")
        if not env.agents:
            observations, infos = env.reset()
