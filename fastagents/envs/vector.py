"""A Gymnasium vector environment with one sub-environment for each agent of each player."""

from collections.abc import Iterable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from mlagents_envs.exception import UnityEnvironmentException
from numpy.typing import NDArray

from fastagents.envs.autoreset import NextStep
from fastagents.envs.game import Game
from fastagents.envs.launching import EnvOptions, FileName
from fastagents.envs.slots import AgentSlots, Decisions, same_spaces
from fastagents.envs.spaces import Spaces

Batch = tuple[Any, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]

_MODES = AutoresetMode.SAME_STEP, AutoresetMode.NEXT_STEP


class VectorEnv(gymnasium.vector.VectorEnv):
    """Plays `num_envs` players side by side. The attribute `num_envs` counts their agents, as Gymnasium expects.

    By default an agent begins its next episode in the step that ends its last, as it does in Unity, with the last
    observation in `info["final_obs"]`. `options` are those of `UnityEnvironment`.
    """

    def __init__(
        self,
        file_name: FileName = None,
        *,
        num_envs: int = 1,
        behavior: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        **options: Any,
    ) -> None:
        if not any(autoreset_mode in (mode, mode.value) for mode in _MODES):
            raise UnityEnvironmentException(
                f"autoreset_mode is {autoreset_mode!r}. Give Gymnasium's AutoresetMode.SAME_STEP or NEXT_STEP."
            )
        self.metadata = {"autoreset_mode": AutoresetMode(autoreset_mode)}
        chosen = EnvOptions.for_wrapper(file_name, options, num_envs)
        self.game, self.behavior = Game(chosen), behavior
        self._slots = [AgentSlots(behavior, chosen.timeout_wait) for _ in self.game.players]
        self._asking: list[int] = []  # the players whose agents were last returned
        self._next_step: list[NextStep] = []  # by player, in that mode
        with self.game.closing_on_error():
            sizes = [len(each.reward) for each in self._begin(None)]
            first, *others = (slots.brain for slots in self._slots if slots.brain)
            if not all(same_spaces(first, other) for other in others):
                raise UnityEnvironmentException(f"The players differ in the sensors or actions of '{first.behavior}'.")
        self._asking = []
        self._env_ids = np.split(np.arange(sum(sizes)), np.cumsum(sizes[:-1], dtype=int))  # by player
        self.spaces = Spaces(first)
        self.num_envs = sum(sizes)
        self.single_observation_space, self.single_action_space = self.spaces.observation, self.spaces.action
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def __enter__(self) -> "VectorEnv":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """With a seed, the players are started again, with that seed and the following ones."""
        if options and "reset_mask" in options:
            raise UnityEnvironmentException("Unity resets all the agents of a player together. Leave reset_mask out.")
        super().reset(seed=seed)
        parts = self._begin(seed)
        if self.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP:
            branches = self.spaces.brain.spec.action_spec.discrete_branches
            self._next_step = [NextStep(part, branches) for part in parts]
        obs, _, _, _, info = self._batch(parts)
        return obs, info

    def step(self, actions: Any) -> Batch:
        return self._batch(self._gather(len(self._slots), self._act(actions)))

    def step_ready(self, actions: Any) -> Batch:
        """Steps as `step` does, but returns only the agents of the players that are ready, so none waits for another.

        `info["env_id"]` says which sub-environments those are. The next call takes actions for just them.
        """
        batch = self._batch(self._gather(1, self._act(actions)))
        batch[4]["env_id"] = np.concatenate([self._env_ids[index] for index in self._asking])
        return batch

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "game"):  # some releases of Gymnasium close an environment whose constructor failed
            self.game.close()

    def _begin(self, seed: int | None) -> list[Decisions]:
        self.game.reset(seed)
        for slots in self._slots:
            slots.reset()
        self._next_step = []
        return self._gather(len(self._slots), {})

    def _act(self, actions: Any) -> dict[int, Decisions]:
        """Returns the decisions of the players that stand still for this step."""
        if not self._asking:
            raise gymnasium.error.ResetNeeded("Call reset() before the first step().")
        sizes = [len(self._env_ids[index]) for index in self._asking]
        continuous, discrete = self.spaces.for_unity(actions, sum(sizes))
        start, held = 0, {}
        self.game.check_open()
        with self.game.closing_on_error():
            for index, size in zip(self._asking, sizes, strict=True):
                own = slice(start, start := start + size)
                chosen = continuous[own], discrete[own]
                if self._next_step:
                    if decisions := self._next_step[index].hold():
                        held[index] = decisions
                        continue
                    chosen = self._next_step[index].act(chosen)
                self.game.answer(self.game.players[index], self._slots[index].by_key(*chosen))
        return held

    def _gather(self, players: int, ready: dict[int, Decisions]) -> list[Decisions]:
        """Waits until the agents of at least this many players ask for decisions, with those that are `ready`."""
        with self.game.closing_on_error():
            while len(ready) < players:
                for player, agents in self.game.receive():
                    if decisions := self._slots[player.index].read(agents):
                        index = player.index
                        ready[index] = self._next_step[index].show(decisions) if self._next_step else decisions
                    else:
                        self.game.answer(player, {})
        self._asking = sorted(ready)
        return [ready[index] for index in self._asking]

    def _batch(self, parts: list[Decisions]) -> Batch:
        obs = self.spaces.observe(tuple(map(_joined, zip(*(part.obs for part in parts), strict=True))))
        reward = _joined(part.reward for part in parts)
        terminated, truncated = np.zeros(len(reward), np.bool_), np.zeros(len(reward), np.bool_)
        info: dict[str, Any] = {"group_reward": _joined(part.group_reward for part in parts)}
        if parts[0].action_mask.size:
            info["action_mask"] = _joined(part.action_mask for part in parts).astype(np.int8)
        info |= {f"_{key}": np.ones(len(reward), np.bool_) for key in info}
        if any(part.endings for part in parts):
            final, start = np.full(len(reward), None, object), 0
            for part in parts:
                for slot, ending in part.endings.items():
                    final[start + slot] = self.spaces.observe(ending.obs)
                    (truncated if ending.interrupted else terminated)[start + slot] = True
                start += len(part.reward)
            ended = terminated | truncated
            if not self._next_step:
                info |= {"final_obs": final, "_final_obs": ended, "final_info": {}, "_final_info": ended.copy()}
        return obs, reward, terminated, truncated, info


def _joined(arrays: Iterable[NDArray[Any]]) -> NDArray[Any]:
    first, *others = arrays
    return np.concatenate([first, *others]) if others else first
