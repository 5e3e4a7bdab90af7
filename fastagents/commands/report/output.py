"""This module writes the page. It replaces an earlier report, and nothing else unless asked."""

import os
from pathlib import Path

from fastagents.commands.report.page import SIGNATURE
from fastagents.system.files import WriteError, write_atomically
from fastagents_comms.errors import UserError

_DEFAULT_NAME = "report.html"
_HEAD_BYTES = 512


def choose_target(output: Path, *, force: bool) -> Path:
    """Returns the page's absolute path, or raises if writing there would replace one of the user's files."""
    target = Path(os.path.abspath(output))
    if os.path.isdir(target) or target.suffix.lower() not in (".html", ".htm"):
        if os.path.lexists(target) and not os.path.isdir(target):
            raise UserError(f"{target} is neither an .html file nor a folder. Change --output.")
        target /= _DEFAULT_NAME
    for path in (target, target.with_name(f"{target.name}.tmp")):  # the second is the draft
        if os.path.lexists(path) and not (force or _is_report(path)):
            raise UserError(f"{path} exists and is not a report. Choose another --output, or replace it with --force.")
    return target


def write(target: Path, page: bytes) -> None:
    try:
        write_atomically(target, page)
    except WriteError as error:
        raise UserError(f"{error} Or choose another --output.") from None


def _is_report(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return SIGNATURE in file.read(_HEAD_BYTES)
    except OSError:
        return False
