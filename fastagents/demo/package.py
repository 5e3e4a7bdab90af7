"""What each release of Unity's package can do, and says about itself."""

from dataclasses import dataclass

from fastagents_comms.schema import CAPABILITIES
from fastagents_comms.specs import Version, parse_version

from .errors import SetupError
from .scene import Behavior

LATEST = "4.0.1"

_FIRST_WITH_CAPABILITY = dict(zip(CAPABILITIES, [(1, 0), (1, 4), (1, 5), (1, 7), (1, 8), (1, 9), (1, 9)], strict=True))
_FIRST_WITH_API = [(1, 4), (1, 5), (1, 7), (1, 8), (1, 9)]  # 1.1 to 1.5


@dataclass(frozen=True, slots=True)
class Package:
    text: str
    version: Version
    capabilities: frozenset[str]

    @classmethod
    def named(cls, text: str) -> "Package":
        version = parse_version(text)
        if version is None or version < (1, 0, 0):
            raise SetupError(f"'{text}' is not a package version from 1.0.0 on.")
        return cls(text, version, frozenset(name for name, first in _FIRST_WITH_CAPABILITY.items() if version >= first))

    @property
    def api(self) -> str:
        return f"1.{sum(self.version >= first for first in _FIRST_WITH_API)}.0"

    @property
    def legacy_actions(self) -> bool:
        return self.version < (1, 7)

    def lacks(self, behavior: Behavior) -> str | None:
        """Names a feature that the behavior needs and that this version or these capabilities lack, if any."""
        if behavior.continuous and behavior.branches and "hybrid_actions" not in self.capabilities:
            return "hybrid actions"
        for sensor in behavior.sensors:
            if len(sensor.shape) == 2 and "variable_length_observations" not in self.capabilities:
                return "variable-length observations"
            if sensor.goal and self.version < (2, 0):
                return "goal signals"
        return None
