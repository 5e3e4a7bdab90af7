"""Plays models against the game on a pool of players, one lineup after another."""

import logging
import queue
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from fastagents.collection.assignment import local_pool
from fastagents.collection.messages import Command, GameStats, Listening, NewBehaviors, Reset, SetPolicy, UnityModel
from fastagents.collection.pool import CollectorPool, Inbox
from fastagents.collection.sampling import Collected
from fastagents.evaluation.game import Game
from fastagents.evaluation.models import Model
from fastagents.evaluation.packages import in_barracuda, package_warning
from fastagents.evaluation.sample import Sample
from fastagents.system.plan import make_plan
from fastagents.system.stopping import StopRequest
from fastagents_comms.agents import Brain
from fastagents_comms.ports import EDITOR_PORT
from fastagents_comms.side_channels import Stat

logger = logging.getLogger(__name__)

_CHUNK = 64  # decisions. The ends of episodes arrive with the next full batch
_LATE_MESSAGES = 1000  # how long a behavior or a team may take to appear
_PROGRESS_S = 5.0


@dataclass(slots=True)
class Played:
    """Holds what one lineup did. Models and samples are by the key of a brain."""

    models: dict[str, Model] = field(default_factory=dict)
    samples: dict[str, Sample] = field(default_factory=dict)
    stats: dict[str, list[Stat]] = field(default_factory=lambda: defaultdict(list))
    complete: bool = False


class Arena:
    def __init__(self, pool: CollectorPool, game: Game) -> None:
        self.brains: dict[str, Brain] = {}  # by key
        self._pool = pool
        self._game = game
        self._package = ""
        self._version = 0  # counts the lineups
        self._has_begun = False
        self._shown_at = time.monotonic()

    def play(
        self,
        cast: Callable[[Brain], Model],
        episodes: int,
        title: str,
        *,
        whole: bool = False,
        is_cast: Callable[[Played], bool] = lambda _: True,
    ) -> Played:
        """Samples that many episodes of each team of each behavior, and waits a while longer until `is_cast`.

        A game may carry its state over a reset, so after one each agent's first episode is left out.
        """
        played, pool, warm_up = Played(), self._pool, bool(self.brains)
        self._version += 1

        def seat(brains: Sequence[Brain]) -> list[Command]:
            limit = self._game.max_length
            for brain in brains:
                played.models[brain.key] = cast(brain)
                played.samples[brain.key] = Sample(
                    brain.team, self._version, episodes, limit, warm_up=warm_up, whole=whole
                )
            return [self._policy(brain, played.models[brain.key]) for brain in brains]

        if self.brains:
            pool.send([*seat(list(self.brains.values())), Reset()])
        while not (played.complete or self._game.is_stopped()):
            self._has_begun = self._has_begun or pool.is_complete  # so that every player's seed has its share
            for behavior in {brain.behavior for brain in self.brains.values()}:
                pool.grant(behavior, collecting=self._has_begun)
            match pool.poll():
                case NewBehaviors() as met:
                    pool.send(seat(self._meet(met)))
                case Collected() as collected:
                    for key, sample in played.samples.items():
                        if self.brains[key].behavior == collected.batch.behavior:
                            sample.add(collected)
                    played.complete = self._is_over(played, is_cast(played))
                case GameStats() as event if not warm_up or any(s.messages for s in played.samples.values()):
                    for stat in event.stats:
                        played.stats[stat.key].append(stat)
                case Listening() if self._game.options.uses_editor:
                    logger.info("Listening on port %d. Press the Play button in the Unity Editor.", EDITOR_PORT)
                case StopRequest():
                    self._game.stop()
            self._show_progress(title, played, episodes)
        return played

    def _is_over(self, played: Played, is_cast: bool) -> bool:
        """A behavior that appeared only for a while holds nothing up for ever: its sample stays as it is."""
        samples = played.samples.values()
        messages = max(sample.messages for sample in samples)
        if not is_cast and messages < _LATE_MESSAGES:
            return False
        waiting = [sample for sample in samples if not sample.has_left(messages)]
        return all(sample.is_complete for sample in waiting)

    def _meet(self, met: NewBehaviors) -> list[Brain]:
        self._package = met.package_version
        new = [brain for brain in met.brains if brain.key not in self.brains]
        for brain in new:
            if all(known.behavior != brain.behavior for known in self.brains.values()):
                self._pool.add_behavior(brain.behavior, _CHUNK)
            self.brains[brain.key] = brain
        return new

    def _policy(self, brain: Brain, model: Model) -> SetPolicy:
        if warning := package_warning(model, self._package):
            self._game.warn_once(warning)
        file = UnityModel(model.data, model.signature.version, in_barracuda(self._package))
        return SetPolicy((brain.key,), brain, file, self._version, self._game.options.deterministic, record=True)

    def _show_progress(self, title: str, played: Played, episodes: int) -> None:
        if played.samples and time.monotonic() - self._shown_at >= _PROGRESS_S:
            self._shown_at = time.monotonic()
            ended = min(episodes, *(len(sample.ended()) for sample in played.samples.values()))
            logger.info("%s: %d of %d episodes.", title, ended, episodes)


@contextmanager
def open_arena(game: Game, seed: int) -> Iterator[Arena]:
    """Starts the players, whose logs go to a temporary folder, and ends them afterwards."""
    options = game.options
    inbox: Inbox = queue.SimpleQueue()
    plan = make_plan(options.fastagents, options.env_settings.num_envs, overlap=False)
    with ExitStack() as resources:
        logs = resources.enter_context(tempfile.TemporaryDirectory(prefix="fastagents-", ignore_cleanup_errors=True))
        yield Arena(local_pool(options, plan, seed, Path(logs), game.frames(seed), inbox, resources), game)
