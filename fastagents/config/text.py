"""Reads a config file as text, and undoes what editors and web pages do to its white space."""

import json
import re

from fastagents_comms.errors import UserError

MAX_BYTES = 1 << 20
UNREADABLE = "\ufffd"  # stands for bytes that are not text; harmless in a comment

_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ufffe\uffff]")
_ZERO_WIDTH = re.compile(r"[\u200b\u2060\ufeff]")
_BLANKS = re.compile(r"\s+")


def read_text(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise UserError(
            f"Cannot read the config file {path}: {reason}. Give the path of a YAML file, "
            "either in full or from the working directory."
        ) from None
    if len(data) > MAX_BYTES:
        raise UserError(f"{path} is larger than {MAX_BYTES >> 20} MiB, the limit for a config. Is it the right file?")
    text = data.decode(json.detect_encoding(data), errors="replace")
    text = _ZERO_WIDTH.sub("", _CONTROL.sub(UNREADABLE, text))
    lines = text.splitlines()
    tab = _tab_as_spaces(lines, path)
    return "".join(_with_plain_spaces(line, tab) + "\n" for line in lines)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _tab_as_spaces(lines: list[str], path: str) -> str:
    """Returns the spaces that an indenting tab stands for. Refuses files whose meaning depends on the tab width."""
    content = {number: line for number, line in enumerate(lines, 1) if line.strip()[:1] not in ("", "#")}
    tabbed = {number: _indent(line) for number, line in content.items() if "\t" in _indent(line)}
    spaced = [number for number, line in content.items() if line[0].isspace() and line[0] != "\t"]
    if tabbed and spaced and not next(iter(content.values())).lstrip().startswith("{"):
        raise UserError(
            f"{path}, line {min(tabbed)}: this line is indented with a tab, in a file indented with spaces, "
            "so its depth is unclear. Replace the tabs with spaces."
        )
    # With tabs alone, one tab must line up with the text after "- ". Spaces after tabs do that job otherwise.
    return " " * (8 if any(indent.strip("\t") for indent in tabbed.values()) else 2)


def _with_plain_spaces(line: str, tab: str) -> str:
    """Makes the blanks that separate things ordinary spaces. Those inside a name or path stay as they are."""
    body = line.strip()

    def plain(blanks: re.Match[str]) -> str:
        separates = body[blanks.start() - 1] in ":-,[{" or body[blanks.end()] in ":#]}"
        return " " * len(blanks[0]) if separates else blanks[0]

    return "".join(tab if blank == "\t" else " " for blank in _indent(line)) + _BLANKS.sub(plain, body)
