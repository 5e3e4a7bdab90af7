"""The process of one `fastagents.train`. It talks to its caller through the files of a private folder."""

import pickle
import shutil
from pathlib import Path

import psutil

from fastagents.monitoring import console
from fastagents.monitoring.progress import Progress
from fastagents_comms.errors import UserError

JOB, STOP, OUTCOME = "job", "stop", "outcome"


def work(folder: str) -> None:
    exchange = Path(folder)
    options, caller_id = pickle.loads((exchange / JOB).read_bytes())
    caller = psutil.Process(caller_id)
    console.configure(debug=options.debug)
    try:
        from fastagents.training.run import train

        # A notebook that restarts its kernel leaves no run behind.
        progress = train(options, stop_is_wanted=lambda: (exchange / STOP).exists() or not _is_alive(caller))
    except UserError as error:
        progress = Progress("failed", str(error))
    except KeyboardInterrupt:
        progress = Progress("stopped")
    if _is_alive(caller):
        (exchange / OUTCOME).write_bytes(pickle.dumps(progress))
    else:
        shutil.rmtree(exchange, ignore_errors=True)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
