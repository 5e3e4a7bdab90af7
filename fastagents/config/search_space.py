"""Reads `fastagents.search_space`, which names the settings that `fastagents tune` varies."""

from fastagents.config.node import Node
from fastagents.config.options import Choices, SearchRange, SearchSpace
from fastagents.config.sections import build


def read_search_space(section: Node) -> SearchSpace | None:
    return {name: _dimension(node) for name, node in section.entries().items()} or None


def _dimension(node: Node) -> SearchRange | Choices:
    """A choice is not converted here, because only its setting knows what type it has."""
    if isinstance(node.value, dict):
        span = build(SearchRange, node)
        if span.min >= span.max:
            raise node.error(f"min {span.min:g} is not below max {span.max:g}. Swap them, or list single values.")
        return span
    items = node.value if isinstance(node.value, list) else []
    if not items or any(isinstance(item.value, dict | list | None) for item in items):
        raise node.error(f"{node.shown} is neither a range nor choices. Write {{min: 1, max: 8}} or [64, 128, 256].")
    return tuple(item.value for item in items)
