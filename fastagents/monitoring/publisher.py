"""Publishes a run's progress, and takes a request to stop, through files: these need no signal, port or pipe."""

import contextlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

from fastagents.monitoring.progress import FORMAT_VERSION, Progress
from fastagents.results.folder import PROGRESS, STOP
from fastagents.system.files import WriteError, remove, write_atomically
from fastagents_comms.errors import UserError

_INTERVAL_S = 0.5


class ProgressPublisher:
    """Publishes progress on its own thread, so that it also works while torch loads or a checkpoint is written."""

    def __init__(self, logs: Path | None, run_id: str, show: Callable[[Progress], None], stop: Callable[[], None]):
        """Without `logs`, progress is only shown."""
        self.progress = Progress()
        self._logs = logs
        self._show = show
        self._stop = stop
        self._about = {"format_version": FORMAT_VERSION, "pid": os.getpid(), "run_id": run_id, "started": time.time()}
        self._began = time.perf_counter()
        self._ended = threading.Event()

    @contextlib.contextmanager
    def publishing(self, stop_is_wanted: Callable[[], bool]) -> Iterator[None]:
        """Publishes while the block runs, and writes the last state once everything in it is saved and closed."""
        self._take_stop_file()  # one that an earlier run was too late to see
        self._publish()
        thread = threading.Thread(target=self._keep_publishing, args=(stop_is_wanted,), name="progress", daemon=True)
        thread.start()
        try:
            yield
        except KeyboardInterrupt:
            self.progress = replace(self.progress, state="stopped")
            raise
        except Exception as error:
            message = str(error) if isinstance(error, UserError) else repr(error)
            self.progress = replace(self.progress, state="failed", message=message)
            raise
        finally:
            self._ended.set()
            thread.join()
            self._take_stop_file()
            self._publish(last=True)

    def _keep_publishing(self, stop_is_wanted: Callable[[], bool]) -> None:
        while not self._ended.wait(_INTERVAL_S):
            if self._take_stop_file() or stop_is_wanted():
                self._stop()
            self._publish()

    def _take_stop_file(self) -> bool:
        if self._logs is None or not os.path.exists(self._logs / STOP):
            return False
        remove(self._logs / STOP)
        return True

    def _publish(self, *, last: bool = False) -> None:
        progress = self.progress
        if progress.state in ("finished", "stopped") and not last:  # players and files are still being closed
            progress = replace(progress, state="saving")
        self._show(progress)
        if self._logs is not None:
            times = {"updated": time.time(), "elapsed_s": time.perf_counter() - self._began}
            text = json.dumps(self._about | times | asdict(progress))
            with contextlib.suppress(WriteError):  # a full disk is reported by the saves, which matter
                write_atomically(self._logs / PROGRESS, text.encode(), durable=last)
