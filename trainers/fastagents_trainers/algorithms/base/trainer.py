"""Defines the interface through which a run drives any algorithm."""

import copy
import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import torch
from torch import Tensor, nn
from torch.optim import Adam

from fastagents_comms.specs import BehaviorSpec, Demonstrations, Version
from fastagents_trainers import export
from fastagents_trainers.algorithms.base.cloning import Cloning
from fastagents_trainers.data.experience import Experience
from fastagents_trainers.devices.locking import using
from fastagents_trainers.networks import Actor
from fastagents_trainers.settings import NetworkSettings, TrainerSettings
from fastagents_trainers.signals import make_signals

_PRODUCTS_PER_PIXEL = 100  # roughly, in convolutions and attention, which use each weight many times
_PRODUCTS_PER_THREAD = 8e6  # multiplications in one forward pass

Work = TypeVar("Work")
Report = dict[str, list[float]]  # by TensorBoard tag; a summary shows the mean


@dataclass(frozen=True)
class Setup:
    spec: BehaviorSpec
    byte_images: tuple[bool, ...]
    settings: TrainerSettings
    device: torch.device
    demonstrations: Mapping[str, Demonstrations] = field(default_factory=dict)  # by demo_path
    players: int = 1
    overlap: bool = False  # whether players run during updates


class Trainer(ABC, Generic[Work]):
    """A trainer's `update` runs on the learner's thread. Meanwhile another thread may call `add`, `due` and
    `acting_model(weights)`, so they must not touch what it uses. Everything else is called only between updates.
    """

    trains_groups: ClassVar[bool] = False
    learns_after_last_step: ClassVar[bool] = False  # whether it gets the delivery that passes max_steps, and `due`
    deliveries_per_update: ClassVar[int] = 16  # fewer cost less, and make an update come later
    deferrable_share: ClassVar[float] = 0.5  # of an update's CPU time, roughly
    live_hyperparameters: ClassVar[tuple[str, ...]] = ()  # those that `reconfigure` can change
    actor: Actor
    action_scale: ClassVar[float] = 1.0  # the policy's action for which Unity gets 1

    def __init__(self, setup: Setup, actor: Actor, settings: TrainerSettings) -> None:
        """Takes the `settings` of `setup`, with any change that the algorithm makes to its reward signals."""
        self.setup, self.actor = setup, actor.to(setup.device)
        shared = settings, setup.demonstrations, setup.device, self.action_scale
        self.signals = make_signals(setup.spec, *shared)
        self.cloning = Cloning(actor, *shared) if settings.behavioral_cloning else None
        self.smoothness = 0.0  # from 0 to 1; it may be set until `start`
        self.version = 0  # the number of updates so far in this process
        self.stopping = threading.Event()  # asks `update` to return early
        # If allowed, `update` may leave the steps that the actor does not need in `deferred`. The caller then runs
        # those, under the rules for an update, before the next one and before a checkpoint.
        self.may_defer = False
        self.deferred: Callable[[], Report] | None = None

    @staticmethod
    def make_actor(spec: BehaviorSpec, network: NetworkSettings) -> Actor:
        """Builds the network that acts, without the parts that only learning needs. Export starts from it."""
        return Actor(spec, network)

    @property
    @abstractmethod
    def steps_per_update(self) -> int:
        """Returns about how many steps lie between two updates."""

    @abstractmethod
    def add(self, experience: Experience) -> None: ...

    def look_ahead(self, experience: Experience) -> None:
        """Does work of the next update on a delivery that has records. It may be left out, and changes no result.

        It runs on the learner's thread between updates, and never while steps are deferred. Meanwhile another thread
        may call anything but `update`, so it must change nothing that they read.
        """

    @abstractmethod
    def due(self, step: int) -> bool:
        """Says whether there is enough for an update."""

    @abstractmethod
    def take(self) -> Work:
        """Hands over what `add` has gathered."""

    @abstractmethod
    def update(self, work: Work, step: int) -> Report:
        """Learns, and raises `version` by one."""

    @abstractmethod
    def benchmark_steps(self, experience: Experience, count: int) -> Callable[[], object]:
        """Returns a function, to be timed, that takes `count` gradient steps. The trainer is useless afterwards."""

    @abstractmethod
    def modules(self) -> dict[str, nn.Module | Adam]:
        """Returns what a checkpoint holds, under ML-Agents' keys."""

    def signal_modules(self) -> dict[str, nn.Module]:
        return {key: module for signal in self.signals.values() for key, module in signal.modules().items()}

    def extra_state(self) -> dict[str, Any]:
        """Returns what a resume needs beyond `modules`, as tensors and plain values."""
        state: dict[str, Any] = {"signals": {name: signal.extra_state() for name, signal in self.signals.items()}}
        return state | ({"cloning": self.cloning.extra_state()} if self.cloning else {})

    def load_extra_state(self, state: Mapping[str, Any]) -> None:
        """Restores `extra_state`. Any key may be missing: a checkpoint of mlagents-learn has none."""
        for name, saved in state.get("signals", {}).items():
            if name in self.signals:
                self.signals[name].load_extra_state(saved)
        if self.cloning and "cloning" in state:
            self.cloning.load_extra_state(state["cloning"])

    def start(self, step: int, resumed_from: Path | None) -> None:
        """Runs once before training, after any checkpoint is loaded. `resumed_from` is the behavior's folder."""

    def note_new_lesson(self) -> None:
        """Is told when a curriculum has changed the game, which may be during an update."""

    def reconfigure(self, settings: TrainerSettings) -> None:
        """Takes on another `max_steps`, `live_hyperparameters` or signal strength, even during an update."""
        self.setup = replace(self.setup, settings=settings)
        for name, signal in self.signals.items():
            signal.strength = settings.reward_signals[name].strength

    def save_data(self, folder: Path) -> None:
        """Writes, after each checkpoint, what is too large to go into it."""

    @cached_property
    def useful_threads(self) -> int:
        """Returns the number of threads beyond which they spend longer waiting for each other than they save."""
        spatial = sum(math.prod(s.shape) for s in self.setup.spec.observation_specs if len(s.shape) > 1)
        per_row = sum(parameter.numel() for parameter in self.actor.parameters()) + _PRODUCTS_PER_PIXEL * spatial
        return math.ceil(per_row * self.setup.settings.hyperparameters.batch_size / _PRODUCTS_PER_THREAD)

    def weights(self) -> dict[str, Tensor]:
        """Returns a copy of the policy, normalisers included."""
        with using(self.setup.device):
            return {key: tensor.to("cpu", copy=True) for key, tensor in self.actor.state_dict().items()}

    def acting_model(self, weights: Mapping[str, Tensor] | None = None) -> bytes:
        """Returns the graph that collectors act with: of the policy as it is, or of an earlier copy."""
        return export.acting_model(self._actor_with(weights), self.setup.byte_images)

    def unity_model(self, package: Version, weights: Mapping[str, Tensor] | None = None) -> bytes:
        actor = self._actor_with(self.weights() if self.smoothness and weights is None else weights)
        export.steady(actor, self.smoothness)
        return export.unity_model(actor, package)

    def _actor_with(self, weights: Mapping[str, Tensor] | None) -> Actor:
        if weights is None:
            return self.actor
        self._scratch_copy.load_state_dict(weights, strict=False)  # they may have the value heads of other signals
        return self._scratch_copy

    @cached_property
    def _scratch_copy(self) -> Actor:
        with using(self.setup.device):
            return copy.deepcopy(self.actor).cpu()
