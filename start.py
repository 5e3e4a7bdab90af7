"""Installs fastagents into an environment of its own, then runs the demo or the tests.

    python start.py demo [flags of fastagents-learn]
    python start.py test [flags of pytest]

The environment is `.venv` beside this file, or the folder in FASTAGENTS_VENV. It is never the active one, because
mlagents-learn needs old releases of the same libraries.
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent


def run(command: "list[str | Path]", failure: str) -> None:
    if subprocess.call([str(part) for part in command]):
        sys.exit(failure)


def main(task: str = "", *arguments: str) -> int:
    if task not in ("demo", "test"):
        sys.exit(__doc__)
    if sys.version_info[:2] < (3, 10) or sys.maxsize < 2**32:
        sys.exit("fastagents needs a 64-bit Python, 3.10 or later. Get one from python.org.")
    venv = Path(os.environ.get("FASTAGENTS_VENV") or ROOT / ".venv").absolute()
    scripts = venv / ("Scripts" if os.name == "nt" else "bin")
    python = scripts / "python"
    if not any(scripts.glob("pip*")):
        run([sys.executable, "-m", "venv", venv], f"Cannot create {venv}. On Debian or Ubuntu, install python3-venv.")
    print(f"Installing into {venv}. The first time this downloads torch, which takes a few minutes.", flush=True)
    project = f"{ROOT}[test]" if task == "test" else str(ROOT)
    run(
        [python, "-m", "pip", "install", "--quiet", "--only-binary", ":all:", "--editable", project],
        "The installation failed; pip's message is above. Python 3.10 to 3.13 are known to work.",
    )
    if task == "test":
        return subprocess.call([str(python), "-m", "pytest", *arguments], cwd=ROOT)
    with subprocess.Popen([str(scripts / "fastagents-learn"), "--demo", *arguments]) as demo:
        while demo.poll() is None:
            try:
                demo.wait()
            except KeyboardInterrupt:  # the trainer has had it too, and is saving
                continue
    activate = scripts / "activate" if os.name == "nt" else f"source {scripts / 'activate'}"
    print(f"To use fastagents-learn in a terminal, first run: {activate}")
    return demo.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
