"""Programs of the system's own kind, and Ctrl+C as its terminal sends it."""

import os
import shlex
import signal
import subprocess
import sys
import zipfile
from importlib import resources

WINDOWS = sys.platform == "win32"
# With these options of Popen, a program has a console or a process group of its own, which `press_ctrl_c` reaches.
OWN_TERMINAL = {"creationflags": subprocess.CREATE_NO_WINDOW} if WINDOWS else {"start_new_session": True}
PLAYER = "import sys; from fastagents.demo.cli import main; sys.exit(main())"

_CTRL_C = """
import ctypes, sys
kernel = ctypes.windll.kernel32
kernel.FreeConsole()
if kernel.AttachConsole(int(sys.argv[1])):
    kernel.SetConsoleCtrlHandler(None, True)
    kernel.GenerateConsoleCtrlEvent(0, 0)
"""


def press_ctrl_c(pid):
    """Reaches every process of that terminal. On Windows, only a program that is attached to the console can."""
    if WINDOWS:
        subprocess.run([sys.executable, "-S", "-c", _CTRL_C, str(pid)], capture_output=True, check=True)
    else:
        os.killpg(pid, signal.SIGINT)


def make_program(path, code):
    """Returns an executable that runs this Python code. On Windows it is an .exe, made as pip makes its commands."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if WINDOWS:
        path = path.with_suffix(".exe")
        launcher = resources.files("pip._vendor.distlib").joinpath("t64.exe").read_bytes()
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("__main__.py", code)
        path.write_bytes(launcher + f'#!"{sys.executable}"\n'.encode() + path.read_bytes())
    else:
        path.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-c", code])} "$@"\n', encoding="utf-8")
        path.chmod(0o755)
    return path
