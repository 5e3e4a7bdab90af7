"""Keeps a run's findings, says each once, and writes those that stand to `run_logs/diagnosis.json`."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from fastagents.monitoring.diagnosis.case import Verdict
from fastagents.monitoring.diagnosis.rules import PLATEAU
from fastagents.monitoring.progress import Finding
from fastagents.results.folder import DIAGNOSIS
from fastagents.system.files import warning_if_unwritten, write_json

logger = logging.getLogger(__name__)

_LOOKS_TO_WITHDRAW = 8  # so that a finding at the edge of its rule does not come and go


class FindingLog:
    def __init__(self, logs: Path) -> None:
        self._path = logs / DIAGNOSIS
        self._standing: dict[tuple[str, str], Finding] = {}  # by behavior and kind
        self._misses: Counter[tuple[str, str]] = Counter()
        self._said: set[tuple[str, str]] = set()

    @property
    def standing(self) -> tuple[Finding, ...]:
        return tuple(self._standing.values())

    def note(self, behavior: str, step: int, verdicts: Mapping[str, Verdict]) -> None:
        """Takes what holds for a behavior now. A finding that later steps have disproved is withdrawn."""
        before = self.standing
        for key in [key for key in self._standing if key[0] == behavior]:
            self._misses[key] = 0 if key[1] in verdicts else self._misses[key] + 1
            if self._misses[key] == _LOOKS_TO_WITHDRAW:
                del self._standing[key], self._misses[key]
        for kind, (evidence, advice) in verdicts.items():
            self._standing.setdefault((behavior, kind), Finding(kind, behavior, step, evidence, advice))
            if (behavior, kind) not in self._said:
                self._said.add((behavior, kind))
                level = logging.INFO if kind == PLATEAU else logging.WARNING
                logger.log(level, "Diagnosis of %s at step %d: %s %s", behavior, step, evidence, advice)
        if self.standing != before:
            self.write()

    def write(self) -> None:
        with warning_if_unwritten():
            write_json(self._path, {"findings": [asdict(finding) for finding in self.standing]})
