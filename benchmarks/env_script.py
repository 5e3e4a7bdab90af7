"""A user's script for the low-level API, which runs under ML-Agents or fastagents by changing only its imports.

    python env_script.py LIBRARY PLAYER SCENE PORT speed SECONDS FILE
    python env_script.py LIBRARY PLAYER SCENE PORT record STEPS FILE

`speed` saves the decisions a second. `record` saves everything that the script was shown.
"""

import importlib
import sys
import time
from typing import Any

import numpy as np

IMPORTS = {
    "mlagents": ("mlagents_envs.environment", "mlagents_envs.side_channel.stats_side_channel"),
    "fastagents": ("fastagents.envs", "fastagents.envs"),
}
WARM_UP = 100  # steps


def speed(env: Any, seconds: float) -> dict[str, Any]:
    def step() -> int:
        decisions, _ = env.get_steps(name)
        env.set_actions(name, spec.action_spec.random_action(len(decisions)))
        env.step()
        return len(decisions)

    ((name, spec),) = env.behavior_specs.items()
    for _ in range(WARM_UP):
        step()
    steps, began, cpu_s = 0, time.perf_counter(), time.process_time()
    while (passed_s := time.perf_counter() - began) < seconds:
        steps += step()
    return {"steps_per_s": steps / passed_s, "cpu_us": 1e6 * (time.process_time() - cpu_s) / steps}


def record(env: Any, steps: int) -> dict[str, Any]:
    """Plays at random within the masks, and resets halfway."""
    seen: dict[str, Any] = {}
    for step in range(steps):
        for name, spec in sorted(env.behavior_specs.items()):
            decisions, endings = env.get_steps(name)
            columns = {"interrupted": endings.interrupted, "spec": repr(spec)}
            for kind, rows in (("decision", decisions), ("ending", endings)):
                for field in ("agent_id", "reward", "group_id", "group_reward"):
                    columns[f"{kind} {field}"] = getattr(rows, field)
                columns |= {f"{kind} obs {index}": obs for index, obs in enumerate(rows.obs)}
            action = spec.action_spec.random_action(len(decisions))
            for branch, forbidden in enumerate(decisions.action_mask or ()):
                columns[f"mask {branch}"] = forbidden
                action.discrete[:, branch] = (np.random.random(forbidden.shape) - forbidden).argmax(axis=1)
            env.set_actions(name, action)
            seen |= {f"{step} {name} {field}": np.array(values) for field, values in columns.items()}
        (env.reset if step == steps // 2 else env.step)()
    return seen


def main(library: str, player: str, scene: str, port: str, task: str, amount: str, file: str) -> None:
    np.random.seed(0)
    environment, channels = map(importlib.import_module, IMPORTS[library])
    arguments, stats = ["--scene", scene], channels.StatsSideChannel()
    env = environment.UnityEnvironment(player, 0, int(port), seed=3, additional_args=arguments, side_channels=[stats])
    env.reset()
    if task == "speed":
        np.savez(file, **speed(env, float(amount)))
    else:
        np.savez(file, **record(env, int(amount)))
    env.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
