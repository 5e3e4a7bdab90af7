"""A player process: starting it, ending it, and the limits on starting it again."""

import contextlib
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fastagents_comms.errors import UserError
from fastagents_comms.lifeline import Lifeline

_LOG_TAIL_BYTES, _LOG_TAIL_LINES = 4096, 12

NEEDS_A_REQUESTER = "Check that its agents have a Decision Requester and the Behavior Type 'Default'."
IF_IT_STALLS = "Tick Run In Background in Unity's Player settings. If the game is that slow, raise --timeout-wait."


@dataclass(frozen=True, slots=True)
class Launch:
    command: list[str]
    log: Path
    environment: Mapping[str, str] = field(repr=False)
    show_output: bool = False


@dataclass(frozen=True, slots=True)
class RestartLimits:
    """Per player; -1 is unlimited."""

    lifetime: int
    per_period: int
    period_s: float

    def allow(self, earlier: list[float], now: float) -> bool:
        recent = sum(now - moment < self.period_s for moment in earlier)
        return not (0 <= self.lifetime <= len(earlier) or 0 <= self.per_period <= recent)


class PlayerProcess:
    def __init__(self, launch: Launch, lifeline: Lifeline) -> None:
        self._launch = launch
        self._lifeline = lifeline
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        launch = self._launch
        with contextlib.suppress(OSError):  # as Unity does with its default log
            launch.log.replace(launch.log.with_stem(f"{launch.log.stem}-prev"))
        output = None if launch.show_output else subprocess.DEVNULL
        try:
            self._process = self._lifeline.start(
                launch.command,
                env=_without_proxy(launch.environment),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        except OSError as error:
            raise UserError(
                f"Cannot start '{launch.command[0]}': {error.strerror}. Check that it is a build for this system."
            ) from None

    def exit_code(self) -> int | None:
        return self._process.poll() if self._process else None

    def end(self) -> None:
        if self._process:
            self._lifeline.end(self._process)
            self._process = None

    def log_tail(self) -> str:
        """The end of the player's log under a heading, or nothing if there is none."""
        try:
            with self._launch.log.open("rb") as log:
                log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
                lines = log.read().decode(errors="replace").splitlines()[-_LOG_TAIL_LINES:]
        except OSError:
            return ""
        return "\n    ".join([f"\n  The end of {self._launch.log}:", *lines]) if lines else ""


def _without_proxy(environment: Mapping[str, str]) -> dict[str, str]:
    """Unity's gRPC library would send even `localhost` through `http_proxy`."""
    name = "NO_PROXY" if os.name == "nt" else "no_proxy"
    return {**environment, name: ",".join(filter(None, [environment.get(name), "localhost"]))}
