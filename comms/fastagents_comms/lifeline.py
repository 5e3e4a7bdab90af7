"""Ties child processes to this one, so that they die with it even on a hard kill."""

import contextlib
import subprocess
import sys
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    import ctypes
    from ctypes import wintypes

    import psutil

    _EXTENDED_LIMIT_INFORMATION = 9
    _KILL_ON_JOB_CLOSE = 0x2000
    _SET_QUOTA_AND_TERMINATE = 0x101

    class _ExtendedLimits(ctypes.Structure):
        """JOBOBJECT_EXTENDED_LIMIT_INFORMATION on 64-bit Windows, 144 bytes."""

        _fields_ = (("time_limits", ctypes.c_int64 * 2), ("flags", wintypes.DWORD), ("unused", ctypes.c_byte * 124))

    class Lifeline:
        """This process joins a Job Object, which its children inherit and Windows ends when the process does.

        With `only_its_own`, the job takes just the children of `start`. A user's program may have others.
        """

        def __init__(self, *, only_its_own: bool = False) -> None:
            kernel = self._kernel = ctypes.WinDLL("kernel32", use_last_error=True)
            kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = wintypes.HANDLE
            kernel.OpenProcess.restype = wintypes.HANDLE
            job = self._job = wintypes.HANDLE(kernel.CreateJobObjectW(None, None))
            self._only_its_own = only_its_own
            limits = _ExtendedLimits(flags=_KILL_ON_JOB_CLOSE)
            if not (
                kernel.SetInformationJobObject(
                    job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits)
                )
                and (only_its_own or kernel.AssignProcessToJobObject(job, wintypes.HANDLE(kernel.GetCurrentProcess())))
            ):
                raise ctypes.WinError(ctypes.get_last_error())

        def start(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
            process = subprocess.Popen(command, creationflags=subprocess.CREATE_NEW_PROCESS_GROUP, **options)
            if self._only_its_own:
                handle = wintypes.HANDLE(self._kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, process.pid))
                self._kernel.AssignProcessToJobObject(self._job, handle)  # it fails for a child that has already ended
                self._kernel.CloseHandle(handle)
            return process

        def end(self, process: subprocess.Popen[bytes]) -> None:
            if process.poll() is None:
                with contextlib.suppress(psutil.Error):
                    for child in psutil.Process(process.pid).children(recursive=True):
                        child.kill()
                process.kill()
            process.wait()

        def close(self) -> None:
            """Ends the job, unless this process is in it."""
            if self._only_its_own:
                self._kernel.CloseHandle(self._job)

else:
    import os
    import signal

    # Not a session of its own: Linux shares the CPU equally between sessions, whatever their processes' priority.
    _OWN_GROUP: dict[str, Any] = {"process_group": 0} if sys.version_info >= (3, 11) else {"preexec_fn": os.setpgrp}

    class Lifeline:
        """A small watchdog process kills each child's process group, and so a launcher script's children too."""

        def __init__(self, *, only_its_own: bool = True) -> None:
            """The watchdog never ends other children than those of `start`."""
            command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("watchdog.py"))]
            self._watchdog = subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)

        def start(self, command: list[str], **options: Any) -> subprocess.Popen[bytes]:
            process = subprocess.Popen(command, **_OWN_GROUP, **options)
            self._tell(f"+{process.pid}\n")
            return process

        def end(self, process: subprocess.Popen[bytes]) -> None:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            self._tell(f"-{process.pid}\n")

        def close(self) -> None:
            self._watchdog.communicate(b"\n")

        def _tell(self, line: str) -> None:
            assert self._watchdog.stdin is not None
            with contextlib.suppress(OSError):
                self._watchdog.stdin.write(line.encode())
