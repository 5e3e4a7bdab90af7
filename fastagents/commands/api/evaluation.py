"""`fastagents.evaluate`."""

import os
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

from fastagents.commands.api.apart import run_apart
from fastagents.commands.api.outcome import EvaluationError
from fastagents.commands.choosing.flags import EPISODES, GAME_FLAGS, MAX_LENGTH, game_options
from fastagents.config.changes import command_for
from fastagents.config.hints import did_you_mean
from fastagents.evaluation.request import Request
from fastagents_comms.errors import UserError

Source = str | os.PathLike[str]

_FLAGS = ("env", "env_args", "demo", "debug", *GAME_FLAGS)


def evaluate(
    *models: Source | Sequence[Source],
    episodes: int = EPISODES,
    parameters: Mapping[str, float] | None = None,
    max_length: int = MAX_LENGTH,
    editor: bool = False,
    quiet: bool = False,
    **flags: Any,
) -> dict[str, Any]:
    """Runs `fastagents evaluate`, and returns what its `--json` prints. Raises EvaluationError.

    Further arguments are the flags that name the game, with underscores: `env="Builds/Game"`, `num_envs=4`, `seed=1`.
    """
    sources = [one for given in models for one in (given if isinstance(given, list | tuple) else [given])]
    try:
        if not sources or not all(isinstance(source, str | os.PathLike) for source in sources):
            raise UserError("Name the models to evaluate: run ids, or paths of runs, .onnx files or .pt files.")
        for name in flags.keys() - _FLAGS:
            suggestion = did_you_mean(name, [*_FLAGS, "episodes", "parameters"])
            raise UserError(f"{name} is not an argument of evaluate.{suggestion}")
        for name, value in (("episodes", episodes), ("max_length", max_length)):
            if not (isinstance(value, Integral) and int(value) >= 1):
                raise UserError(f"{name} cannot be {value!r}. Give a whole number from 1 up.")
        if not isinstance(parameters, Mapping | None):
            raise UserError(f"parameters cannot be {parameters!r}. Give a dict, such as {{'gravity': 9.8}}.")
        options = game_options(command_for(None, flags), dict(parameters or {}))
        if options.uses_editor != editor:
            raise UserError("Name the game with one of env=BUILD, editor=True and demo=True.")
        request = Request(tuple(map(str, sources)), options, int(episodes), int(max_length))
        document: dict[str, Any] | None = run_apart(
            "fastagents.evaluation.returns:evaluate", request, debug=options.debug, quiet=quiet
        )
    except UserError as error:
        raise EvaluationError(str(error)) from None
    if document is None or not document["complete"]:
        raise EvaluationError("The evaluation was stopped before its end.")
    return document
