"""The built-in player: small scenes that speak Unity's protocol, for `--demo` and for tests."""

import sys
from pathlib import Path

CONFIG: Path = Path(__file__).with_name("roller.yaml")


def player_command() -> list[str]:
    """Starts the player. Unity's own arguments, such as `--mlagents-port`, go after it."""
    return [sys.executable, "-m", "fastagents.demo"]
