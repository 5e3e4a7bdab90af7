"""`--inference`: the policies play on the pool, with no trainer, and nothing is written."""

import logging
from collections.abc import Mapping

from torch import Tensor

from fastagents.collection.messages import Weights
from fastagents.collection.pacing import in_lock_step, overlaps
from fastagents.collection.pool import CollectorPool
from fastagents.config import RunOptions
from fastagents.results.folder import RunFolder
from fastagents.results.status import Status
from fastagents.results.timers import Timers
from fastagents.training.acting_server import ActingServer
from fastagents.training.behavior import Behavior
from fastagents.training.curriculum import Curricula
from fastagents.training.placement import CPU, Placement
from fastagents.training.registry import BehaviorRegistry, Newcomer
from fastagents.training.scoreboard import Scoreboard
from fastagents.training.self_play import Matchmaker
from fastagents.training.starting import load_for_inference
from fastagents.training.supervisor import Supervisor
from fastagents_comms.agents import Brain
from fastagents_trainers import export
from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.registry import trainer_class
from fastagents_trainers.networks import Actor

logger = logging.getLogger(__name__)


class Inference:
    def __init__(
        self,
        options: RunOptions,
        folder: RunFolder,
        status: Status,
        timers: Timers,
        curricula: Curricula,
        pool: CollectorPool,
        placement: Placement,
        seed: int,
    ) -> None:
        self._options = options
        self._folder = folder
        self._status = status
        self._timers = timers
        self._curricula = curricula
        self._pool = pool
        self._placement = placement
        self._matchmaker = Matchmaker(pool, status, seed)
        self.behaviors = BehaviorRegistry(options, lambda newcomers: list(map(self._build, newcomers)))

    def run(self, supervisor: Supervisor) -> None:
        """Returns when a stop was asked for, or the last player has quit."""
        try:
            while supervisor.collect():
                for behavior in self.behaviors:
                    behavior.summarize_if_due()
                supervisor.pace(is_done=False)
        finally:
            supervisor.stop()
            supervisor.collect_last_steps()
            supervisor.report(CPU.type, None)

    def _build(self, newcomer: Newcomer) -> Behavior:
        options, (brain, settings, spec) = self._options, newcomer
        name, algorithm = brain.behavior, trainer_class(settings.trainer_type)
        actor = algorithm.make_actor(brain.spec, settings.network_settings)
        resumed = load_for_inference(spec, actor, settings, options.checkpoint_settings, self._folder, self._status)
        step, extras = (resumed.step, resumed.extras) if resumed else (0, {})
        server = self._placement.server_for(name, actor, Setup(brain.spec, brain.byte_images, settings, CPU))
        if notice := export.package_notice(actor, spec.package):
            logger.warning("%s", notice)
        self._pool.add_behavior(
            name,
            self._pool.chunk_for(settings.hyperparameters.buffer_size, settings.summary_freq),
            lock_step=in_lock_step(options, settings),
            tag_episodes=settings.self_play is not None,
        )
        teams = self._matchmaker.teams_of(brain, settings, _FixedWeights(brain, actor, server), step, extras)
        board = Scoreboard(name, settings, self._curricula, self._timers, step, groups=algorithm.trains_groups)
        return Behavior(settings, teams, board, step, overlap=overlaps(options.fastagents, settings))


class _FixedWeights:
    def __init__(self, brain: Brain, actor: Actor, server: ActingServer | None) -> None:
        self._brain = brain
        self._actor = actor  # it holds whichever weights were last exported
        self._server = server
        self._weights = {key: tensor.clone() for key, tensor in actor.state_dict().items()}

    def weights(self) -> dict[str, Tensor]:
        return self._weights

    def acting_model(self, weights: Mapping[str, Tensor] | None = None) -> bytes | Weights:
        if self._server:
            return self._server.weights(self._brain.behavior, weights or self._weights)
        self._actor.load_state_dict(weights or self._weights)
        return export.acting_model(self._actor, self._brain.byte_images)
