"""What the user typed, or gave to `fastagents.train`."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Typed:
    flag: str
    keys: tuple[str, ...]  # where it lands in the options
    value: Any


@dataclass(frozen=True)
class CommandLine:
    config_path: str | None = None
    typed: tuple[Typed, ...] = ()  # even those typed with their default value, since they beat the YAML
    removed_flags: tuple[str, ...] = ()
    switches: frozenset[str] = field(default_factory=frozenset)  # those of the command's own that were typed
    sections: tuple[tuple[str, dict[str, Any]], ...] = ()  # from Python: where each came from, and what to merge in
    for_every_behavior: tuple[tuple[str, dict[str, Any]], ...] = ()
