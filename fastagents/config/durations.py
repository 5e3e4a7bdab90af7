"""Lengths of time as users write them: 3600, 90m, 8h, 1h30m."""

import math
import re

from fastagents.config.node import Node

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_NUMBER = r"[0-9]{1,12}(?:\.[0-9]{1,12})?"
_PARTS = re.compile("".join(rf"(?:({_NUMBER}) ?{unit} ?)?" for unit in _UNITS))


def seconds(text: str) -> float:
    """Converts a length of time to seconds, and any other text to NaN."""
    text = text.strip().lower()
    found = _PARTS.fullmatch(f"{text}s" if re.fullmatch(_NUMBER, text) else text)
    if not found:
        return math.nan
    return sum(float(number or 0) * unit for number, unit in zip(found.groups(), _UNITS.values(), strict=True))


def read_duration(node: Node) -> str | None:
    if node.value is None:
        return None
    if isinstance(node.value, dict | list) or not seconds(node.text) > 0:
        raise node.error(f"{node.shown} is not a length of time. Write 90m, 8h, 1h30m or a number of seconds.")
    return node.text
