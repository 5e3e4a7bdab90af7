"""Environment parameters: what Unity is sent, and when a curriculum moves to its next lesson."""

import itertools
import logging
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from statistics import fmean

from fastagents.collection.parameters import parameter_frame
from fastagents.config.options import CompletionCriteria, Curriculum, Lesson
from fastagents.monitoring.diagnosis.case import OpenLesson
from fastagents.monitoring.progress import LessonProgress
from fastagents.results.status import Status

logger = logging.getLogger(__name__)

_SMOOTHING = 0.25  # the share of the old value that survives one message from a player


@dataclass(slots=True)
class _Parameter:
    name: str
    lessons: list[Lesson]
    number: int
    measured: float | None = None

    @property
    def lesson(self) -> Lesson:
        return self.lessons[self.number]

    @property
    def criteria(self) -> CompletionCriteria | None:
        return self.lesson.completion_criteria if self.number + 1 < len(self.lessons) else None


@dataclass(frozen=True, slots=True)
class LessonChange:
    require_reset: bool


class Curricula:
    def __init__(self, parameters: Mapping[str, Curriculum], seed: int, status: Status) -> None:
        self._status = status
        self._seed = seed
        self.set_parameters(parameters)

    def set_parameters(self, parameters: Mapping[str, Curriculum]) -> None:
        """Each parameter stays in the lesson that it has reached, whose episodes are counted afresh."""
        status, seeds = self._status, itertools.count(self._seed)
        self._parameters: list[_Parameter] = []
        for name, parameter in parameters.items():
            lessons = [
                replace(lesson, value=replace(lesson.value, seed=next(seeds) % 2**31))
                if lesson.value.seed == -1
                else lesson
                for lesson in parameter.curriculum
            ]
            number = min(status.get(name, "lesson_num", 0), len(lessons) - 1)
            self._parameters.append(_Parameter(name, lessons, number))
            status.set(name, "lesson_num", number)
        criteria = [c for p in self._parameters for lesson in p.lessons if (c := lesson.completion_criteria)]
        self._returns: dict[str, deque[float]] = {
            name: deque(maxlen=max(1, *(c.min_lesson_length for c in criteria if c.behavior == name)))
            for name in {c.behavior for c in criteria}
        }

    def frames(self) -> bytes:
        """The side-channel data that sets every parameter."""
        return b"".join(parameter_frame(p.name, p.lesson.value) for p in self._parameters)

    def lesson_numbers(self) -> dict[str, int]:
        return {p.name: p.number for p in self._parameters}

    def values(self) -> dict[str, str]:
        """Returns the value of each parameter in its present lesson."""
        return {p.name: str(p.lesson.value) for p in self._parameters}

    def progress(self) -> tuple[LessonProgress, ...]:
        curricula = (p for p in self._parameters if len(p.lessons) > 1)
        return tuple(LessonProgress(p.name, p.number, p.lesson.name, len(p.lessons)) for p in curricula)

    def in_last_lessons(self) -> bool:
        return all(p.criteria is None for p in self._parameters)

    def waiting_for_reward(self, behavior: str) -> tuple[OpenLesson, ...]:
        """Returns the present lessons that end when this behavior earns enough."""
        return tuple(
            OpenLesson(p.name, p.lesson.name, criteria)
            for p in self._parameters
            if (criteria := p.criteria) and criteria.behavior == behavior and criteria.measure == "reward"
        )

    def announce(self) -> None:
        for parameter in self._parameters:
            _announce(parameter)

    def advance(self, behavior: str, returns: Iterable[float], progress: float, messages: int) -> LessonChange | None:
        """Takes in the returns of newly ended episodes, and moves each parameter on by one lesson at most."""
        if behavior not in self._returns:
            return None
        recent = self._returns[behavior]
        recent.extend(returns)
        completed = []
        for parameter in self._parameters:
            criteria = parameter.criteria
            if criteria is None or criteria.behavior != behavior:
                continue
            if criteria.measure == "progress":
                parameter.measured = progress
            elif recent:
                kept = _SMOOTHING**messages if criteria.signal_smoothing else 0.0
                parameter.measured = kept * (parameter.measured or 0.0) + (1 - kept) * fmean(recent)
            else:
                continue
            if len(recent) >= criteria.min_lesson_length and parameter.measured > criteria.threshold:
                completed.append(criteria)
                parameter.number, parameter.measured = parameter.number + 1, None
                self._status.set(parameter.name, "lesson_num", parameter.number)
                _announce(parameter)
        if not completed:
            return None
        for episodes in self._returns.values():
            episodes.clear()
        return LessonChange(any(criteria.require_reset for criteria in completed))

    def remarks(self, behavior: str) -> list[str]:
        """Where each curriculum that watches this behavior stands."""
        remarks = []
        for p in self._parameters:
            if not any(c.behavior == behavior for lesson in p.lessons if (c := lesson.completion_criteria)):
                continue
            remark = f"Curriculum '{p.name}': lesson '{p.lesson.name}' ({p.number + 1} of {len(p.lessons)})"
            if criteria := p.criteria:
                measured = "not measured yet" if p.measured is None else f"{p.measured:.3f}"
                remark += f", {criteria.measure} {measured}, threshold {criteria.threshold:g}"
                if (episodes := len(self._returns[criteria.behavior])) < criteria.min_lesson_length:
                    remark += f", {episodes} of {criteria.min_lesson_length} episodes"
            remarks.append(f"{remark}.")
        return remarks


def _announce(parameter: _Parameter) -> None:
    lesson = parameter.lesson
    logger.info("Parameter '%s' is in lesson '%s' and has value '%s'.", parameter.name, lesson.name, lesson.value)
