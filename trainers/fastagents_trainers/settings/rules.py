"""These annotations tell the config loader which values a setting may take."""

from dataclasses import dataclass
from math import inf
from typing import Annotated, Literal


@dataclass(frozen=True)
class Range:
    """Bounds the values with which training can run. The loader refuses others."""

    low: float = -inf
    high: float = inf
    low_excluded: bool = False


@dataclass(frozen=True)
class Follows:
    """A key that the config leaves out takes the value of the sibling `key`, multiplied by `times`."""

    key: str
    times: int = 1


@dataclass(frozen=True)
class Required:
    """The config must give this key, although the field has a default."""


@dataclass(frozen=True)
class IsPath:
    """The text is a path, which may have been written on Windows."""


FilePath = Annotated[str, IsPath()]
Count = Annotated[int, Range(1)]
Amount = Annotated[int, Range(0)]
Positive = Annotated[float, Range(0, low_excluded=True)]
NonNegative = Annotated[float, Range(0)]
Fraction = Annotated[float, Range(0, 1)]

Schedule = Literal["constant", "linear"]
