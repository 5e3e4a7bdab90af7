"""What a scene of the built-in player provides. Everything is an array with one row per agent."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from .channels import Parameters

Array = NDArray[Any]


@dataclass(frozen=True, slots=True)
class Sensor:
    """A vector (n,), entities (most, features), or an image (channels, height, width) with values from 0 to 1."""

    name: str
    shape: tuple[int, ...]
    png: bool = False
    stack: int = 1  # how many frames share the channels of an image
    goal: bool = False


@dataclass(frozen=True, slots=True)
class Behavior:
    name: str
    sensors: tuple[Sensor, ...]
    continuous: int = 0
    branches: tuple[int, ...] = ()
    team: int = 0

    @property
    def key(self) -> str:
        return f"{self.name}?team={self.team}"


@dataclass(frozen=True, slots=True)
class Records:
    """Agents of one behavior that all ask for a decision, or all end their episode."""

    behavior: int  # index into the scene's `behaviors`
    ids: Array
    obs: Sequence[Array]
    reward: Array  # earned since each agent's previous record
    done: bool = False
    interrupted: Array | None = None
    forbidden: Array | None = None  # bool [n, choices of all branches]
    group: Array | None = None  # from 1
    group_reward: Array | None = None


@dataclass(frozen=True, slots=True)
class Actions:
    continuous: Array  # float32 [n, size]
    discrete: Array  # int64 [n, branches]


class Scene(ABC):
    """A game. The player calls `reset`, then `report` and `act` in turn."""

    behaviors: ClassVar[tuple[Behavior, ...]]
    default_agents: ClassVar[int] = 32
    best_return: ClassVar[float]  # mean returns of an episode, to judge a trainer by
    random_return: ClassVar[float]

    def __init__(self, agents: int, rng: np.random.Generator, parameters: Parameters) -> None:
        self.agents = agents
        self.rng = rng
        self.parameters = parameters

    @abstractmethod
    def reset(self) -> None:
        """Restarts every agent, with no terminal records."""

    @abstractmethod
    def report(self) -> list[Records]:
        """Returns the records of this step, in the order in which they are sent. With none, no message is sent."""

    @abstractmethod
    def act(self, actions: Mapping[int, Actions]) -> None:
        """Advances one step. Each behavior that asked has one row per decision, in the order reported."""


class Task(Scene):
    """A scene of one behavior whose agents play apart, decide at every step and restart at once."""

    max_steps: ClassVar[int]  # an episode that lasts this long is interrupted

    @abstractmethod
    def begin(self, rows: Array) -> None:
        """Starts a new episode for the agents at these indices."""

    @abstractmethod
    def observe(self) -> Sequence[Array]:
        """Returns one [agents, *shape] array per sensor."""

    @abstractmethod
    def advance(self, actions: Actions) -> tuple[Array, Array]:
        """Returns each agent's reward, and whether its episode ended. `age` already counts this step."""

    @abstractmethod
    def expert(self) -> Actions:
        """Returns the actions that a good player takes now. Demonstrations are recorded from them."""

    def forbidden(self) -> Array | None:
        return None

    def reset(self) -> None:
        self.age = np.zeros(self.agents, np.int64)
        self._ids = np.arange(self.agents)
        self._reward: Array = np.zeros(self.agents)
        self._endings: list[Records] = []
        self.begin(self._ids)

    def report(self) -> list[Records]:
        return [*self._endings, Records(0, self._ids, self.observe(), self._reward, forbidden=self.forbidden())]

    def act(self, actions: Mapping[int, Actions]) -> None:
        self.age += 1
        reward, ended = self.advance(actions[0])
        over = ended | (self.age >= self.max_steps)
        self._reward = np.where(over, 0.0, reward)
        self._endings = []
        if over.any():
            rows = np.flatnonzero(over)
            last = [values[rows] for values in self.observe()]
            self._endings = [Records(0, rows, last, reward[rows], done=True, interrupted=~ended[rows])]
            self.age[rows] = 0
            self.begin(rows)
