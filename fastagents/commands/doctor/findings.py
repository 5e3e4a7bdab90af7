"""The result of one check, and how it is printed."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum

_TOPIC_WIDTH = 14


class Verdict(Enum):
    OK = " ok "
    SKIPPED = "skip"
    WARNING = "warn"  # training works, but worse than it could
    FAILED = "FAIL"


@dataclass(frozen=True, slots=True)
class Finding:
    verdict: Verdict
    topic: str
    text: str
    fix: str = ""

    def __str__(self) -> str:
        head = f"[{self.verdict.value}] {self.topic:<{_TOPIC_WIDTH}}"
        body = f"{self.text}\nFix: {self.fix}" if self.fix else self.text
        # A player's log and a library's errors may hold codes that a terminal would obey.
        body = "".join(letter if letter.isprintable() or letter in "\n\t" else ascii(letter)[1:-1] for letter in body)
        return head + textwrap.indent(body, " " * len(head)).lstrip()


def ok(topic: str, text: str) -> Finding:
    return Finding(Verdict.OK, topic, text)


def skipped(topic: str, text: str) -> Finding:
    return Finding(Verdict.SKIPPED, topic, text)


def warning(topic: str, text: str, fix: str) -> Finding:
    return Finding(Verdict.WARNING, topic, text, fix)


def failure(topic: str, text: str, fix: str = "") -> Finding:
    """Makes a failed finding. Without `fix`, the text must name the fix, as that of a UserError does."""
    return Finding(Verdict.FAILED, topic, text, fix)


def show(findings: Iterable[Finding]) -> list[Finding]:
    """Prints each finding as soon as it is known, and returns them all."""
    shown = []
    for finding in findings:
        print(finding, flush=True)
        shown.append(finding)
    return shown


def failed_topics(findings: Iterable[Finding]) -> set[str]:
    return {finding.topic for finding in findings if finding.verdict is Verdict.FAILED}
