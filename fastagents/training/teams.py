"""Which weights the teams of one behavior act with."""

from collections.abc import Mapping
from typing import Any, Protocol

from torch import Tensor

from fastagents.collection.messages import SetPolicy, Weights
from fastagents.collection.pool import CollectorPool
from fastagents.collection.sampling import Collected
from fastagents.results.stats import Stats
from fastagents_comms.agents import Brain
from fastagents_trainers.settings import TrainerSettings


class WeightSource(Protocol):
    def weights(self) -> dict[str, Tensor]:
        """Returns a copy of the policy's weights, on the CPU."""

    def acting_model(self, weights: Mapping[str, Tensor] | None = None) -> bytes | Weights:
        """Returns what collectors act with: the policy as it is, or an earlier copy of it."""


class Teams:
    """Every team acts with the latest weights, and is recorded. Self-play overrides that."""

    def __init__(self, brain: Brain, settings: TrainerSettings, source: WeightSource, pool: CollectorPool) -> None:
        self.name = brain.behavior
        self.keys: dict[int, str] = {}  # by team
        self.version = 0  # the number of updates behind the latest weights
        self._brain = brain
        self._deterministic = settings.network_settings.deterministic
        self._source = source
        self._pool = pool
        self._latest = source.acting_model()

    @property
    def elo(self) -> float | None:
        return None

    def add(self, brain: Brain) -> None:
        self.keys[brain.team] = brain.key
        self._pool.send(self._latest_policies())

    def publish(self, model: bytes | Weights, version: int) -> None:
        """Sends the source's new weights to the collectors."""
        self._latest, self.version = model, version
        self._pool.send(self._latest_policies())

    def receive(self, collected: Collected, step: int, stats: Stats) -> None:
        """Is told of every batch, and of the behavior's step after it."""

    def summarize(self, stats: Stats) -> list[str]:
        """Adds its statistics to a summary, and returns its remarks for the console."""
        return []

    def reconfigure(self, settings: TrainerSettings) -> None:
        """Is told of the user's edits."""

    def state(self) -> dict[str, Any]:
        """Returns what it adds to a checkpoint."""
        return {}

    def _latest_policies(self) -> list[SetPolicy]:
        return [self._policy(list(self.keys), self._latest, record=True)]

    def _policy(
        self, teams: list[int], model: bytes | Weights, *, record: bool, snapshot: int | None = None
    ) -> SetPolicy:
        keys = tuple(self.keys[team] for team in teams)
        return SetPolicy(keys, self._brain, model, self.version, self._deterministic, record, snapshot)
