"""Reads `--changes`, in which the user says what cannot be told from the sizes of a changed game."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from fastagents_comms.errors import UserError

_NUMBER = "([0-9]{1,9})"
_SPAN = re.compile(rf"([+-]){_NUMBER}(?:\.\.{_NUMBER})?(?:/([1-9][0-9]{{0,8}}))?")
_FORMS = (
    "Write NAME: and then +3 or +3..5 (new positions, from 0), -3 (old positions that are gone), +3/6 (in every group "
    "of 6), end, new, gone, was OLD_NAME or had 3 frames. Put ; between entries."
)


class Span(NamedTuple):
    first: int
    last: int
    period: int | None  # the span repeats in every group of this size

    def __contains__(self, position: object) -> bool:
        assert isinstance(position, int)
        return self.first <= (position % self.period if self.period else position) <= self.last


@dataclass
class Hint:
    """Holds what the user has said about one sensor, one branch, or the continuous actions."""

    added: list[Span] = field(default_factory=list)  # among the new positions
    removed: list[Span] = field(default_factory=list)  # among the old positions
    was: str | None = None
    old_frames: int | None = None
    word: str | None = None  # "end", "new" or "gone"


def parse_hints(text: str) -> dict[str, Hint]:
    """Returns the hints by the name before their colon."""
    hints: dict[str, Hint] = {}
    for entry in filter(str.strip, text.split(";")):
        name, _, said = (part.strip() for part in entry.rpartition(":"))
        hint = hints.setdefault(name, Hint())
        spans = [_SPAN.fullmatch(word) for word in said.replace(",", " ").split()]
        if name and said in ("end", "new", "gone"):
            hint.word = said
        elif name and said.startswith("was "):
            hint.was = said.removeprefix("was ").strip()
        elif name and (frames := re.fullmatch("had ([1-9][0-9]{0,8}) frames?", said)):
            hint.old_frames = int(frames[1])
        elif name and spans and all(spans):
            for sign, first, last, period in (span.groups() for span in spans if span):
                span = Span(int(first), int(last or first), int(period) if period else None)
                (hint.added if sign == "+" else hint.removed).append(span)
        else:
            raise UserError(f"'{entry.strip()}' cannot be read. {_FORMS}")
    return hints
