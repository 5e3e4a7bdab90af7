"""Works out the command that gives this interpreter a torch with CUDA.

It needs only the standard library, because start.py uses it before anything is installed.
"""

import contextlib
import shlex
import shutil
import subprocess
import sys
from importlib import metadata
from typing import NamedTuple

INDEX = "https://download.pytorch.org/whl/"
_CUDA_13_DRIVER, _CUDA_13_CAPABILITY = 580, 7.5
OLDEST_PIP = 24  # Python 3.10 comes with 23.0.1, which rejects torch's dependencies on PyTorch's index


class Card(NamedTuple):
    name: str
    driver: int  # its major version
    capability: float


def install_advice() -> str | None:
    """Says how to install a torch with CUDA, or returns None unless an NVIDIA driver reports a card."""
    card = find_card()
    return None if card is None else advice_for(*card)


def find_card() -> Card | None:
    """Returns the first card that an NVIDIA driver reports."""
    if (program := shutil.which("nvidia-smi")) is None:
        return None
    with contextlib.suppress(OSError, subprocess.SubprocessError, ValueError, IndexError):
        query = [program, "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True, timeout=5, check=True).stdout
        name, driver, capability = answer.splitlines()[0].rsplit(", ", 2)
        return Card(name, int(driver.partition(".")[0]), float(capability))
    return None


def advice_for(card: str, driver: int, capability: float) -> str:
    return f"This machine has an {card}, but this torch is built without CUDA. {how_to_use(driver, capability)}"


def cuda_build(driver: int, capability: float) -> str:
    """Names torch's build for a card. CUDA 13 needs a recent driver and card, and 12.6 has no code beyond 9."""
    suits_13 = driver >= _CUDA_13_DRIVER and capability >= _CUDA_13_CAPABILITY
    return "cu130" if capability >= 10 or suits_13 else "cu126"


def how_to_use(driver: int, capability: float) -> str:
    """Says what to install."""
    build = cuda_build(driver, capability)
    needs_driver = build == "cu130" and driver < _CUDA_13_DRIVER
    first = f"update its driver to {_CUDA_13_DRIVER} or later, and " if needs_driver else ""
    return f"To use it, {first}run {pip_install(f'--force-reinstall torch --index-url {INDEX}{build}')}"


def pip_install(arguments: str) -> str:
    """Ends a sentence that begins with "run" with the commands for this interpreter, each on a line of its own."""
    python = subprocess.list2cmdline([sys.executable]) if sys.platform == "win32" else shlex.quote(sys.executable)
    shell = " (in PowerShell, put & before it)" if python.startswith('"') else ""
    steps = ["--upgrade pip", arguments] if INDEX in arguments and _pip_is_old() else [arguments]
    return f"this{shell}:" + "".join(f"\n    {python} -m pip install {step}" for step in steps)


def _pip_is_old() -> bool:
    with contextlib.suppress(metadata.PackageNotFoundError):
        return int(metadata.version("pip").partition(".")[0]) < OLDEST_PIP
    return False
