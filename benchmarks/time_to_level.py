"""Times `auto` and mlagents-learn until they play equally well, with one player that is as slow as an editor.

    python -m benchmarks.time_to_level [TASK ...]

It needs what `benchmarks.efficiency` needs, and takes half an hour. The time runs from the trainer's start.
"""

import argparse
import importlib
import json
import shlex
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.race import MLAGENTS, OURS, SHARED, find_mlagents, find_player

EXAMPLES = {"push": "pushblock", "cheetah": "crawler"}  # the ML-Agents example that a user would copy the config of
STEP_MS = 10
_POLL_S = 5


def time_to_level(trainer: list[str], task: str, seed: int, player: Path) -> tuple[int, float] | None:
    """Returns the steps and seconds after which the stand-in's harness counts the task's level as reached."""
    level = json.loads((player / "levels.json").read_bytes())[task]["level"]
    steps_to = importlib.import_module("efficiency").steps_to
    with tempfile.TemporaryDirectory() as folder:
        config = player / "configs" / f"{EXAMPLES[task]}.yaml"
        command = [sys.executable, "-B", str(player / "race.py"), shlex.join(trainer), str(config), task]
        command += [f"--flags=--seed {seed}", f"--player-args=--step-ms {STEP_MS}", f"--folder={folder}"]
        began, harness = time.time(), psutil.Popen(command, stdout=sys.stderr)
        while harness.poll() is None and not steps_to(folder, level):
            time.sleep(_POLL_S)
        for running in harness.children() if harness.poll() is None else ():
            running.kill()  # the harness ends what that leaves behind
        harness.wait()
        if not (steps := steps_to(folder, level)):
            return None
        (account,) = Path(folder).glob("account-*/*.jsonl")
        events = map(json.loads, account.read_bytes().splitlines())
        return steps, next(event["t"] for event in events if event["decisions"] >= steps) - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"of {', '.join(EXAMPLES)}; default: both")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--only", choices=["auto", "mlagents"])
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--mlagents", type=Path, default=MLAGENTS, help="its environment, installed if absent")
    options = parser.parse_args()
    if unknown := set(options.tasks) - set(EXAMPLES):
        parser.error(f"there is no task {', '.join(unknown)}")
    player = find_player(parser, options.shared)
    sys.dont_write_bytecode = True
    sys.path.append(str(player))
    trainers = {"auto": [*OURS, "--auto"]} if options.only != "mlagents" else {}
    if options.only != "auto":
        trainers["mlagents"] = [str(find_mlagents(options.mlagents, options.shared))]

    print("| Task | Trainer | Seed | Steps | Seconds |\n|" + " --- |" * 5)
    for task in options.tasks or EXAMPLES:
        for name, trainer in trainers.items():
            for seed in options.seeds:
                reached = time_to_level(trainer, task, seed, player)
                cells = "{:,} | {:,.0f}".format(*reached) if reached else "never |"
                print(f"| `{task}` | {name} | {seed} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
