"""Measures `fastagents.envs` with random actions on the stand-in's `ball`, and prints the table of docs/performance.md.

    python -m benchmarks.envs [one] [many] [equal]

`one` races one player against ML-Agents' UnityEnvironment, and `many` 16 slow players against the trainer that only
replies. `equal` compares what one script is shown by both libraries. The first two take a little over a minute
together, and need an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks.race import MLAGENTS, SHARED, find_mlagents
from benchmarks.replying import delivered_per_s
from fastagents.envs import StatsSideChannel, VectorEnv

PLAYERS, STEP_MS = 16, 40
ROUNDS = 3
_SETTLE_S = 1.5  # after the last player has connected


@dataclass(frozen=True)
class Setup:
    player: Path
    peer_python: Path
    port: int
    seconds: float

    def script(self, scene: str, *task: object, ours: bool) -> dict[str, Any]:
        python, library = (sys.executable, "fastagents") if ours else (self.peer_python, "mlagents")
        command = [python, Path(__file__).with_name("env_script.py"), library, self.player, scene, self.port, *task]
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "result.npz")
            subprocess.run(list(map(str, [*command, file])), check=True, stdout=subprocess.DEVNULL)
            with np.load(file) as arrays:
                return dict(arrays)

    def vector(self, method: str, players: int, seconds: float, *arguments: str) -> dict[str, float]:
        rng = np.random.default_rng(0)
        options: dict[str, Any] = {
            "base_port": self.port,
            "additional_args": arguments,
            "side_channels": [StatsSideChannel()],
        }
        with VectorEnv(self.player, num_envs=players, **options) as env:
            obs, _ = env.reset()
            step, steps, began, cpu_s = getattr(env, method), 0, time.perf_counter(), time.process_time()
            while (passed_s := time.perf_counter() - began) < seconds:
                steps += len(obs)
                obs, *_ = step(rng.uniform(-1, 1, (len(obs), 2)))
            return {"steps_per_s": steps / passed_s, "cpu_us": 1e6 * (time.process_time() - cpu_s) / steps}


def one(setup: Setup) -> None:
    """Takes turns between the libraries, so that a slow minute of the machine meets them all."""
    seconds = setup.seconds / 3
    racers: dict[str, Callable[[], dict[str, float]]] = {
        "`mlagents_envs.UnityEnvironment`": lambda: setup.script("ball", "speed", seconds, ours=False),
        "`UnityEnvironment`": lambda: setup.script("ball", "speed", seconds, ours=True),
        "`VectorEnv.step`": lambda: setup.vector("step", 1, seconds),
    }
    rounds = [{name: race() for name, race in racers.items()} for _ in range(ROUNDS)]
    speeds = {name: fmean(each[name]["steps_per_s"] for each in rounds) for name in racers}
    for name, speed in speeds.items():
        cpu_us = fmean(each[name]["cpu_us"] for each in rounds)
        print(f"| 1 | {name} | {speed:,.0f} | {speed / next(iter(speeds.values())):.1f}x | {cpu_us:.0f} |", flush=True)


def many(setup: Setup) -> None:
    """All three are counted by the players, over the time in which all of them run."""
    floor = 0.0
    for method in ("", "step_ready", "step"):
        with tempfile.TemporaryDirectory() as folder:
            arguments = ["--scene", "ball", "--step-ms", str(STEP_MS), "--report", folder]
            cpu = ""
            if method:
                cpu = f"{setup.vector(method, PLAYERS, setup.seconds + _SETTLE_S, *arguments)['cpu_us']:.0f}"
            else:
                delivered_per_s([str(setup.player), *arguments], PLAYERS, setup.seconds + _SETTLE_S, setup.port)
            speed = counted_speed(Path(folder))
        floor, name = floor or speed, f"`VectorEnv.{method}`" if method else "A trainer that only replies"
        print(f"| {PLAYERS} at {STEP_MS} ms | {name} | {speed:,.0f} | {speed / floor:.0%} | {cpu} |", flush=True)


def counted_speed(folder: Path) -> float:
    accounts = [[json.loads(line) for line in path.read_text().splitlines()] for path in folder.glob("*.jsonl")]
    start = max(event["t"] for account in accounts for event in account if "started" in event) + _SETTLE_S
    spans = [[event for event in account[:-1] if event["t"] >= start] for account in accounts]
    return float(sum((s[-1]["decisions"] - s[0]["decisions"]) / (s[-1]["t"] - s[0]["t"]) for s in spans))


def equal(setup: Setup) -> None:
    for scene in ("ragged", "visual", "coop"):
        theirs, own = (setup.script(scene, "record", 200, ours=ours) for ours in (False, True))
        if differing := [key for key in theirs | own if not np.array_equal(theirs.get(key, ()), own.get(key, 0))]:
            sys.exit(f"On {scene}, {len(differing)} of {len(theirs)} arrays differ, first '{differing[0]}'.")
        print(f"On {scene}, all {len(theirs):,} arrays are equal.", flush=True)


def main() -> None:
    parts = {"one": one, "many": many, "equal": equal}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help="default: one many")
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--mlagents", type=Path, default=MLAGENTS, help="its environment, installed if absent")
    parser.add_argument("--base-port", type=int, default=5005)
    parser.add_argument("--seconds", type=float, default=6, help="of each measurement with 16 players")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {', '.join(unknown)}")
    if not (options.shared / "player").is_dir():
        parser.error(f"the stand-in player is not in {options.shared}; give its parent folder with --shared")
    os.environ["STANDIN_PYTHON"] = sys.executable
    peer_python = find_mlagents(options.mlagents, options.shared).with_name("python")
    setup = Setup(options.shared / "player" / "standin.x86_64", peer_python, options.base_port, options.seconds)
    if options.parts != ["equal"]:
        print("| Players | Driver | Steps/s | Against the first | The script's CPU µs per step |\n|" + " --- |" * 5)
    for name in options.parts or ("one", "many"):
        parts[name](setup)


if __name__ == "__main__":
    main()
