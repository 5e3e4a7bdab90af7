"""Trains and scores one config. Several threads may do so at once, as each run has a process of its own."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from fastagents.commands.api.apart import run_apart
from fastagents.commands.api.training import run_training
from fastagents.commands.choosing.flags import MAX_LENGTH
from fastagents.commands.tune.sharing import Share
from fastagents.config import RunOptions, settings_for
from fastagents.evaluation.game import SEED_LIMIT
from fastagents.evaluation.request import Request
from fastagents.results.stats import GROUP_REWARD
from fastagents_comms.errors import UserError
from fastagents_trainers.settings import TrainerSettings

POINTS = 20  # summaries in each run, which make its curve
_SCORED_POINTS = 4

Curve = dict[int, float]  # the mean reward over all behaviors, by the summary's number from 1


@dataclass
class Outcome:
    score: float | None = None  # None if the run failed, or the study is being stopped
    error: str | None = None
    pruned: bool = False
    findings: list[dict[str, Any]] = field(default_factory=list)
    auto_groups: list[str] = field(default_factory=list)  # the behaviors that auto has handed to poca


class Runner:
    def __init__(self, name: str, share: Share, steps: int | None, episodes: int) -> None:
        """With `steps`, a run is stopped there. Its `max_steps` stays, and so do the schedules that end at it."""
        self.stopping = threading.Event()
        self.jobs = share.jobs
        self._name = name
        self._share = share
        self._steps = steps
        self._episodes = episodes
        self._slots: queue.SimpleQueue[int] = queue.SimpleQueue()
        for slot in range(share.jobs):
            self._slots.put(slot)

    def run(
        self, options: RunOptions, name: str, seed: int, is_hopeless: Callable[[Curve], bool] | None = None
    ) -> Outcome:
        """A trial of the search brings `is_hopeless`, and is scored by the end of its curve. Any other run is scored by
        playing its model, and so is one with a curriculum, whose rewards are those of whichever lesson it is in.
        """
        if any(len(one.curriculum) > 1 for one in (options.environment_parameters or {}).values()):
            is_hopeless = None
        outcome = Outcome()
        try:
            with self._placed(options, name, seed) as placed:
                self._train(placed, is_hopeless, outcome)
        except UserError as error:
            outcome.error = str(error)
        return Outcome() if self.stopping.is_set() and outcome.score is None else outcome

    def _train(self, options: RunOptions, is_hopeless: Callable[[Curve], bool] | None, outcome: Outcome) -> None:
        curves: list[Curve] = []
        is_long_enough = False

        def watch(progress: dict[str, Any]) -> bool:
            nonlocal is_long_enough
            behaviors = [(one, settings_for(options, one["name"])) for one in progress["behaviors"]]
            curves[:] = [
                {number: point["reward"] for point in one["history"] if (number := point["step"] // own.summary_freq)}
                for one, own in behaviors
            ]
            outcome.findings = progress["findings"]
            is_long_enough = bool(behaviors) and all(one["step"] >= self._length(own) for one, own in behaviors)
            if is_hopeless and curves and not outcome.pruned:
                shared = [number for number in range(1, POINTS + 1) if all(number in curve for curve in curves)]
                curve = {number: fmean(own[number] for own in curves) for number in shared}
                outcome.pruned = is_hopeless(curve) and not is_long_enough
            return self.stopping.is_set() or outcome.pruned or (is_long_enough and self._steps is not None)

        results = run_training(options, quiet=True, callback=watch)
        outcome.pruned &= not is_long_enough
        outcome.auto_groups = [
            name
            for name, one in results.behaviors.items()
            if settings_for(options, name).trainer_type == "auto" and GROUP_REWARD in one.stats
        ]
        if not (results.finished or is_long_enough or outcome.pruned):
            raise UserError("The run was stopped before its end.")
        if is_hopeless is None:
            outcome.score = self._play(options, [str(one.model) for one in results.behaviors.values()])
            return
        ends = [[value for number, value in curve.items() if number <= POINTS][-_SCORED_POINTS:] for curve in curves]
        if not ends or not all(ends):
            raise UserError("No episode ended, so the run has no reward. Give it more steps, or set Max Step.")
        outcome.score = fmean(map(fmean, ends))

    def _play(self, options: RunOptions, models: list[str]) -> float:
        """Plays with a seed that training has not seen, and with the last lesson of every curriculum."""
        env = replace(options.env_settings, seed=(options.env_settings.seed + SEED_LIMIT // 2) % SEED_LIMIT)
        game = replace(options, env_settings=env, environment_parameters=None)
        request = Request(tuple(models), game, self._episodes, MAX_LENGTH)
        document = run_apart(
            "fastagents.evaluation.returns:evaluate", request, debug=False, quiet=True, stop=self.stopping.is_set
        )
        if document is None or not document["complete"] or not document["results"]:
            raise UserError("The evaluation was stopped before its end.")
        return fmean(result["mean"] for result in document["results"])

    def _length(self, settings: TrainerSettings) -> int:
        return min(settings.max_steps, self._steps or settings.max_steps)

    @contextmanager
    def _placed(self, options: RunOptions, name: str, seed: int) -> Iterator[RunOptions]:
        """Gives a run its folder, seed, ports and cores, and removes the limits that would make runs unequal."""

        def summarized(settings: TrainerSettings) -> TrainerSettings:
            return replace(settings, summary_freq=max(1, self._length(settings) // POINTS), keep_checkpoints=1)

        env, own, slot = options.env_settings, options.fastagents, self._slots.get()
        port = env.base_port + (slot * env.num_envs if options.chose("env_settings", "base_port") else 0)
        unlimited = replace(own, max_time=None, stop_at_reward=None, stop_at_plateau=False, auto_envs=False)
        start = replace(options.checkpoint_settings, run_id=f"{self._name}/{name}", force=True, resume=False)
        try:
            yield replace(
                options,
                behaviors={behavior: summarized(settings) for behavior, settings in options.behaviors.items()},
                default_settings=options.default_settings and summarized(options.default_settings),
                env_settings=replace(env, seed=seed % SEED_LIMIT, base_port=port),
                checkpoint_settings=start,
                fastagents=replace(unlimited, torch_threads=self._share.torch_threads, cpu_limit=self._share.cpu_limit),
            )
        finally:
            self._slots.put(slot)
