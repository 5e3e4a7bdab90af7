"""Counting the CPU time of other programs, and changing the priority of our own."""

import os
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

from fastagents.system import contention
from fastagents.system.cpu_limit import low_priority, set_children_priority


def test_only_programs_on_the_allowed_cores_count(monkeypatch):
    cores = [SimpleNamespace(user=10**core, system=2 * 10**core, idle=7e6, steal=9e6) for core in range(3)]
    monkeypatch.setattr(psutil, "cpu_times", lambda percpu: cores)
    monkeypatch.setattr(contention, "allowed_cores", lambda: [0, 2, 5])
    assert contention.busy_seconds() == 303


@pytest.mark.skipif(sys.platform != "linux", reason="only here has each thread a priority of its own")
def test_every_thread_of_a_child_is_lowered(monkeypatch):
    code = "import threading; threading.Thread(target=input).start(); print(flush=True)"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        child = psutil.Process(process.pid)
        monkeypatch.setattr(psutil.Process, "children", lambda *_, recursive: [child])
        assert set_children_priority(low_priority())
        priorities = [os.getpriority(os.PRIO_PROCESS, thread.id) for thread in child.threads()]
        process.communicate(b"\n")
    assert priorities == [max(10, os.getpriority(os.PRIO_PROCESS, 0))] * 2
