"""The process of one job of the Python API. It talks to its caller through the files of a private folder."""

import pickle
import pkgutil
import shutil
from pathlib import Path

import psutil

from fastagents.monitoring import console
from fastagents_comms.errors import UserError

JOB, STOP, OUTCOME = "job", "stop", "outcome"


def work(folder: str) -> None:
    exchange = Path(folder)
    function, argument, debug, caller_id = pickle.loads((exchange / JOB).read_bytes())
    caller = psutil.Process(caller_id)
    console.configure(debug=debug)
    try:
        # A notebook that restarts its kernel leaves no run behind.
        outcome = pkgutil.resolve_name(function)(argument, lambda: (exchange / STOP).exists() or not _is_alive(caller))
    except UserError as error:
        outcome = UserError(str(error))
    except KeyboardInterrupt:
        outcome = None
    if _is_alive(caller):
        (exchange / OUTCOME).write_bytes(pickle.dumps(outcome))
    else:
        shutil.rmtree(exchange, ignore_errors=True)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
