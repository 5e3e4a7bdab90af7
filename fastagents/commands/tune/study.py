"""Keeps a study in Optuna's SQLite storage, so that it goes on after any kind of end."""

import json
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from statistics import fmean
from typing import Any

import optuna
from optuna.trial import FrozenTrial, Trial, TrialState

from fastagents.commands.tune.runner import POINTS, Outcome
from fastagents.commands.tune.space import Space, Values
from fastagents.results.names import STUDY_FILE
from fastagents.system.files import warning_if_unwritten, write_json
from fastagents_comms.errors import UserError

_NAME = "tune"
_RANDOM_TRIALS = 5  # before the sampler follows the scores, and before any trial is pruned
_KEPT_PERCENTILE = 75  # learning curves cross, so only the lowest quarter is given up, and only after half the steps


class Study:
    def __init__(self, folder: Path, space: Space, task: dict[str, Any], seed: int) -> None:
        """`task` holds what must stay the same for trials to be compared. A `seed` of -1 draws one."""
        self._folder, self._space, database = folder, space, (folder / STUDY_FILE).with_suffix(".db")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            with closing(sqlite3.connect(database)) as connection:
                connection.execute("pragma quick_check")
        except sqlite3.Error as error:
            raise UserError(f"Cannot open {database}: {error}. Choose another --run-id.") from None
        # A URL cannot spell every path, so the connection is made here.
        connect = {"creator": lambda: sqlite3.connect(database, timeout=60, check_same_thread=False)}
        self._storage = optuna.storages.RDBStorage(f"sqlite:///{database.name}", engine_kwargs=connect)
        self._study = self._open()
        if not self._trials(TrialState.COMPLETE):  # nothing is lost, and the user may have mended what failed
            optuna.delete_study(study_name=_NAME, storage=self._storage)
            self._study = self._open()
            self._study.set_user_attr("task", task)
            self._study.set_user_attr("seed", random.randrange(10000) if seed == -1 else seed)
        task, before = json.loads(json.dumps(task)), self._study.user_attrs["task"]
        if changed := [key for key in task if task[key] != before.get(key)]:
            raise UserError(
                f"The study in {folder} was made with other {' and '.join(changed)}, so new trials could not be "
                "compared with its own. Undo that, or choose another --run-id."
            )
        self.seed: int = self._study.user_attrs["seed"]
        self._study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=_RANDOM_TRIALS, constant_liar=True, seed=self.seed + len(self._study.trials)
        )
        self._queue_unfinished()

    def close(self) -> None:
        """Also deletes the runs that an earlier stop cut off. At the start, their processes may still be saving."""
        for trial in self._trials(TrialState.FAIL):
            if "error" not in trial.user_attrs:
                shutil.rmtree(self._folder / run_name(trial), ignore_errors=True)
        self._storage.remove_session()
        self._storage.engine.dispose()

    @property
    def ended(self) -> list[FrozenTrial]:
        """Returns the trials that count: those that were cut off do not, since they are run again."""
        trials = self._trials(TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)
        return [trial for trial in trials if trial.state != TrialState.FAIL or "error" in trial.user_attrs]

    @property
    def ranking(self) -> list[FrozenTrial]:
        """Returns the trials that ran to their end, the best first."""
        return sorted(self._trials(TrialState.COMPLETE), key=lambda trial: -(trial.value or 0.0))

    @property
    def finals(self) -> dict[int, dict[int, float | None]]:
        """Returns the scores of the runs on fresh seeds, by trial and repeat. A failed run has None."""
        finals: dict[int, dict[int, float | None]] = {}
        for number, repeat, score in self._study.user_attrs.get("finals", []):
            finals.setdefault(number, {})[repeat] = score
        return finals

    def ask(self) -> Trial:
        return self._study.ask(self._space.distributions)

    def values(self, trial: Trial | FrozenTrial) -> Values:
        """Returns what a trial changes in the config."""
        return {} if is_own(trial) else self._space.rounded(trial.params)

    def tell(self, trial: Trial, outcome: Outcome) -> None:
        trial.set_user_attr("score", outcome.score)  # Optuna's value of a pruned trial is only its last summary
        if outcome.score is None:
            trial.set_user_attr("error", outcome.error)
            self._study.tell(trial, state=TrialState.FAIL)
        elif outcome.pruned:
            self._study.tell(trial, state=TrialState.PRUNED)
        else:
            self._study.tell(trial, outcome.score)
        self.write(None)

    def tell_final(self, number: int, repeat: int, score: float | None) -> None:
        self._study.set_user_attr("finals", [*self._study.user_attrs.get("finals", []), [number, repeat, score]])
        self.write(None)

    def write(self, winner: int | None) -> None:
        """Writes the study as JSON, for the report and other programs, which then need no Optuna."""
        finals = self.finals
        trials = [
            {
                "number": trial.number,
                "own": is_own(trial),
                "state": {"COMPLETE": "complete", "PRUNED": "pruned", "FAIL": "failed"}[trial.state.name],
                "score": trial.user_attrs["score"],
                "values": self._space.own | self.values(trial),
                "final_scores": list(finals.get(trial.number, {}).values()),
                "error": trial.user_attrs.get("error"),
            }
            for trial in self.ended
        ]
        with warning_if_unwritten():
            write_json(self._folder / STUDY_FILE, {"trials": trials, "winner": winner})

    def mean_duration_s(self) -> float:
        return fmean([trial.duration.total_seconds() for trial in self.ranking if trial.duration] or [0.0])

    def _open(self) -> optuna.Study:
        pruner = optuna.pruners.PercentilePruner(
            _KEPT_PERCENTILE, n_startup_trials=_RANDOM_TRIALS, n_warmup_steps=POINTS // 2, n_min_trials=3
        )
        return optuna.create_study(
            storage=self._storage, study_name=_NAME, direction="maximize", pruner=pruner, load_if_exists=True
        )

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False, states=states)

    def _queue_unfinished(self) -> None:
        """Queues the user's own config, unless it has run, and then what the last session had under way."""
        cut_off = self._trials(TrialState.RUNNING)
        for trial in cut_off:
            self._study.tell(trial.number, state=TrialState.FAIL)
        if not any(map(is_own, [*self.ended, *self._trials(TrialState.WAITING)])):
            self._study.enqueue_trial(self._space.nearest_to_own(), user_attrs={"own": True})
        for trial in cut_off:
            if not is_own(trial):
                self._study.enqueue_trial(trial.params)


def run_name(trial: Trial | FrozenTrial) -> str:
    return f"trial-{trial.number}"


def is_own(trial: Trial | FrozenTrial) -> bool:
    return "own" in trial.user_attrs
