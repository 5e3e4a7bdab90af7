"""`--inference`: the policies play on the pool, with no trainer, and nothing is written."""

from collections.abc import Mapping

from torch import Tensor

from fastagents.collection.messages import Weights
from fastagents.collection.pacing import overlaps
from fastagents.training.acting_server import ActingServer
from fastagents.training.behavior import Behavior
from fastagents.training.loop import Loop
from fastagents.training.placement import CPU
from fastagents.training.registry import Newcomer
from fastagents.training.scoreboard import Scoreboard
from fastagents.training.starting import load_for_inference
from fastagents.training.supervisor import Supervisor
from fastagents_comms.agents import Brain
from fastagents_trainers import export
from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.registry import trainer_class
from fastagents_trainers.networks import Actor


class Inference(Loop[Behavior]):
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

    def _admit(self, newcomers: list[Newcomer]) -> list[Behavior]:
        return [self._build(newcomer) for newcomer in newcomers]

    def _build(self, newcomer: Newcomer) -> Behavior:
        options, (brain, settings, spec) = self._options, newcomer
        name, algorithm = brain.behavior, trainer_class(settings.trainer_type)
        actor = algorithm.make_actor(brain.spec, settings.network_settings)
        resumed = load_for_inference(spec, actor, settings, options, self._folder, self._status)
        step, extras = (resumed.step, resumed.extras) if resumed else (0, {})
        server = self._placement.server_for(name, actor, Setup(brain.spec, brain.byte_images, settings, CPU))
        chunk = self._pool.chunk_for(settings.hyperparameters.buffer_size, settings.summary_freq)
        self._add_to_pool(newcomer, actor, chunk)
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
