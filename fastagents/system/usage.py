"""What the trainer and its players take of the machine, sampled on a thread."""

import contextlib
import shutil
import subprocess
import threading
import time
from dataclasses import dataclass, field, replace

import psutil

from fastagents.system.contention import Reading, busy_seconds

_MB = 2**20
_SURVEY_S = 2.0
_GPU_QUERY = ["--query-gpu=utilization.gpu,memory.used", "--format=csv,noheader,nounits"]


@dataclass(frozen=True, slots=True)
class Usage:
    """One sample. CPU seconds are totals since the start. Memory is resident, so libraries count in each process."""

    learner_cpu_s: float = 0.0
    collectors_cpu_s: float = 0.0
    players_cpu_s: float = 0.0
    trainer_mb: float = 0.0
    players_mb: float = 0.0
    machine_idle_s: float = 0.0  # of all cores together
    allowed_busy_s: float = 0.0  # of the cores that this process may run on
    time_s: float = field(default_factory=time.perf_counter)

    @property
    def cpu_s(self) -> float:
        return self.learner_cpu_s + self.collectors_cpu_s + self.players_cpu_s

    @property
    def reading(self) -> Reading:
        return Reading(self.time_s, self.cpu_s, self.allowed_busy_s)

    def cores_since(self, first: "Usage", cores: float) -> tuple[float, float]:
        """Returns how many of these cores the run has used on average, and how many no other program has."""
        seconds = max(self.time_s - first.time_s, 1e-3)
        used = min(cores, (self.cpu_s - first.cpu_s) / seconds)
        return used, min(cores, used + (self.machine_idle_s - first.machine_idle_s) / seconds)


class UsageMonitor:
    """Samples this process's children. One with Unity's port argument, or below one, is a player; others collect."""

    def __init__(self) -> None:
        self._own = psutil.Process()
        self._lock = threading.Lock()
        self._is_player: dict[psutil.Process, bool] = {}
        self._cpu_s: dict[psutil.Process, float] = {}  # kept after a process ends
        self._stopped = threading.Event()
        self._gpu: int | None = None
        self.gpu_samples: list[tuple[float, float]] = []  # percent busy, MB
        self.peak = self.first = Usage()

    def __enter__(self) -> "UsageMonitor":
        self.first = self.read()
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()

    def watch_gpu(self, index: int) -> None:
        self._gpu = index

    def read(self, *, survey: bool = False) -> Usage:
        """Takes a sample. `survey` looks for new processes first, which is slow on Windows."""
        with self._lock:
            if survey:
                self._survey()
            memory = {False: self._own.memory_info().rss, True: 0}
            for process, is_player in self._is_player.items():
                with contextlib.suppress(psutil.Error, OSError):
                    memory[is_player] += process.memory_info().rss
                    self._cpu_s[process] = sum(process.cpu_times()[:2])
            players = sum(seconds for process, seconds in self._cpu_s.items() if self._is_player[process])
            others = sum(self._cpu_s.values()) - players
            machine = psutil.cpu_times().idle, busy_seconds()
            usage = Usage(time.process_time(), others, players, memory[False] / _MB, memory[True] / _MB, *machine)
            self.peak = replace(
                usage,
                trainer_mb=max(usage.trainer_mb, self.peak.trainer_mb),
                players_mb=max(usage.players_mb, self.peak.players_mb),
            )
            return usage

    def _survey(self) -> None:
        for process in self._own.children(recursive=True):  # parents come first
            with contextlib.suppress(psutil.Error, OSError):
                if not self._is_player.get(process):  # one that was seen between fork and exec is looked at again
                    parent = process.parent()
                    inherited = parent is not None and self._is_player.get(parent, False)
                    self._is_player[process] = inherited or "--mlagents-port" in process.cmdline()

    def _watch(self) -> None:
        while not self._stopped.wait(_SURVEY_S):
            self.read(survey=True)
            if self._gpu is not None and (tool := shutil.which("nvidia-smi")):
                with contextlib.suppress(OSError, ValueError, subprocess.SubprocessError):
                    line = subprocess.check_output([tool, f"--id={self._gpu}", *_GPU_QUERY], text=True, timeout=5)
                    busy, used = map(float, line.split(","))
                    self.gpu_samples.append((busy, used))
