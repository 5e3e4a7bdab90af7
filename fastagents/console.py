"""The console: `[LEVEL] text` lines on stdout, which scripts written for mlagents-learn wait for and parse."""

import io
import logging
import sys

_LOGGERS = ("fastagents", "fastagents_comms", "fastagents_trainers")


def configure(debug: bool) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name outside the Windows code page must not end a run
    layout = (
        "%(asctime)s %(levelname)s [%(filename)s:%(lineno)d] %(message)s" if debug else "[%(levelname)s] %(message)s"
    )
    handler = logging.StreamHandler(sys.stdout)
    handler.setFormatter(logging.Formatter(layout, "%Y-%m-%d %H:%M:%S"))
    for name in _LOGGERS:
        logger = logging.getLogger(name)
        logger.handlers = [handler]
        logger.setLevel(logging.DEBUG if debug else logging.INFO)
