"""A collector's process and its pipe, when it dies early or Ctrl+C comes at a bad moment."""

import os
import queue
import subprocess
import sys
from contextlib import closing

from fastagents.collection.assignment import plan_groups
from fastagents.collection.messages import CollectorLost, PlayerPlan, SetParameters, deal
from fastagents.collection.transport import LocalCollectors
from fastagents.config import load, parse_flags
from harness import PATIENCE_S, wait_until
from programs import OWN_TERMINAL, press_ctrl_c

MORE_THAN_A_PIPE_HOLDS = 1 << 21

# The child waits for the file "go" while it starts, and reads the large message only when there is a file "read".
PARENT = f"""
import signal, time
from pathlib import Path
from fastagents.system.children import Child

def wait_for(name):
    while not Path(name).exists():
        time.sleep(0.02)

def measure(first, pipe):
    Path("running").touch()
    wait_for("read")
    pipe.send(len(pipe.recv()))
    Path("waiting").touch()
    pipe.send(pipe.recv())

if __name__ == "__main__":
    child = Child(measure, None, {{}})
    presses = []
    signal.signal(signal.SIGINT, lambda *_: presses.append(Path(f"pressed-{{len(presses)}}").touch()))
    Path("sending").touch()
    child.send(bytes({MORE_THAN_A_PIPE_HOLDS}))
    wait_for("answer")
    child.send("last")
    print(child.receive(), child.receive())
else:
    Path("starting").touch()
    wait_for("go")
"""


def test_a_collector_that_dies_while_starting_is_lost_and_blocks_nobody(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("import os, sys; '--multiprocessing-fork' in sys.argv and os._exit(3)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    large = bytes(MORE_THAN_A_PIPE_HOLDS)
    (plan,) = plan_groups(load(parse_flags([])).options, deal([PlayerPlan(0, 0, 0, None)], 1, 1), 0, large)
    events = queue.SimpleQueue()
    with closing(LocalCollectors(events.put)) as collectors:
        collectors.start(plan)
        collectors.send([SetParameters(large)], [0])
        assert events.get(timeout=PATIENCE_S) == CollectorLost(0, exit_code=3)


def test_a_collector_that_raises_while_starting_ends_the_run_with_its_error(tmp_path, monkeypatch):
    broken = "import sys, types; sys.modules['uvloop'] = types.SimpleNamespace(run=lambda main: main.close() or 1 / 0)"
    (tmp_path / "sitecustomize.py").write_text(f"{broken}; import asyncio; asyncio.run = sys.modules['uvloop'].run")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (plan,) = plan_groups(load(parse_flags([])).options, deal([PlayerPlan(0, 0, 0, None)], 1, 1), 0, b"")
    events = queue.SimpleQueue()
    with closing(LocalCollectors(events.put)) as collectors:
        collectors.start(plan)
        ended = events.get(timeout=PATIENCE_S)
    assert ended.failed and "ZeroDivisionError" in ended.reason


def test_ctrl_c_neither_ends_a_child_nor_cuts_a_message_short(tmp_path):
    (tmp_path / "parent.py").write_text(PARENT)
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([sys.executable, "parent.py"], cwd=tmp_path, text=True, **streams, **OWN_TERMINAL) as parent:

        def reach(*names):
            wait_until(lambda: set(names) <= set(os.listdir(tmp_path)) or parent.poll() is not None, names)

        try:
            for press, (moment, then) in enumerate([("starting", "go"), ("running", "read"), ("waiting", "answer")]):
                reach("sending", moment)
                press_ctrl_c(parent.pid)
                reach(f"pressed-{press}")
                (tmp_path / then).touch()
            assert parent.communicate(timeout=PATIENCE_S)[0] == f"{MORE_THAN_A_PIPE_HOLDS} last\n"
        finally:
            parent.kill()
