"""A Gymnasium environment for a scene with one agent."""

from typing import Any

import gymnasium
import numpy as np
from mlagents_envs.exception import UnityEnvironmentException
from numpy.typing import NDArray

from fastagents.envs.game import Game
from fastagents.envs.launching import EnvOptions, FileName
from fastagents.envs.slots import AgentSlots, Decisions
from fastagents.envs.spaces import Spaces


class GymEnv(gymnasium.Env[Any, Any]):
    """A step lasts until the agent next asks for a decision, or ends its episode.

    `options` are those of `UnityEnvironment`.
    """

    def __init__(self, file_name: FileName = None, *, behavior: str | None = None, **options: Any) -> None:
        chosen = EnvOptions.for_wrapper(file_name, options)
        self.game, self.behavior = Game(chosen), behavior
        self._slots = AgentSlots(behavior, chosen.timeout_wait)
        self._needs_reset = True
        agents = len(self._begin(None).reward)
        assert self._slots.brain is not None
        if agents > 1:
            self.close()
            raise UnityEnvironmentException(
                f"GymEnv plays one agent, but the scene has {agents} of '{self._slots.brain.behavior}'. "
                "Use VectorEnv, or ParallelEnv if they decide on demand."
            )
        self.spaces = Spaces(self._slots.brain)
        self.observation_space, self.action_space = self.spaces.observation, self.spaces.action

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """With a seed, the player is started again."""
        super().reset(seed=seed)
        decisions = self._begin(seed)
        self._needs_reset = False
        return self._observe(decisions), self._info(0.0, decisions.action_mask[0])

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._needs_reset:
            raise gymnasium.error.ResetNeeded("Call reset() before the first step(), and after an episode has ended.")
        self.game.answer(self.game.players[0], self._slots.by_key(*self.spaces.for_unity(action)))
        decisions = self._wait()
        if ending := (decisions or self._slots).endings.get(0):
            self._needs_reset = True
            choices = sum(self.spaces.brain.spec.action_spec.discrete_branches)
            info = self._info(ending.group_reward, np.ones(choices, np.bool_))
            reward = ending.reward + ending.group_reward
            return self.spaces.observe(ending.obs), reward, not ending.interrupted, ending.interrupted, info
        assert decisions is not None
        info = self._info(float(decisions.group_reward[0]), decisions.action_mask[0])
        return self._observe(decisions), float(decisions.reward[0]), False, False, info

    def close(self) -> None:
        self.game.close()

    def _begin(self, seed: int | None) -> Decisions:
        self.game.reset(seed)
        self._slots.reset()
        decisions = self._wait()
        assert decisions is not None  # no episode can end before its first decision
        return decisions

    def _wait(self) -> Decisions | None:
        """Returns None if the episode ends and the next has not begun."""
        with self.game.closing_on_error():
            while True:
                ((player, agents),) = self.game.receive()
                if (decisions := self._slots.read(agents)) or self._slots.endings:
                    return decisions
                self.game.answer(player, {})

    def _observe(self, decisions: Decisions) -> Any:
        return self.spaces.observe(tuple(sensor[0] for sensor in decisions.obs))

    def _info(self, group_reward: float, allowed: NDArray[np.bool_]) -> dict[str, Any]:
        return {"group_reward": group_reward} | ({"action_mask": self.spaces.mask(allowed)} if allowed.size else {})
