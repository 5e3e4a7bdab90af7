"""The console: `[LEVEL] text` lines on stdout, which scripts written for mlagents-learn wait for and parse."""

import contextlib
import errno
import io
import logging
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from fastagents.monitoring.progress import Progress

LOG_FILE = "FASTAGENTS_LOG_FILE"
SPEED_LOGGER = "fastagents.monitoring.speedometer"  # its lines say what the bars show
_LOGGERS = ("fastagents", "fastagents_comms", "fastagents_trainers")


def configure(debug: bool) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name outside the Windows code page must not end a run
    layout = (
        "%(asctime)s %(levelname)s [%(filename)s:%(lineno)d] %(message)s" if debug else "[%(levelname)s] %(message)s"
    )
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(logging.Formatter(layout, "%Y-%m-%d %H:%M:%S"))
    _use([handler])
    for name in _LOGGERS:
        logging.getLogger(name).setLevel(logging.DEBUG if debug else logging.INFO)


class _BrokenPipeTolerant(io.FileIO):
    """Drops what is written once the pipe's reader has gone."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # the second is how Windows says it
                raise
            return len(data)


def outlive_readers() -> None:
    """Lets a command finish its work in silence when the program that reads its output, such as `head`, has ended."""
    for name in ("stdout", "stderr"):
        old = getattr(sys, name)
        if old is not None and old is getattr(sys, f"__{name}__") and not old.isatty():
            old.flush()
            file = io.BufferedWriter(_BrokenPipeTolerant(old.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(file, old.encoding, old.errors, line_buffering=True))


def divert_if_asked() -> bool:
    """Sends output to the file that `LOG_FILE` names, as the editor loses its pipes at Play. False if that fails."""
    if not (path := os.environ.pop(LOG_FILE, "")):
        return True
    try:
        os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
        with open(path, "wb") as file:
            for descriptor in (1, 2):  # so that native code and collectors write there too
                os.dup2(file.fileno(), descriptor)
    except OSError as error:
        print(f"[ERROR] Cannot write {path}: {error.strerror}. Change or unset {LOG_FILE}.", file=sys.stderr)
        return False
    sys.stdout = sys.stderr = open(1, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
    return True


@contextlib.contextmanager
def live_progress(*, debug: bool) -> Iterator[Callable[[Progress], None]]:
    """Yields a function that draws progress bars, only in a terminal and without `debug`: then players print too."""
    lines = logging.getLogger(_LOGGERS[0]).handlers
    if debug or not lines or not (sys.stdout and sys.stdout.isatty()) or os.environ.get("TERM") == "dumb":
        yield lambda _: None
        return

    from rich.console import Console

    from fastagents.monitoring.display import Display

    with contextlib.closing(Display(Console())) as display:
        display.setFormatter(lines[0].formatter)
        display.addFilter(lambda record: record.name != SPEED_LOGGER)
        _use([display])
        try:
            yield display.show
        finally:
            _use(lines)


def _use(handlers: list[logging.Handler]) -> None:
    for name in _LOGGERS:
        logging.getLogger(name).handlers = list(handlers)
