"""A player process: starting it, ending it, and when to start it again."""

import contextlib
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fastagents_comms.errors import UserError
from fastagents_comms.lifeline import Lifeline

_LOG_TAIL_BYTES, _LOG_TAIL_LINES = 4096, 12
_FAILED_STARTS = 5  # in a row
_LONGEST_PAUSE_S = 30.0
_STEADY_S = 60.0  # a fault after this much running is met with no pause


@dataclass(frozen=True, slots=True)
class Launch:
    command: list[str]
    log: Path
    environment: Mapping[str, str] = field(repr=False)
    show_output: bool = False


@dataclass(frozen=True, slots=True)
class RestartLimits:
    """How often one player may be restarted; -1 is unlimited."""

    lifetime: int
    per_period: int
    period_s: float

    def allow(self, earlier: list[float], now: float) -> bool:
        recent = sum(now - moment < self.period_s for moment in earlier)
        return not (0 <= self.lifetime <= len(earlier) or 0 <= self.per_period <= recent)


class NoRestartError(Exception):
    """Says why a player or a collector is not started again."""


class Restarts:
    """Decides whether, and after what pause, one player or one collector starts again."""

    def __init__(self, limits: RestartLimits) -> None:
        self._limits = limits
        self._moments: list[float] = []
        self._failed_starts = 0
        self._pause_s = 0.0

    def pause_after_fault(self, began: float, now: float, *, progressed: bool) -> float:
        """Returns the seconds to wait. `progressed` says whether the start at `began` gave any step."""
        self._failed_starts = 0 if progressed else self._failed_starts + 1
        if self._failed_starts >= _FAILED_STARTS:
            raise NoRestartError(f"has failed {_FAILED_STARTS} times in a row without finishing a step")
        if not self._limits.allow(self._moments, now):
            raise NoRestartError("has no restart left (--max-lifetime-restarts and --restarts-rate-limit-n)")
        self._moments.append(now)
        pause_s = 0.0 if progressed and now - began >= _STEADY_S else self._pause_s
        self._pause_s = min(max(1.0, 2 * pause_s), _LONGEST_PAUSE_S)
        return pause_s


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

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def exit_code(self) -> int | None:
        return self._process.poll() if self._process else None

    def end(self) -> None:
        if self._process:
            self._lifeline.end(self._process)
            self._process = None

    def log_tail(self) -> str:
        """Returns the end of the player's log under a heading, or "" if there is none."""
        try:
            with self._launch.log.open("rb") as log:
                log.seek(max(0, log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
                lines = log.read().decode(errors="replace").splitlines()[-_LOG_TAIL_LINES:]
        except OSError:
            return ""
        return "\n    ".join([f"\n  The end of {self._launch.log}:", *lines]) if lines else ""


def _without_proxy(environment: Mapping[str, str]) -> dict[str, str]:
    """Exempts `localhost` from proxies, because Unity's gRPC library would send even that through `http_proxy`."""
    name = "NO_PROXY" if os.name == "nt" else "no_proxy"
    return {**environment, name: ",".join(filter(None, [environment.get(name), "localhost"]))}
