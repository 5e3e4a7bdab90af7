"""The game that all models of one command meet: its seed and its environment parameters."""

import logging
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from fastagents.collection.parameters import parameter_frame
from fastagents.config import RunOptions
from fastagents.config.curricula import read_parameters
from fastagents.config.hints import did_you_mean
from fastagents.config.options import ConstantSampler, Sampler
from fastagents.config.parsing import parse_file
from fastagents.evaluation.models import Entrant
from fastagents.evaluation.request import Request
from fastagents.evaluation.sources import CONFIGURATION
from fastagents.results.status import Status
from fastagents.system.stopping import stop_requests
from fastagents_comms.errors import UserError

logger = logging.getLogger(__name__)

SEED_LIMIT = 2**31


class Game:
    def __init__(self, request: Request, entrants: Sequence[Entrant], stop_is_wanted: Callable[[], bool]) -> None:
        """Raises if a model cannot be played, before any player is started."""
        self.options = options = request.options
        self.max_length = request.max_length
        self.seed = random.randrange(10000) if options.env_settings.seed == -1 else options.env_settings.seed
        self._stop_is_wanted = stop_is_wanted
        self._stopped = False
        self._warned: set[str] = set()
        for model in (model for entrant in entrants for model in entrant.models):
            if not model.signature.has_deterministic_actions and options.deterministic:
                raise UserError(
                    f"{model.label} has no deterministic actions, so Unity always samples it. Leave out "
                    "--deterministic, or write it again with `fastagents export RUN --package 2.3.0`."
                )
        self.parameters = _parameters(options, list(dict.fromkeys(e.run.resolve() for e in entrants if e.run)))

    def frames(self, seed: int) -> bytes:
        """Returns the side-channel data that sets every parameter."""
        return b"".join(
            parameter_frame(name, replace(sampler, seed=(seed + index) % SEED_LIMIT))
            for index, (name, sampler) in enumerate(self.parameters.items())
        )

    def document(self, kind: str, results: list[dict[str, Any]]) -> dict[str, Any]:
        """Returns the results, with the conditions under which they were measured."""
        return {
            "kind": kind,
            "results": results,
            "complete": not self._stopped,
            "seed": self.seed,
            "deterministic": self.options.deterministic,
            "parameters": {
                name: sampler.value if isinstance(sampler, ConstantSampler) else str(sampler)
                for name, sampler in self.parameters.items()
            },
        }

    def stop(self) -> None:
        self._stopped = True

    def is_stopped(self) -> bool:
        self._stopped = self._stopped or self._stop_is_wanted()
        return self._stopped

    def warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            logger.warning("%s", text)

    @contextmanager
    def stopping_on_signals(self) -> Iterator[None]:
        with stop_requests(lambda _: self.stop()):
            yield


def _parameters(options: RunOptions, runs: Sequence[Path]) -> dict[str, Sampler]:
    """Takes each parameter from the user, or else from the last lesson of the first run that has it."""
    typed = {name: given.curriculum[-1].value for name, given in (options.environment_parameters or {}).items()}
    lessons: dict[str, Sampler] = {}
    for run in runs:
        if not (path := run / CONFIGURATION).is_file():
            continue
        for name, parameter in (read_parameters(parse_file(str(path), []).at("environment_parameters")) or {}).items():
            last = parameter.curriculum[-1]
            value = replace(last.value, seed=-1)
            if lessons.setdefault(name, value) != value and name not in typed:
                logger.warning("%s has another value for '%s'. All models meet that of the first run.", run, name)
            reached = Status(run / "run_logs", resume=True).get(name, "lesson_num", 0)
            if reached < len(parameter.curriculum) - 1 and name not in typed:
                logger.warning("%s never reached '%s', the last lesson of '%s'. It plays that.", run, last.name, name)
    for name in typed.keys() - lessons.keys():
        if suggestion := did_you_mean(name, lessons):
            logger.warning("Training set no parameter '%s'.%s", name, suggestion)
    for name, sampler in (lessons | typed).items():
        logger.info("Parameter '%s' has value '%s'.", name, sampler)
    return lessons | typed
