"""Allows only one run at a time to write to a run id."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from fastagents_comms.errors import UserError

logger = logging.getLogger(__name__)

LOCK = "run.lock"


@contextmanager
def sole_writer(logs: Path) -> Iterator[None]:
    """Locks a run's folder. The system drops the lock with the process, so a file left behind means nothing."""
    lock = FileLock(logs / LOCK)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise UserError(f"Another run is writing to {logs.parent}. Stop it, or choose another --run-id.") from None
    except (OSError, NotImplementedError) as error:
        logger.warning("Cannot lock %s (%s), so nothing keeps a second run out of it.", logs.parent, error)
    try:
        yield
    finally:
        lock.release()
