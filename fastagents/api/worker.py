"""The process of one `fastagents.train`. It talks to its caller through the files of a private folder."""

import _thread
import pickle
import shutil
import signal
import sys
import threading
import time
from pathlib import Path

import psutil

from fastagents import console
from fastagents.progress.state import Progress
from fastagents_comms.errors import UserError

JOB, STOP, OUTCOME = "job", "stop", "outcome"
_LOOK_S = 0.25


def work(exchange: Path) -> None:
    options, caller_id = pickle.loads((exchange / JOB).read_bytes())
    caller = psutil.Process(caller_id)
    console.configure(debug=options.debug)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
    try:
        threading.Thread(target=_stop_with, args=(caller, exchange / STOP), daemon=True).start()

        from fastagents.run import train

        progress = train(options)
    except UserError as error:
        progress = Progress("failed", str(error))
    except KeyboardInterrupt:
        progress = Progress("stopped")
    if _is_alive(caller):
        (exchange / OUTCOME).write_bytes(pickle.dumps(progress))
    else:
        shutil.rmtree(exchange, ignore_errors=True)


def _stop_with(caller: psutil.Process, request: Path) -> None:
    """A notebook that restarts its kernel leaves no run behind."""
    while _is_alive(caller) and not request.exists():
        time.sleep(_LOOK_S)
    _thread.interrupt_main()


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


if __name__ == "__main__":
    work(Path(sys.argv[1]))
