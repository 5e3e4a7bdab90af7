"""Finding a Unity build's executable, and the command line that starts it."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from fastagents_comms.errors import UserError

_SUFFIXES = (".exe", ".app", ".x86_64", ".x86")


def find_executable(env_path: str, platform: str = sys.platform, *, to_run: bool = True) -> Path:
    """Finds a build's executable. `env_path` may lack the suffix, carry another platform's, or name the folder.

    Unless it is `to_run` from where it is, it needs no run bit.
    """
    given = Path(env_path).expanduser().absolute()
    found = next((path for path in _candidates(given, platform) if os.path.isfile(path)), None)
    if found is None:
        raise UserError(f"There is no Unity build at '{given}'. Give --env the path of the game's executable.")
    if to_run and not os.access(found, os.X_OK):
        raise UserError(f"The build '{found}' is not marked as executable. Run chmod +x on it.")
    return found


def player_arguments(port: int, log: Path, env_args: Sequence[str], *, graphics: bool) -> list[str]:
    arguments = [] if graphics else ["-nographics", "-batchmode"]
    arguments += ["--mlagents-port", str(port)]
    if "-logfile" not in (argument.lower() for argument in env_args):
        arguments += ["-logFile", str(log.absolute())]
    return [*arguments, *env_args]


def _candidates(given: Path, platform: str) -> Iterator[Path]:
    stem = given.with_suffix("") if given.suffix.lower() in _SUFFIXES else given
    if platform == "win32":
        yield Path(f"{stem}.exe")
        yield from (
            p for p in _inside(stem) if p.suffix.lower() == ".exe" and not p.name.startswith("UnityCrashHandler")
        )
    elif platform == "darwin":
        binaries = Path(f"{stem}.app", "Contents", "MacOS")
        yield binaries / stem.name
        yield from _inside(binaries)
        for bundle in (path for path in _inside(stem) if path.suffix == ".app"):
            yield from _inside(bundle / "Contents" / "MacOS")
    else:
        if given.suffix == ".x86":  # even if there is a 64-bit build beside it
            yield given
        yield from (Path(f"{stem}{suffix}") for suffix in (".x86_64", ".x86"))
        yield from (path for path in _inside(stem) if path.suffix == ".x86_64")
    yield given
    yield stem


def _inside(folder: Path) -> list[Path]:
    """Leaves out hidden files, such as the `.DS_Store` and `._Game.exe` that macOS makes."""
    try:
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except (OSError, ValueError):
        return []
