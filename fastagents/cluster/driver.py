"""The process that talks to Ray for the learner.

Ray ends its process when the head or this machine's node is gone. The learner is another process, and saves.
"""

import contextlib
import os
import threading
import traceback
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from fastagents.cluster.messages import Job
from fastagents.collection.messages import Ended, Stop
from fastagents.config.cluster import FEW_TRIES, RAY_SETTINGS, last_line, own_ip_towards, parse_address, refusal
from fastagents.system.stopping import ignore_stop_signals
from fastagents_comms.errors import UserError

if TYPE_CHECKING:
    from fastagents.cluster.host_pool import HostPool

CLOSING_S = Stop().quit_s + 15
_ORPHANED_S = 3
_SETTINGS = {
    **RAY_SETTINGS,
    **FEW_TRIES,
    "RAY_gcs_server_request_timeout_seconds": "10",  # also how long Ray looks for a node on this machine
    "RAY_DISABLE_FAILURE_SIGNAL_HANDLER": "1",
}


def drive(job: Job, pipe: Any) -> None:
    """Runs the driver until the learner sends None, or dies."""
    _Driver(job, pipe).run()


class _Driver:
    def __init__(self, job: Job, pipe: Any) -> None:
        self._job = job
        self._pipe = pipe
        self._sending = threading.Lock()
        self._hosts: HostPool | None = None

    def run(self) -> None:
        ignore_stop_signals()
        os.environ.update(_SETTINGS)
        if not self._job.options.debug:  # Ray's native code writes to the console
            with open(os.devnull, "wb") as nowhere:
                for descriptor in (1, 2):
                    os.dup2(nowhere.fileno(), descriptor)
        listener = threading.Thread(target=self._listen)
        listener.start()
        self._guarded(self._serve)
        listener.join()

    def _serve(self) -> None:
        head = parse_address(self._job.options.fastagents.ray or "")
        own_ip_towards(head)
        try:
            import ray
        except (ImportError, OSError) as error:
            raise UserError(f'Ray cannot be loaded ({error}). Install it again: pip install ".[ray]"') from None

        from fastagents.cluster.host_pool import HostPool

        try:
            ray.init(str(head), log_to_driver=self._job.options.debug)
        except Exception as error:
            raise refusal(head, error) from None
        ignore_stop_signals()  # Ray has set a handler of its own
        self._hosts = HostPool(self._job, self._emit)
        self._hosts.start()
        self._hosts.supervise()

    def _listen(self) -> None:
        patience_s: float = _ORPHANED_S
        with contextlib.suppress(EOFError, OSError):
            while (instruction := self._pipe.recv()) is not None:
                assert self._hosts is not None
                self._guarded(self._hosts.dispatch, instruction)
            patience_s = CLOSING_S
        if self._hosts:
            self._hosts.close(patience_s)
        # Other threads may be deep in Ray, which ends the hosts and frees the capacity of a driver that is gone.
        os._exit(0)

    def _guarded(self, work: Callable[..., None], *arguments: Any) -> None:
        try:
            work(*arguments)
        except UserError as error:
            self._emit(Ended(str(error)))
        except Exception as error:
            if type(error).__module__.startswith("ray.") or isinstance(error, OSError):
                self._emit(Ended(f"The cluster failed ({last_line(error)}). Start it again, and go on with --resume."))
            else:
                self._emit(Ended("The link to the cluster failed:\n" + "".join(traceback.format_exception(error))))

    def _emit(self, message: Any) -> None:
        with self._sending, contextlib.suppress(OSError):
            self._pipe.send(message)
