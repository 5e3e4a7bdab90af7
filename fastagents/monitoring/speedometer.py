"""A behavior's steps a second and time left, from one summary to the next."""

from datetime import timedelta

SPEED = "Speed/Steps per Second"
_LONGEST_S = 999 * 86400


class Speedometer:
    def __init__(self, step: int, now_s: float) -> None:
        self._step, self._time_s = step, now_s
        self._smoothed: tuple[float, float] = (0.0, 0.0)

    def read(self, step: int, now_s: float) -> float:
        """Returns steps a second, smoothed over a few summaries, because one may hold an update and the next none."""
        steps, seconds = self._smoothed
        self._smoothed = steps, seconds = 0.8 * steps + step - self._step, 0.8 * seconds + now_s - self._time_s
        self._step, self._time_s = step, now_s
        return steps / max(seconds, 1e-9)


def seconds_left(steps_left: int, steps_per_s: float) -> float | None:
    return steps_left / steps_per_s if 0 < steps_left < steps_per_s * _LONGEST_S else None


def speed_remark(behavior: str, steps_per_s: float, steps_left: int | None) -> str:
    remark = f"{behavior} runs at {steps_per_s:,.0f} steps/s"
    if seconds := seconds_left(steps_left or 0, steps_per_s):
        remark += f", with {timedelta(seconds=round(seconds))} left"
    return f"{remark}."
