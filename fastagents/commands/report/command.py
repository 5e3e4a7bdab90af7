"""This module parses the command line of `fastagents report` and runs it."""

import argparse
import logging
from collections.abc import Sequence
from pathlib import Path

logger = logging.getLogger(__name__)

HELP = "plot and compare runs, of fastagents or of mlagents-learn, on one HTML page"


def report(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("fastagents report", description=HELP)
    parser.add_argument(
        "runs", nargs="*", metavar="RUN", help="a run id, a path, or a pattern such as ppo-* (default: every run)"
    )
    parser.add_argument("--results-dir", default="results", metavar="DIR", help="where run ids are (default: results)")
    parser.add_argument(
        "--output", type=Path, default=Path(), metavar="PATH", help="an .html file or a folder (default: report.html)"
    )
    parser.add_argument("--open", action="store_true", help="show the page in your browser")
    parser.add_argument("--force", action="store_true", help="replace the output even if it is not an earlier report")
    flags = parser.parse_intermixed_args(argv)

    import webbrowser

    from fastagents.commands.report import content, discovery, output, page, runs
    from fastagents_comms.errors import UserError

    locations = discovery.find_runs(flags.runs, flags.results_dir)
    target = output.choose_target(flags.output, force=flags.force)
    read = [runs.read_run(location) for location in locations]
    for run in read:
        for warning in run.warnings:
            logger.warning("%s: %s", run.label, warning)
    if not any(run.behaviors for run in read):
        raise UserError("There is nothing to plot. Try again after the first 'Step:' line, or lower summary_freq.")
    output.write(target, page.render(content.build_content(read)))
    logger.info("Wrote %s", target)
    if flags.open and not webbrowser.open(target.as_uri()):
        logger.warning("No browser could be started. Open the file yourself.")
    return 0
