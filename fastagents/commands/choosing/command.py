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
from fastagents.commands.choosing.flags import EPISODES, GAMES, count, make_parser, number, parse
from fastagents.config import RunOptions
from fastagents.evaluation.request import Request
from fastagents.evaluation.saved import save
from fastagents.monitoring import console
from fastagents_comms.errors import UserError

logger = logging.getLogger(__name__)

BELOW, FAILED, STOPPED = 1, 2, 130  # exit codes


def evaluate(argv: Sequence[str]) -> int:
    if not console.divert_if_asked():
        return FAILED
    parser = make_parser(
        "evaluate",
        "play models as Unity plays them, and measure their returns",
        "The exit code is 1 below --min-reward, 2 if the models could not be measured, and 130 if it stopped early.",
    )
    add = parser.add_argument
    add("--episodes", dest="count", type=count, default=EPISODES, metavar="N", help="for each model (default: 100)")
    add("--min-reward", type=number, metavar="X", help="fail if any model's mean return is below this")
    flags, options = parse(parser, argv)
    if flags.min_reward is not None and flags.export_levels:
        parser.error("--export-levels also plays weak checkpoints, which --min-reward would fail. Run them apart.")
    code, document = _measure("fastagents.evaluation.returns:evaluate", flags, options)
    return code if code or flags.min_reward is None else _verdict(document, flags.min_reward)


def _verdict(document: dict[str, Any], least: float) -> int:
    """A model passes only if it has played all its episodes."""
    results = document["results"]
    if unmeasured := [*document["left_out"], *(one["model"] for one in results if not one["complete"])]:
        logger.error(
            "--min-reward cannot judge %s, for which the game did not play enough episodes. Check that its agents are "
            "in the scene, or name only the other models.",
            ", ".join(unmeasured),
        )
        return FAILED
    below = [one for one in results if one["mean"] < least]
    for one in below:
        logger.error("%s scored %.6g, which is below --min-reward %g.", one["model"], one["mean"], least)
    return BELOW if below else 0


def tournament(argv: Sequence[str]) -> int:
    parser = make_parser(
        "tournament",
        "rate models by their games against each other; a run enters its checkpoints and stored opponents",
        "The exit code is 2 if the models could not be rated, and 130 if it stopped early.",
    )
    text = "for each model, on average (default: 200)"
    parser.add_argument("--games", dest="count", type=count, default=GAMES, metavar="N", help=text)
    return _measure("fastagents.evaluation.tournament:tournament", *parse(parser, argv))[0]


def _measure(function: str, flags: argparse.Namespace, options: RunOptions) -> tuple[int, dict[str, Any]]:
    """Prints the function's document, or logs why there is none. Returns an exit code and the document."""
    with redirect_stdout(sys.stderr if flags.json else sys.stdout):
        console.configure(debug=options.debug)
        try:
            request = Request(tuple(flags.models), options, flags.count, flags.max_length, flags.export_levels)
            document: dict[str, Any] = pkgutil.resolve_name(function)(request)
        except UserError as error:
            logger.error("%s", error)
            return FAILED, {}
        except Exception:  # Python would exit with 1, which a CI job takes for a weak model
            logger.exception("The models could not be measured.")
            return FAILED, {}
    print(json.dumps(document, indent=2) if flags.json else tables.render(document))
    try:
        if flags.save and document["results"]:
            logger.info("Saved as %s.", ", ".join(map(str, save(document, options.checkpoint_settings.results_dir))))
    except UserError as error:
        logger.error("%s", error)
        return FAILED, {}
    if not document["complete"]:
        return STOPPED, document
    return FAILED if flags.export_levels and not document["levels"] else 0, document
