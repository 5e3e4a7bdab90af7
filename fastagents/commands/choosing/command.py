"""The command lines of `fastagents evaluate` and `fastagents tournament`."""

import argparse
import json
import logging
import pkgutil
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

from fastagents.commands.choosing import tables
from fastagents.commands.choosing.flags import EPISODES, count, make_parser, number, parse
from fastagents.config import RunOptions
from fastagents.evaluation.request import Request
from fastagents.monitoring import console
from fastagents_comms.errors import UserError

logger = logging.getLogger(__name__)

BELOW, FAILED, STOPPED = 1, 2, 130  # exit codes


def evaluate(argv: Sequence[str]) -> int:
    parser = make_parser(
        "evaluate",
        "play models as Unity plays them, and measure their returns",
        "The exit code is 1 below --min-reward, 2 if the models could not be measured, and 130 if it stopped early.",
    )
    add = parser.add_argument
    add("--episodes", dest="count", type=count, default=EPISODES, metavar="N", help="for each model (default: 100)")
    add("--min-reward", type=number, metavar="X", help="fail if any model's mean return is below this")
    flags, options = parse(parser, argv)
    if (document := _measure("fastagents.evaluation.returns:evaluate", flags, options)) is None:
        return FAILED
    if not document["complete"]:
        return STOPPED
    below = [one for one in document["results"] if flags.min_reward is not None and one["mean"] < flags.min_reward]
    for one in below:
        logger.error("%s scored %.6g, which is below --min-reward %g.", one["model"], one["mean"], flags.min_reward)
    return BELOW if below else 0


def _measure(function: str, flags: argparse.Namespace, options: RunOptions) -> dict[str, Any] | None:
    """Prints and returns the function's document, or logs why there is none."""
    with redirect_stdout(sys.stderr if flags.json else sys.stdout):
        console.configure(debug=options.debug)
        try:
            request = Request(tuple(flags.models), options, flags.count, flags.max_length)
            document: dict[str, Any] = pkgutil.resolve_name(function)(request)
        except UserError as error:
            logger.error("%s", error)
            return None
        except Exception:  # Python would exit with 1, which a CI job takes for a weak model
            logger.exception("The models could not be measured.")
            return None
    print(json.dumps(document, indent=2) if flags.json else tables.render(document))
    return document
