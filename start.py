"""Installs fastagents into an environment of its own, then runs the demo or the tests.

    python start.py demo [flags of fastagents-learn]
    python start.py test [flags of pytest]

The environment is `.venv` beside this file, or the folder in FASTAGENTS_VENV. It is never the active one, because
mlagents-learn needs old releases of the same libraries. On Windows with an NVIDIA card, a new environment gets torch
with CUDA, unless FASTAGENTS_TORCH is "cpu".
"""

import os
import platform
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PIP_INSTALL = ["-m", "pip", "install", "--only-binary", ":all:"]


def run(command: "list[str | Path]", failure: str) -> None:
    if subprocess.call([str(part) for part in command]):
        sys.exit(failure)


def install(venv: Path, python: Path, project: str) -> None:
    sys.path.insert(0, str(ROOT / "trainers"))
    from fastagents_trainers.devices.install import INDEX, OLDEST_PIP, cuda_build, find_card

    failure = "The installation failed; pip's message is above. Python 3.10 to 3.14 are known to work."
    run([python, *PIP_INSTALL, "--quiet", f"pip>={OLDEST_PIP}"], failure)
    # Only on Windows does PyPI's torch lack CUDA. Its dependencies come from PyPI, with those of the project.
    wants_cuda = platform.system() == "Windows" and os.environ.get("FASTAGENTS_TORCH") != "cpu"
    if wants_cuda and not any(venv.glob("Lib/site-packages/torch-*.dist-info")) and (card := find_card()):
        print(f"This machine has an {card.name}, so it gets torch with CUDA, a download of 2 to 3 GB.", flush=True)
        index = INDEX + cuda_build(card.driver, card.capability)
        if subprocess.call([str(python), *PIP_INSTALL, "--no-deps", "torch", "--index-url", index]):
            print("That failed, so it gets torch for the CPU. `fastagents doctor` says how to add CUDA.", flush=True)
    run([python, *PIP_INSTALL, "--quiet", "--editable", project], failure)


def main(task: str = "", *arguments: str) -> int:
    if task not in ("demo", "test"):
        sys.exit(__doc__)
    if sys.version_info[:2] < (3, 10) or sys.maxsize < 2**32:
        sys.exit("fastagents needs a 64-bit Python, 3.10 or later. Get one from python.org.")
    if (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
        sys.exit(
            "fastagents needs torch, which is no longer made for Macs with an Intel processor. Train on another "
            "computer. If this Mac has Apple silicon, its Python runs under Rosetta: get one from python.org."
        )
    venv = Path(os.environ.get("FASTAGENTS_VENV") or ROOT / ".venv").absolute()
    scripts = venv / ("Scripts" if os.name == "nt" else "bin")
    python = scripts / "python"
    if not any(scripts.glob("pip*")):
        run([sys.executable, "-m", "venv", venv], f"Cannot create {venv}. On Debian or Ubuntu, install python3-venv.")
    print(f"Installing into {venv}. The first time this downloads torch, which takes a few minutes.", flush=True)
    install(venv, python, f"{ROOT}[test]" if task == "test" else str(ROOT))
    if task == "test":
        return subprocess.call([str(python), "-m", "pytest", *arguments], cwd=ROOT)
    with subprocess.Popen([str(scripts / "fastagents-learn"), "--demo", *arguments]) as demo:
        while demo.poll() is None:
            try:
                demo.wait()
            except KeyboardInterrupt:  # the trainer has had it too, and is saving
                continue
    script = str(scripts / "activate")
    activate = subprocess.list2cmdline([script]) if os.name == "nt" else f"source {shlex.quote(script)}"
    print(f"To use fastagents-learn in a terminal, first run: {activate}")
    return demo.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
