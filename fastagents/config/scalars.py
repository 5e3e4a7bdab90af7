"""Turns one written value into the type of its field.

Whatever mlagents-learn accepts gets the value that it gets there, with a warning when that is not what it seems.
"""

import math
import os
import re
from collections.abc import Collection

from fastagents.config.hints import choices
from fastagents.config.node import Node, shorten
from fastagents.config.parsing import BACKSLASH_ADVICE
from fastagents_trainers.settings.rules import Range


def read_bool(node: Node) -> bool:
    value = bool(_single(node, "true or false"))
    plain = node.value in (0, 1) or (isinstance(node.value, str) and node.value.lower() in ("true", "yes", "on"))
    if not plain:
        node.warn(
            f"{node.shown} counts as {str(value).lower()}, as it does in mlagents-learn. "
            "Write true or false, without quotes."
        )
    return value


def read_float(node: Node) -> float:
    return float(_number(node))


def read_int(node: Node) -> int:
    number = _number(node)
    if re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", node.text):
        whole = node.text.replace(".", "")
        node.warn(f"{node.shown} is read as {int(number)}. If you mean {whole}, write it without the dot.")
    elif number != int(number):
        node.warn(f"{node.shown} is cut to {int(number)}. Write a whole number.")
    return int(number)


def read_str(node: Node) -> str:
    value = str(_single(node, "text"))
    if re.search(r"[\x00-\x1f\x85\u2028\u2029]", value):
        raise node.error(f"{node.shown} holds a control character. {BACKSLASH_ADVICE}")
    if value != node.text:
        node.warn(f"{node.shown} is read as '{shorten(value)}'. Put the text that you mean in quotes.")
    elif re.fullmatch("[\u2018-\u201e].*[\u2018-\u201e]", value):
        node.warn(f"the curly quotes in {node.shown} are part of the text. Use straight ones, or none.")
    return value


def read_path(node: Node) -> str:
    """Reads a path. Backslashes separate folders on every system, unless a file really has them in its name."""
    value = read_str(node)
    return value if os.path.exists(value) else value.replace("\\", os.sep)


def read_choice(node: Node, allowed: Collection[str]) -> str:
    value = node.text.lower()
    if isinstance(node.value, dict | list) or value not in allowed:
        raise node.error(f"{node.shown} is not one of the choices. {choices(value, allowed)}")
    return value


def check_range(node: Node, value: float, limits: Range) -> None:
    if limits.low <= value <= limits.high and not (limits.low_excluded and value == limits.low):
        return
    if math.isfinite(limits.high):
        wanted = f"from {limits.low} to {limits.high}"
    else:
        wanted = f"above {limits.low}" if limits.low_excluded else f"of at least {limits.low}"
    raise node.error(f"{node.shown} is out of range. Use a value {wanted}.")


def _single(node: Node, wanted: str) -> object:
    if isinstance(node.value, dict | list):
        raise node.error(f"expected {wanted}, not {node.shown}. Check the indentation of the lines below it.")
    return node.value


def _number(node: Node) -> float:
    value = _single(node, "a number")
    if value is None:
        raise node.error("the value is missing. Write a number, or remove the line to use the default.")
    try:
        number = value if isinstance(value, int | float) else _parse_number(node.text)
        finite = math.isfinite(number)
    except ValueError:
        raise node.error(f"{node.shown} is not a number. {_number_advice(node.text)}") from None
    except OverflowError:
        finite = False
    if not finite:
        raise node.error(f"{node.shown} is not a finite number. Write an ordinary one, such as 0.5 or 1e9.")
    if isinstance(value, bool):
        node.warn(f"{node.shown} counts as {int(value)}. Write a number.")
    elif re.fullmatch(r"[-+]?0[\d_]+", node.text) and number != int(node.text.replace("_", "")):
        node.warn(f"YAML reads {node.shown} as the octal number {number}. Remove the leading zero.")
    elif ":" in node.text:
        node.warn(f"YAML reads {node.shown} in base 60, as {number}. Write a plain number.")
    return number


def _parse_number(text: str) -> float:
    text = text.replace("\u2212", "-")  # the minus sign of papers and web pages
    try:
        return int(text)
    except ValueError:
        return float(text)


def _number_advice(text: str) -> str:
    if "," in text:
        return "Use a dot for decimals (0.0003) and no commas between thousands (500000 or 500_000)."
    return "Write digits with no units or spaces, as in 500000, 0.0003 or 3e-4."
