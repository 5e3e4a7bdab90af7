"""Parses YAML 1.1 (or JSON) into nodes, within limits that keep an absurd file from hanging the command."""

import re
from typing import Any

import yaml

from fastagents.config.node import Node, shorten
from fastagents.config.text import UNREADABLE, read_text
from fastagents_comms.errors import UserError

MAX_DEPTH = 32
MAX_VALUES = 50_000  # with every alias written out
MAX_VALUE_LENGTH = 8192
BACKSLASH_ADVICE = (
    "Between double quotes a backslash starts an escape. Put the path in single quotes, or use forward slashes."
)

_TAG = "tag:yaml.org,2002:"
_LONGEST_NUMBER = 100


def parse_file(path: str, warnings: list[str]) -> Node:
    text = read_text(path)
    reader = _Reader(text, path, warnings)
    try:
        root = reader.get_single_node()
        document = None if root is None else reader.convert(root, (), root, depth=0)
    except yaml.MarkedYAMLError as error:
        raise _explain(error, text, path) from None
    except (ValueError, OverflowError):  # PyYAML's answer to an escape that is beyond Unicode
        raise UserError(f"{path}, line {reader.line + 1}: this is not valid YAML. {BACKSLASH_ADVICE}") from None
    if document is None or document.value is None:
        raise UserError(f"{path} is empty. Save it with a 'behaviors:' section, or leave it out to use the defaults.")
    return document


def _explain(error: yaml.MarkedYAMLError, text: str, path: str) -> UserError:
    problem, context = error.problem or "", error.context or ""
    # An unfinished key, quote or bracket is noticed later than where it starts.
    unfinished = any(words in context for words in ("simple key", "quoted scalar", "flow")) and "escape" not in problem
    mark = (error.context_mark if unfinished else None) or error.problem_mark
    lines = text.splitlines()
    index = min(mark.line if mark else 0, len(lines) - 1)
    if "escape" in problem:
        advice = BACKSLASH_ADVICE
    elif lines[index].lstrip().startswith("```"):
        advice = "Remove the lines of backticks: they are Markdown, copied along with the config."
    elif "another document" in problem:
        advice = "Remove the '---' line: a config is one document."
    elif "alias" in problem or "anchor" in context:
        advice = "Define each '&name' once, above the '*name' that uses it."
    elif "quoted scalar" in context or "flow" in context:
        advice = "Check that the quote or bracket opened here is closed, and that commas separate the items."
    else:
        advice = "Check this line and the one above: keys of a section line up, and each is followed by ': '."
    return UserError(
        f"{path}, line {index + 1}: '{shorten(lines[index].strip())}' is not valid YAML ({shorten(problem)}). {advice}"
    )


class _Reader(yaml.SafeLoader):
    def __init__(self, text: str, path: str, warnings: list[str]) -> None:
        super().__init__(text)
        self._path = path
        self._warnings = warnings
        self._open_nodes = 0
        self._composed = 0
        self._converted = 0

    def _origin(self, line: int) -> str:
        return f"{self._path}, line {line + 1}"

    def _check_size(self, line: int, depth: int, values: int) -> None:
        if depth > MAX_DEPTH:
            raise UserError(
                f"{self._origin(line)}: sections are nested more than {MAX_DEPTH} deep, or an alias contains itself. "
                "Is it the right file?"
            )
        if values > MAX_VALUES:
            raise UserError(
                f"{self._origin(line)}: with its aliases written out, the file is beyond the limit of "
                f"{MAX_VALUES} keys and values. Is it the right file?"
            )

    def compose_node(self, parent: yaml.Node | None, index: Any) -> Any:
        self._open_nodes += 1
        self._composed += 1
        self._check_size(self.line, self._open_nodes, self._composed)
        node = super().compose_node(parent, index)
        self._open_nodes -= 1
        return node

    def convert(self, node: yaml.Node, path: tuple[str, ...], key: yaml.Node, depth: int) -> Node:
        """Writes aliases and merges out. A value is reported at the line of its key."""
        self._converted += 1
        self._check_size(key.start_mark.line, depth, self._converted)
        place = Node(None, self._origin(key.start_mark.line), path, self._warnings)
        if isinstance(node, yaml.ScalarNode):
            text = self._text(node, place)
            return Node(self._scalar(node, text, place), place.origin, path, self._warnings, text)
        if node.tag not in (_TAG + "map", _TAG + "seq"):
            raise place.error(f"the tag {shorten(node.tag)} is not supported. Remove it.")
        if isinstance(node, yaml.MappingNode):
            return place.holding(self._entries(node, place, depth + 1))
        return place.holding(
            [self.convert(item, (*path, str(index)), item, depth + 1) for index, item in enumerate(node.value)]
        )

    def _entries(self, node: yaml.MappingNode, place: Node, depth: int) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key, value in node.value:
            key_place = Node(None, self._origin(key.start_mark.line), place.path, self._warnings)
            if not isinstance(key, yaml.ScalarNode):
                raise key_place.error("a key must be a name, not a list or a section. Remove the brackets.")
            if key.tag == _TAG + "merge":
                for source in reversed(value.value if isinstance(value, yaml.SequenceNode) else [value]):
                    merged |= self.convert(source, place.path, key, depth).entries()
                continue
            name = self._text(key, key_place)
            entry = self.convert(value, (*place.path, name), key, depth)
            if name in own:
                entry.warn(f"the key appears twice, and this one replaces the first ({own[name].origin}). Remove one.")
            own[name] = entry
        return merged | own

    def _text(self, node: yaml.ScalarNode, place: Node) -> str:
        if len(node.value) > MAX_VALUE_LENGTH:
            raise place.error(f"the text is longer than {MAX_VALUE_LENGTH} characters. Is it the right file?")
        self._converted += len(node.value) // 100  # long texts cost more to repeat
        # JSON spells a character beyond 16 bits as two escapes.
        text: str = node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if UNREADABLE in text:
            raise place.error(f"'{shorten(text)}' has characters that are not UTF-8 text. Save the file as UTF-8.")
        return text

    def _scalar(self, node: yaml.ScalarNode, text: str, place: Node) -> Any:
        kind = node.tag.removeprefix(_TAG)
        if not re.fullmatch("str|null|bool|int|float|timestamp|value|merge", kind):
            raise place.error(f"the tag {shorten(node.tag)} is not supported. Remove it.")
        if kind not in ("null", "bool", "int", "float") or len(text) > _LONGEST_NUMBER:
            return text
        try:
            return self.yaml_constructors[node.tag](self, node)
        except (ValueError, LookupError):  # looks like a number, as 0x_ does, or carries the wrong tag
            return text
