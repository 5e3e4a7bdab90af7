"""Reads the manual's pages."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def commands(page):
    """Returns the words of each fastagents command in the page's shell blocks."""
    blocks = re.findall(r"```(?:sh|bat)\n(.*?)```", read(page), re.DOTALL)
    lines = [line.strip() for block in blocks for line in block.splitlines()]
    return [shlex.split(line, comments=True) for line in lines if line.startswith("fastagents")]
