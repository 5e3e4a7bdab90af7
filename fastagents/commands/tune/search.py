"""Runs a study's trials side by side, and then the best of them again on fresh seeds."""

import itertools
import logging
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import TypeVar

from optuna.trial import FrozenTrial, Trial

from fastagents.commands.tune.runner import Curve, Outcome, Runner
from fastagents.commands.tune.study import Study, is_own, run_name
from fastagents.commands.tune.template import Template, show
from fastagents_comms.errors import UserError

logger = logging.getLogger(__name__)

_FAILURES_TO_GIVE_UP = 3  # if no trial has succeeded
_FINAL_COST = 1.25  # in trials, as the model also plays
_SEED_GAP = 1000  # each player of a run takes the next seed
_WAKE_S = 0.25  # Windows runs a signal's handler only between waits

Key = TypeVar("Key")


@dataclass(frozen=True, slots=True)
class Budget:
    trials: float  # over all sessions; it may be infinite, as may the time
    seconds: float
    finalists: int
    seeds: int


class Search:
    def __init__(self, study: Study, template: Template, runner: Runner, budget: Budget) -> None:
        self._study = study
        self._template = template
        self._runner = runner
        self._budget = budget
        self._deadline = time.monotonic() + budget.seconds
        self._is_late = False

    def run(self) -> FrozenTrial | None:
        """Returns the winner, or None if the study was stopped."""
        self._side_by_side(self._trials(), self._trial_ended)
        if self._is_interrupted:
            return None
        ranking = self._study.ranking
        if self._is_late and not ranking:
            raise UserError("--max-time has passed before the first trial ended. Raise it, or add --trial-steps.")
        if not ranking:
            raise UserError(f"No trial has succeeded. The first failed so: {self._study.ended[0].user_attrs['error']}")
        finalists = ranking[: self._budget.finalists]
        finalists += [trial for trial in self._study.ended if is_own(trial) and trial not in finalists]
        logger.info("Training these again, on fresh seeds: %s.", ", ".join(map(_name, finalists)).lower())
        self._side_by_side(self._finals(finalists), self._final_ended)
        return None if self._is_interrupted else self._winner(finalists)

    @property
    def _is_interrupted(self) -> bool:
        return self._runner.stopping.is_set() and not self._is_late

    def _side_by_side(
        self, jobs: Iterator[tuple[Key, Callable[[], Outcome]]], ended: Callable[[Key, Outcome], None]
    ) -> None:
        """Takes a job only when it can start, so that the sampler knows every score so far."""
        runner = self._runner
        running: dict[Future[Outcome], Key] = {}
        with ThreadPoolExecutor(runner.jobs) as threads:
            try:
                while True:
                    if time.monotonic() > self._deadline and not runner.stopping.is_set():
                        self._is_late = True
                        runner.stopping.set()
                    free = 0 if runner.stopping.is_set() else runner.jobs - len(running)
                    running |= {threads.submit(job): key for key, job in itertools.islice(jobs, free)}
                    if not running:
                        return
                    for future in wait(running, _WAKE_S, FIRST_COMPLETED).done:
                        key, outcome = running.pop(future), future.result()
                        if outcome.score is not None or not runner.stopping.is_set():
                            ended(key, outcome)
            except BaseException:
                runner.stopping.set()
                raise

    def _trials(self) -> Iterator[tuple[Trial, Callable[[], Outcome]]]:
        study, budget = self._study, self._budget
        final_rounds = math.ceil((budget.finalists + 1) * budget.seeds / self._runner.jobs)
        for count in itertools.count(len(study.ended)):
            if count >= budget.trials or (len(study.ended) >= _FAILURES_TO_GIVE_UP and not study.ranking):
                return
            trial_s = study.mean_duration_s()
            reserve_s = min(final_rounds * _FINAL_COST * trial_s, budget.seconds / 2)
            if count > 1 and time.monotonic() + trial_s + reserve_s > self._deadline:
                logger.info("No further trial starts, to leave the rest of --max-time for the fresh seeds.")
                return
            trial = study.ask()
            yield trial, partial(self._run_trial, trial)

    def _run_trial(self, trial: Trial) -> Outcome:
        reported: set[int] = set()

        def is_hopeless(curve: Curve) -> bool:
            new = sorted(curve.keys() - reported)
            for number in new:
                trial.report(curve[number], number)
            reported.update(new)
            return bool(new) and not is_own(trial) and trial.should_prune()

        return self._run(trial, run_name(trial), 2 * trial.number, is_hopeless)

    def _run(
        self, trial: Trial | FrozenTrial, name: str, seed: int, is_hopeless: Callable[[Curve], bool] | None = None
    ) -> Outcome:
        try:
            options = self._template.options(self._study.values(trial))
        except UserError as error:  # values that are fine by themselves may not go together
            return Outcome(error=str(error))
        return self._runner.run(options, name, self._study.seed + _SEED_GAP * seed, is_hopeless)

    def _trial_ended(self, trial: Trial, outcome: Outcome) -> None:
        self._study.tell(trial, outcome)
        count, values = len(self._study.ended), show(self._study.values(trial))
        about = f"[{count}/{self._budget.trials:g}] " if self._budget.trials < math.inf else ""
        about += _name(trial) + (f" ({values})" if values else "")
        if outcome.score is None:
            logger.warning("%s failed: %s", about, outcome.error)
        else:
            logger.info("%s %s %.3f.", about, "was pruned at" if outcome.pruned else "scored", outcome.score)
        for finding in outcome.findings if is_own(trial) else ():
            logger.info("Diagnosis of %(behavior)s under your config: %(evidence)s %(advice)s", finding)
        for behavior in outcome.auto_groups if is_own(trial) else ():
            if unused := self._template.hyperparameters:
                logger.warning(
                    "%s has groups, so auto trains it with poca and fixed hyperparameters, and the study's %s cannot "
                    "change how it learns. To tune those, write trainer_type: poca and choose another --run-id.",
                    behavior,
                    " and ".join(unused),
                )

    def _finals(self, finalists: list[FrozenTrial]) -> Iterator[tuple[tuple[FrozenTrial, int], Callable[[], Outcome]]]:
        """All finalists get the same seeds, which are odd multiples of the gap, and so none that a trial had."""
        done = self._study.finals
        for repeat, trial in itertools.product(range(self._budget.seeds), finalists):
            if done.get(trial.number, {}).get(repeat) is None:
                name = f"{run_name(trial)}-seed-{repeat + 1}"
                yield (trial, repeat), partial(self._run, trial, name, 2 * repeat + 1)

    def _final_ended(self, key: tuple[FrozenTrial, int], outcome: Outcome) -> None:
        trial, repeat = key
        self._study.tell_final(trial.number, repeat, outcome.score)
        if outcome.score is None:
            logger.warning("%s failed on fresh seed %d: %s", _name(trial), repeat + 1, outcome.error)
        else:
            logger.info("%s played for %.3f on fresh seed %d.", _name(trial), outcome.score, repeat + 1)

    def _winner(self, finalists: list[FrozenTrial]) -> FrozenTrial:
        """The fewest failures go first, then the highest mean, and a tie goes to the user's own config."""
        finals = self._study.finals
        seeds = [i for i in range(self._budget.seeds) if all(i in finals.get(one.number, ()) for one in finalists)]
        if len(seeds) < self._budget.seeds:
            late = (
                f"--max-time has passed after {len(seeds)} of {self._budget.seeds} fresh seeds. To finish them, give "
                f"--trials {len(self._study.ended)} in its place."
            )
            if not seeds:
                raise UserError(late)
            logger.warning("%s", late)
        scores = {one.number: [s for i in seeds if (s := finals[one.number][i]) is not None] for one in finalists}
        ranked = [trial for trial in finalists if scores[trial.number]]
        if not ranked:
            raise UserError("Every run on a fresh seed has failed. Mend the cause above, and run the command again.")
        ranked.sort(key=lambda one: (len(scores[one.number]), fmean(scores[one.number]), is_own(one)), reverse=True)
        for trial in ranked:
            own = scores[trial.number]
            logger.info("%s: mean %.3f, from %.3f to %.3f.", _name(trial), fmean(own), min(own), max(own))
        winner = ranked[0]
        if not is_own(winner) and any(
            is_own(t) and max(scores[t.number]) >= min(scores[winner.number]) for t in ranked
        ):
            logger.info("The winner's seeds overlap those of your config, so its lead may be luck.")
        self._study.write(winner.number)
        return winner


def _name(trial: Trial | FrozenTrial) -> str:
    return "Your config" if is_own(trial) else f"Trial {trial.number}"
