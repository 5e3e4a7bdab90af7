"""The same run on one machine and on a Ray cluster of a head and two workers on its loopback, back to back.

python -m benchmarks.cluster
"""

import argparse
import contextlib
import math
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.cases import Case
from benchmarks.race import OURS, SHARED, Result, race

WORKERS = 2


@contextlib.contextmanager
def local_cluster(port: int, players: int) -> Iterator[psutil.Process]:
    """Runs a cluster. It is no child of the trainer, so the harness neither counts it nor looks for orphans there."""
    command = [sys.executable, "-m", "fastagents", "cluster", "local", f"--port={port}", f"--workers={WORKERS}"]
    command.append(f"--players={math.ceil(players / WORKERS)}")
    environment = {"STANDIN_PYTHON": sys.executable, **os.environ}  # players get their node's variables
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            assert process.stdout is not None
            said = []
            for line in process.stdout:
                said.append(line)
                if "--ray" in line:
                    break
            else:
                sys.exit(f"The cluster did not start:\n{''.join(said)}")
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def players_left(cluster: psutil.Process) -> int:
    count = 0
    for process in cluster.children(recursive=True):
        with contextlib.suppress(psutil.Error):
            count += "--mlagents-port" in process.cmdline()
    return count


def row(name: str, result: Result, local: Result) -> str:
    report = result["report"]
    curve = ", ".join("-" if v is None else f"{v:.0f}" for task in result["tasks"].values() for v in task["return"])
    network = f"{report['shares']['network']:.0%}" if report["nodes"] else ""
    return (
        f"| {name} | {result['steps_per_s']:,} | {result['steps_per_s'] / local['steps_per_s']:.0%} "
        f"| {report['steps_per_s']:,.0f} | {network} | {result['startup_s']} | {curve} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--players", type=int, default=16)
    parser.add_argument("--step-ms", type=float, default=40)
    parser.add_argument("--steps", type=int, help="shorten both runs to this max_steps")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--port", type=int, default=8400, help="the head's; players get those after it")
    options = parser.parse_args()
    if not (options.shared / "player").is_dir():
        parser.error(f"the stand-in player is not in {options.shared}; give its parent folder with --shared")
    case = Case("car", "ball", options.players, options.step_ms, {"max_steps": options.steps} if options.steps else {})
    trainer = [*OURS, f"--base-port={options.port + 1}"]

    print("| Players run | Steps/s | Ratio | Without start and exit | Network | Start, s | Return in each tenth |")
    print("|" + " --- |" * 7)
    local = race(trainer, case, options.seed, options.shared)  # with no cluster idling beside it
    print(row("Locally", local, local), flush=True)
    with local_cluster(options.port, options.players) as cluster:
        remote = race([*trainer, f"--ray=127.0.0.1:{options.port}"], case, options.seed, options.shared)
        if left := players_left(cluster):
            sys.exit(f"{left} players outlived the trainer.")
    print(row("Through Ray", remote, local))


if __name__ == "__main__":
    main()
