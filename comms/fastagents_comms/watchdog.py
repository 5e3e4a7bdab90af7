"""Kills process groups when its standard input closes, which happens however the process that feeds it ends.

Run as a script, without site-packages. It reads "+ID" to guard a group and "-ID" to release it. An empty
line ends it too, because a fork of the feeding process can keep the input open.
"""

import contextlib
import os
import signal
import sys

if __name__ == "__main__" and sys.platform != "win32":
    groups: set[int] = set()
    while line := sys.stdin.readline().strip():
        (groups.add if line[0] == "+" else groups.discard)(int(line[1:]))
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
