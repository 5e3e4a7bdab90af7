"""The command that gives this interpreter a torch with CUDA."""

import contextlib
import shlex
import shutil
import subprocess
import sys

_INDEX = "https://download.pytorch.org/whl/"
_CUDA_13_DRIVER, _CUDA_13_CAPABILITY = 580, 7.5


def install_advice() -> str | None:
    """None unless an NVIDIA driver reports a card."""
    if (program := shutil.which("nvidia-smi")) is None:
        return None
    with contextlib.suppress(OSError, subprocess.SubprocessError, ValueError, IndexError):
        query = [program, "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True, timeout=5, check=True).stdout
        name, driver, capability = answer.splitlines()[0].rsplit(", ", 2)
        return advice_for(name, int(driver.partition(".")[0]), float(capability))
    return None


def advice_for(card: str, driver: int, capability: float) -> str:
    """CUDA 13 needs a recent driver and card. The builds for 12.6 have no code for cards after capability 9."""
    new_driver = driver >= _CUDA_13_DRIVER
    build = "cu130" if capability >= 10 or (new_driver and capability >= _CUDA_13_CAPABILITY) else "cu126"
    first = f"update its driver to {_CUDA_13_DRIVER} or later, and " if build == "cu130" and not new_driver else ""
    python = subprocess.list2cmdline([sys.executable]) if sys.platform == "win32" else shlex.quote(sys.executable)
    shell = " (in PowerShell, put & before it)" if python.startswith('"') else ""
    return (
        f"This machine has an {card}, but this torch is built without CUDA. To use it, {first}run this{shell}:\n"
        f"    {python} -m pip install --force-reinstall torch --index-url {_INDEX}{build}"
    )
