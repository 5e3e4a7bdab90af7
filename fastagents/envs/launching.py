"""From the arguments of an environment to the port and the command line of each player."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from mlagents_envs.exception import UnityEnvironmentException

from fastagents.collection.assignment import free_ports, game_settings
from fastagents.config import RunOptions
from fastagents.config.hints import did_you_mean
from fastagents_comms.builds import find_executable, player_arguments
from fastagents_comms.channels import SideChannel
from fastagents_comms.players import Launch
from fastagents_comms.ports import EDITOR_PORT

BASE_PORT = 5005
_MOST_PLAYERS = 170 if sys.platform == "win32" else 256  # Windows' select takes 512 sockets, and a player has three
FileName = str | os.PathLike[str] | Sequence[str] | None  # a build, a whole command, or None for the editor

_ARGUMENTS = {
    "env": "file_name",
    "timeout-wait": "timeout_wait",
    "base-port": "base_port",
    "num-envs": "num_envs",
}


def in_python_terms(text: str) -> str:
    """Replaces the flags that a message of the trainer names with the arguments that take their place."""
    return re.sub(rf"(?<= )--({'|'.join(_ARGUMENTS)})\b", lambda flag: _ARGUMENTS[flag[1]], text)


@dataclass(frozen=True, slots=True)
class EnvOptions:
    """Holds the arguments of ML-Agents' `UnityEnvironment`, in their order there, and what the wrappers add."""

    file_name: FileName = None
    worker_id: int = 0
    base_port: int | None = None
    seed: int = 0
    no_graphics: bool = False
    no_graphics_monitor: bool = False
    timeout_wait: float = 60
    additional_args: Sequence[str] | None = None
    side_channels: Sequence[SideChannel] | None = None
    log_folder: str | os.PathLike[str] | None = None
    num_areas: int = 1
    players: int = 1
    engine_settings: bytes = b""  # side-channel frames, which those of the user's channel beat

    @classmethod
    def for_wrapper(cls, file_name: FileName, options: Mapping[str, Any], players: int = 1) -> "EnvOptions":
        """The game gets the engine settings of training, without which it would run in real time."""
        known = [each.name for each in fields(cls) if each.name not in ("players", "engine_settings")]
        for name in options.keys() - known:
            advice = " Only VectorEnv plays several players." if name == "num_envs" else did_you_mean(name, known)
            raise TypeError(f"{name} is not an argument of this environment.{advice}")
        return cls(file_name, **options, players=players, engine_settings=game_settings(RunOptions()).engine_settings)

    def __post_init__(self) -> None:
        port = BASE_PORT if self.base_port is None else self.base_port
        for name, value, least, most in (
            ("num_envs", self.players, 1, _MOST_PLAYERS),
            ("num_areas", self.num_areas, 1, 2**31 - 1),
            ("worker_id", self.worker_id, 0, 2**16 - 1),
            ("base_port", port, 1, 2**16 - 1),
            ("seed", self.seed, -(2**31), 2**64),
        ):
            if not (isinstance(value, Integral) and least <= int(value) <= most):
                raise UnityEnvironmentException(f"{name} is {value!r}. Give a whole number from {least} to {most}.")
        if not (isinstance(self.timeout_wait, Real) and self.timeout_wait > 0):
            raise UnityEnvironmentException(f"timeout_wait is {self.timeout_wait!r}. Give a number of seconds above 0.")
        if isinstance(self.additional_args, str):
            raise UnityEnvironmentException("additional_args takes a list, with one entry for each word.")
        if self.file_name is None and (self.worker_id or self.players > 1):
            raise UnityEnvironmentException(
                "The editor is one player. Leave worker_id and num_envs out, or give a build as file_name."
            )

    def ports(self) -> Iterator[int]:
        """Yields free ports, which stay claimed while the iterator lives. It skips none that the user chose."""
        if self.file_name is None:
            return iter([self.base_port or EDITOR_PORT])
        return free_ports((self.base_port or BASE_PORT) + self.worker_id, None, may_skip=self.base_port is None)

    def launch(self, index: int, port: int, logs: Path) -> Launch | None:
        """Says how to start one player. The editor is started by the user."""
        if self.file_name is None:
            return None
        if isinstance(self.file_name, str | os.PathLike):
            command = [str(find_executable(os.fspath(self.file_name)))]
        else:
            command = list(map(str, self.file_name))
        worker = self.worker_id + index
        log, graphics = logs / f"Player-{worker}.log", not (self.no_graphics or (self.no_graphics_monitor and worker))
        arguments = player_arguments(port, log, list(map(str, self.additional_args or ())), graphics=graphics)
        return Launch([*command, *arguments], log, dict(os.environ))


class Logs:
    """Is the players' log folder. A temporary one is removed at the end, unless an error has pointed to it."""

    def __init__(self, folder: str | os.PathLike[str] | None, resources: ExitStack) -> None:
        self.keep = bool(folder)
        self.path = Path(folder or tempfile.mkdtemp(prefix="fastagents-"))
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UnityEnvironmentException(f"The log_folder '{folder}' cannot be made: {error.strerror}.") from None
        resources.callback(self._remove)

    def _remove(self) -> None:
        if not self.keep:
            shutil.rmtree(self.path, ignore_errors=True)
