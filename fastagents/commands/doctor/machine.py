"""Checks cores, memory, ports and the results folder. Nothing is left changed."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from fastagents.commands.doctor.findings import Finding, failure, ok, warning
from fastagents.commands.doctor.target import Target
from fastagents_comms import ports

_GB = 2**30
_RESERVED = (
    " Windows also reserves ports for Hyper-V and WSL; to list them, run:\n"
    "    netsh interface ipv4 show excludedportrange protocol=tcp"
)


def check_hardware() -> Iterator[Finding]:
    import psutil

    from fastagents.system.plan import usable_cores

    usable, present = usable_cores(), os.cpu_count() or 1
    cores = f"{usable}" if usable >= present else f"{usable} of {present} may be used"
    if usable > 1:
        yield ok("Cores", cores)
    else:
        yield warning("Cores", f"{cores}, so the game and the trainer take turns.", "Train with two cores or more.")
    memory = psutil.virtual_memory()
    text = f"{memory.available / _GB:.1f} GB free of {memory.total / _GB:.1f} GB"
    if memory.available >= _GB:
        yield ok("Memory", text)
    else:
        yield warning("Memory", text, "Close other programs: the trainer needs about 1 GB, and each player more.")


def check_ports(target: Target) -> Iterator[Finding]:
    """Checks the ports that the game would use or, with no game, those of both the editor and builds."""
    reserved = _RESERVED if sys.platform == "win32" else ""
    if target.options.uses_editor:
        if _is_free(ports.EDITOR_PORT):
            yield ok("Editor port", f"{ports.EDITOR_PORT} is free.")
        else:
            text = f"{ports.EDITOR_PORT} is taken, probably by another training run."
            fix = f"Stop that run before you train in the editor, which always uses this port.{reserved}"
            yield (failure if target.has_game else warning)("Editor port", text, fix)
    if not (target.options.uses_editor and target.has_game):
        first = target.options.env_settings.base_port
        last = first if target.options.chose("env_settings", "base_port") else 65535
        free = next(filter(_is_free, range(first, last + 1)), None)
        if free is None:
            yield failure("Build port", f"{first} is taken.", f"Stop what uses it, or change --base-port.{reserved}")
        else:
            yield ok("Build port", f"{free} is free." + (f" Runs skip {first}, which is not." if free > first else ""))


def check_results_folder(name: str) -> Finding:
    folder = Path(os.path.abspath(name))
    existing = next((path for path in (folder, *folder.parents) if os.path.lexists(path)), folder)
    try:
        # Not tempfile, which on Windows takes a refusal for a clash of names and keeps trying others.
        trial = existing / f"fastagents-doctor-{os.getpid()}.tmp"
        trial.mkdir()
        trial.rmdir()
        free = shutil.disk_usage(existing).free
    except OSError as error:
        text = f"{folder} cannot be written: {error.strerror}."
        return failure("Results", text, "Work in a folder of your own, or name one with --results-dir.")
    text = f"{folder} can be written, with {free / _GB:.1f} GB free."
    if free < _GB:
        return warning("Results", text, "Free space for checkpoints, or name another disk with --results-dir.")
    return ok("Results", text)


def _is_free(port: int) -> bool:
    try:
        ports.free_loopback_addresses(port)
    except ports.PortTakenError:
        return False
    return True
