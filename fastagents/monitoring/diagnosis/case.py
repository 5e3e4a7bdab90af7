"""Holds what a rule is given, and what it answers."""

from dataclasses import dataclass
from typing import NamedTuple

from fastagents.config.options import CompletionCriteria
from fastagents.monitoring.diagnosis.curve import Trend, pooled
from fastagents.monitoring.diagnosis.evidence import Evidence
from fastagents_trainers.settings import TrainerSettings

_PATIENCE = (50_000, 500_000)  # the fewest and most steps that a behavior gets to show a first gain
_FOR_EXPLORERS = 4  # whoever adds curiosity, RND or GAIL expects a long search
_SAME = 0.005  # of a return


class Verdict(NamedTuple):
    evidence: str
    advice: str


class OpenLesson(NamedTuple):
    """Describes a lesson that waits for the behavior's reward."""

    parameter: str
    name: str
    criteria: CompletionCriteria


@dataclass(frozen=True, slots=True)
class Case:
    evidence: Evidence
    settings: TrainerSettings
    is_auto: bool = False  # the config says auto, whichever algorithm that has chosen, so it has few keys to change
    opposed: bool = False  # there are several teams, whose rewards may cancel out however well they play
    accompanied: bool = False  # other behaviors learn beside it, and may make its task harder
    has_curriculum: bool = False
    in_last_lessons: bool = True
    lessons: tuple[OpenLesson, ...] = ()

    @property
    def explores(self) -> bool:
        return any(name != "extrinsic" for name in self.settings.reward_signals)

    @property
    def strength(self) -> float:
        """Returns the weight of the game's rewards in training, which is 0 under pure imitation."""
        extrinsic = self.settings.reward_signals.get("extrinsic")
        return abs(extrinsic.strength) if extrinsic else 0.0

    @property
    def patience(self) -> int:
        """Returns the steps after which a behavior that has gained nothing is said to be stuck."""
        steps = min(max(self.settings.max_steps // 4, _PATIENCE[0]), _PATIENCE[1])
        warm_up: int = getattr(self.settings.hyperparameters, "buffer_init_steps", 0)
        return warm_up + steps * (_FOR_EXPLORERS if self.explores else 1)

    @property
    def returns_are_equal(self) -> bool:
        low, high = self.evidence.lowest_return, self.evidence.highest_return
        return 0 <= high - low <= _SAME * abs(high)

    @property
    def trend(self) -> Trend | None:
        """Returns the trend if the reward is a measure of skill. Where all episodes earn the same, it is not."""
        return None if self.opposed or not self.strength or self.returns_are_equal else self.evidence.trend

    @property
    def stagnation(self) -> Trend | None:
        """Returns the trend if a policy that began untrained shows not even a weak sign of a gain."""
        trend = self.trend
        if trend is None or not self.evidence.untrained or self.evidence.has_improved:
            return None
        half = len(trend.blocks) // 2
        earlier, later = pooled(trend.blocks[:half]), pooled(trend.blocks[half:])
        gains = (new.beats(earlier, 2) or new.beats(trend.start, 3) for new in (later, trend.recent))
        return None if any(gains) else trend


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0.0:.3g}"


def numbered(indices: list[int], noun: str) -> str:
    """Names entries as the game's code counts them, from 0."""
    shown = ", ".join(map(str, indices[:8])) + (f" and {len(indices) - 8} more" if len(indices) > 8 else "")
    return f"{noun}{'s' if len(indices) > 1 else ''} {shown} (counted from 0)"
