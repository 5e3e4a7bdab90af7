"""A config value that remembers where it was written, so that every message can point at it."""

from dataclasses import dataclass, replace
from typing import Any

from fastagents_comms.errors import UserError


def shorten(text: str, limit: int = 80) -> str:
    """Turns text into one printable line of bounded length."""
    shown = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text[:limit])
    return shown if len(text) <= limit else shown + "..."


@dataclass(frozen=True, slots=True)
class Node:
    value: Any  # a scalar, a list[Node] or a dict[str, Node]
    origin: str  # "car.yaml, line 7", or the flag that was typed
    path: tuple[str, ...]
    warnings: list[str]  # one list, shared by all nodes of a config
    text: str = ""  # a scalar as it was spelt
    typed: bool = False  # it comes from a flag
    inherited: bool = False  # it comes from default_settings, where it has been checked already

    @property
    def shown(self) -> str:
        if isinstance(self.value, dict):
            return "a section"
        if isinstance(self.value, list):
            return "a list"
        return "an empty value" if self.value is None else f"'{shorten(self.text)}'"

    def describe(self, problem: str) -> str:
        key = "" if self.typed or not self.path else ".".join(map(shorten, self.path)) + ": "
        return f"{self.origin}: {key}{problem}"

    def error(self, problem: str) -> UserError:
        return UserError(self.describe(problem))

    def warn(self, problem: str) -> None:
        if not self.inherited:
            self.warnings.append(self.describe(problem))

    def entries(self) -> dict[str, "Node"]:
        """Returns a new dict of a section's keys. A heading with nothing under it has none."""
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            raise self.error(f"expected indented 'key: value' lines, with a space after the colon, not {self.shown}.")
        return dict(self.value)

    def items(self) -> list["Node"]:
        if not isinstance(self.value, list):
            raise self.error(f"expected a list, written [a, b] or with '- ' before each item, not {self.shown}.")
        return self.value

    def holding(self, value: Any) -> "Node":
        return replace(self, value=value)

    def child(self, key: str, value: Any = None) -> "Node":
        """Makes a node for a key that the file does not have, which is reported at this section's line."""
        return replace(self, value=value, path=(*self.path, key), text=str(value))

    def at(self, *keys: str) -> "Node":
        """Returns the node under these keys, or an empty one where the file has none."""
        node = self
        for key in keys:
            node = node.value[key] if isinstance(node.value, dict) and key in node.value else node.child(key)
        return node
