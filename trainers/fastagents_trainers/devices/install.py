"""Works out the command that gives this interpreter a torch with CUDA."""

import contextlib
import shlex
import shutil
import subprocess
import sys
from typing import NamedTuple

INDEX = "https://download.pytorch.org/whl/"
_CUDA_13_DRIVER, _CUDA_13_CAPABILITY = 580, 7.5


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


def how_to_use(driver: int, capability: float) -> str:
    """Says what to install. CUDA 13 needs a recent driver and card, and 12.6 has no code beyond capability 9."""
    new_driver = driver >= _CUDA_13_DRIVER
    build = "cu130" if capability >= 10 or (new_driver and capability >= _CUDA_13_CAPABILITY) else "cu126"
    first = f"update its driver to {_CUDA_13_DRIVER} or later, and " if build == "cu130" and not new_driver else ""
    return f"To use it, {first}run {pip_install(f'--force-reinstall torch --index-url {INDEX}{build}')}"


def pip_install(arguments: str) -> str:
    """Ends a sentence that begins with "run" with a command for this interpreter, on a line of its own."""
    python = subprocess.list2cmdline([sys.executable]) if sys.platform == "win32" else shlex.quote(sys.executable)
    shell = " (in PowerShell, put & before it)" if python.startswith('"') else ""
    return f"this{shell}:\n    {python} -m pip install {arguments}"
