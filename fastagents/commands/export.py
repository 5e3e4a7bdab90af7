"""The command line of `fastagents export`."""

import argparse
from collections.abc import Sequence
from pathlib import Path

HELP = "write the models of a run or of a checkpoint, without Unity"


def export(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("fastagents export", description=HELP)
    parser.add_argument("run", metavar="RUN", help="a run id, or the path of a run or of a .pt file")
    parser.add_argument("--results-dir", default="results", metavar="DIR", help="where run ids are (default: results)")
    parser.add_argument("--behavior", metavar="NAME", help="only this behavior")
    parser.add_argument("--package", metavar="X.Y.Z", help="of com.unity.ml-agents (default: the one it trained with)")
    parser.add_argument("--output", type=Path, metavar="PATH", help="an .onnx file or a folder (default: in the run)")
    flags = parser.parse_args(argv)

    from fastagents_comms.specs import parse_version

    package = None if flags.package is None else parse_version(f"{flags.package}.0")
    if flags.package is not None and package is None:
        parser.error(f"--package: '{flags.package}' is not a version. Write it as Unity shows it, such as 2.0.1.")

    from fastagents.results import exporting

    exporting.export(flags.run, flags.results_dir, flags.behavior, package, flags.output)
    return 0
