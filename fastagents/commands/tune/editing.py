"""Sets one value in the text of a YAML file. A library that writes the whole file again would respell other lines."""

import re
import textwrap
from typing import Any

import yaml

Keys = tuple[str, ...]

_ANCHOR = re.compile(r"(&\S+\s*)?")


def has_key(text: str, keys: Keys) -> bool:
    return not _descend(text, keys)[1]


def with_value(text: str, keys: Keys, value: Any) -> str:
    """Replaces the value, or adds its missing keys. A value that comes through an alias is set at its anchor."""
    node, missing = _descend(text, keys)
    for key in reversed(missing):
        value = {key: value}
    if isinstance(node, yaml.MappingNode) and not node.flow_style:
        return _appended(text, node, value)
    anchor = _ANCHOR.match(text, node.start_mark.index, node.end_mark.index)
    assert anchor is not None
    before, written = text[: anchor.end()], yaml.safe_dump([value], default_flow_style=True, width=2**16).strip()[1:-1]
    if isinstance(node, yaml.MappingNode):
        return f"{before}{{{written[1:-1]}{', ' if node.value else ''}{text[anchor.end() + 1 :]}"
    return f"{before}{'' if node.value else ' '}{written}{text[node.end_mark.index :]}"


def _descend(text: str, keys: Keys) -> tuple[yaml.Node, Keys]:
    """Returns the deepest node on the way to these keys, and the keys that it lacks."""
    node = yaml.compose(text, yaml.SafeLoader)
    assert node is not None
    while keys and (child := _child(node, keys[0])):
        node, keys = child, keys[1:]
    return node, keys


def _child(section: yaml.Node, name: str) -> yaml.Node | None:
    """Finds a key as the loader does: the last of the section's own, or else the first in those that it merges."""
    if isinstance(section, yaml.SequenceNode):
        return next(filter(None, (_child(merged, name) for merged in section.value)), None)
    if not isinstance(section, yaml.MappingNode):
        return None
    entries: dict[str, yaml.Node] = {key.value: value for key, value in section.value}
    return entries.get(name) or (_child(entries["<<"], name) if "<<" in entries else None)


def _appended(text: str, section: yaml.MappingNode, entry: dict[str, Any]) -> str:
    """Adds an entry after the section's last, and so above the comments that introduce the next section."""
    lines, first = text.splitlines(keepends=True), section.value[0][0].start_mark
    indents = {n: len(line) - len(line.lstrip()) for n, line in enumerate(lines) if line.lstrip()[:1] not in ("", "#")}
    end = next((n for n, indent in indents.items() if n > first.line and indent < first.column), len(lines))
    step = min(filter(None, indents.values()), default=2)
    lines[max(n for n in indents if n < end)] += textwrap.indent(yaml.safe_dump(entry, indent=step), " " * first.column)
    return "".join(lines)
