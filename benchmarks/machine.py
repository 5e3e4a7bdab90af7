"""Tests and times this machine within ten minutes, and prints one table to paste into a report.

    python -m benchmarks.machine

Run it in a clone of the repository, on an idle machine. Without a GPU, it runs the rows of the CPU.
It exits with 1 if a test or a run fails. A goal that is missed only shows in the table.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import psutil
import yaml

from benchmarks.race import OURS
from benchmarks.replying import delivered_per_s
from fastagents import __version__
from fastagents.collection.transport import ONE_THREAD
from fastagents.demo import player_command
from fastagents.envs import UnityException
from fastagents.system.plan import usable_cores

ROOT = Path(__file__).resolve().parents[1]
CONFIGS: dict[str, dict[str, Any]] = {
    "walker": {
        "hyperparameters": {"batch_size": 2048, "buffer_size": 20480},
        "network_settings": {"normalize": True, "hidden_units": 512, "num_layers": 3},
        "time_horizon": 1000,
    },
    "camera": {
        "hyperparameters": {"batch_size": 128, "buffer_size": 1024},
        "network_settings": {"hidden_units": 64, "num_layers": 1},
        "time_horizon": 8,
    },
}
GOAL_PLAYERS, GOAL_SHARE = 16, 0.9
TESTS_S = 180
REPLYING_SHARE = 0.1  # of `--seconds`


class Row(NamedTuple):
    what: str
    result: str
    goal: str = ""
    failed: bool = False


def goal(text: str, *, met: bool) -> str:
    return f"{text}: {'met' if met else 'missed'}"


def last_line(text: str) -> str:
    return (text.strip().splitlines() or ["no output"])[-1].replace("|", "/")


def gpu_tests() -> Row:
    if find_spec("pytest") is None:
        return Row("GPU tests", "Not run: they need the extra `test`", failed=True)
    command = [sys.executable, "-m", "pytest", "-q", "--color=no", "tests/gpu"]
    try:
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, errors="replace", timeout=TESTS_S)
    except subprocess.TimeoutExpired:
        return Row("GPU tests", f"Stopped after {TESTS_S} s: run `python -m pytest tests/gpu`", failed=True)
    if done.returncode:
        print(done.stdout, done.stderr, file=sys.stderr)
    result = last_line(done.stdout or done.stderr)
    return Row("GPU tests", result, goal("all pass", met=not done.returncode), bool(done.returncode))


def device_rows(updates: int) -> Iterator[Row]:
    """Imports torch here, so that the processes that only reply to players do not load it."""
    import torch

    from benchmarks import gpu
    from fastagents_trainers.devices.choice import choose_device

    device, reason, _ = choose_device(None)
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else f"{device} ({reason})"
    yield Row("Device", f"{name}, torch {torch.__version__}, {torch.backends.cpu.get_cpu_capability()}")
    if device.type != "cpu":
        yield gpu_tests()
    torch.set_num_threads(threads := min(4, usable_cores()))
    on_cpu, title = gpu.measure(torch.device("cpu"), updates, captured=False), f"eager on {threads} CPU threads"
    if device.type != "cuda":
        yield Row(f"An update of `walker`, {title}", f"{on_cpu[0] * 1000:,.0f} ms")
        return
    ours, gradient = gpu.measure(device, updates, captured=True)
    yield Row("An update of `walker`, captured", f"{ours * 1000:,.1f} ms")
    eager = gpu.measure(device, updates, captured=False)
    for other, (seconds, reference), times in ((title, on_cpu, 10), ("eager on the GPU", eager, 3)):
        gap = float((gradient - reference).norm() / reference.norm())
        result = f"{seconds * 1000:,.1f} ms, {seconds / ours:.1f}x as long; gradients differ by {gap:.0e}"
        equal = gap < gpu.TOLERANCE
        wanted = goal(f"{times}x, with equal gradients", met=equal and seconds >= times * ours)
        yield Row(f"The same, {other}", result, wanted, not equal)
    torch.cuda.empty_cache()


def training_row(case: str, players: int, options: argparse.Namespace) -> Row:
    what = f"`{case}`, {players} at {options.step_ms:g} ms"
    scene = ["--scene", f"benchmarks.scenes:{case.capitalize()}", "--step-ms", str(options.step_ms)]
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.yaml")
        settings = {"trainer_type": "ppo", "max_steps": 10**9, "checkpoint_interval": 10**9, **CONFIGS[case]}
        config.write_text(yaml.safe_dump({"behaviors": {case.capitalize(): settings}}))
        flags = ["--demo", "--results-dir", folder, "--num-envs", str(players), "--max-time", str(options.seconds)]
        flags += ["--base-port", str(options.base_port)] if options.base_port else []
        command = [*OURS, str(config), *flags, "--env-args", *scene]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
        reports = [json.loads(path.read_bytes()) for path in Path(folder).rglob("bottleneck.json")]
    if done.returncode or not reports:
        print(done.stdout, file=sys.stderr)
        return Row(what, last_line(done.stdout) if done.returncode else "No step: raise --seconds", failed=True)
    try:
        with mock.patch.dict(os.environ, ONE_THREAD):  # as a run gives its built-in players
            command = [*player_command(), *scene]
            limit = delivered_per_s(command, players, REPLYING_SHARE * options.seconds, options.base_port)
    except UnityException as error:
        return Row(what, last_line(str(error)), failed=True)
    return speed_row(what, reports[0], limit)


def speed_row(what: str, report: dict[str, Any], limit: float) -> Row:
    share, learning = report["steps_per_s"] / limit, report["shares"]["learning"]
    result = f"{report['steps_per_s']:,.0f} steps/s, {share:.0%} of the {limit:,.0f} that the players deliver. "
    if not learning:
        return Row(what, f"{result}The run ended before its first update: raise --seconds")
    result += f"Learning on {report['device']} took {learning:.0%}, and other programs {report['others_share']:.0%}"
    has_goal = report["players"] == GOAL_PLAYERS and report["device"] != "cpu"
    return Row(what, result, goal(f"{GOAL_SHARE:.0%}", met=share >= GOAL_SHARE) if has_goal else "")


def rows(options: argparse.Namespace) -> Iterator[Row]:
    memory = f"{psutil.virtual_memory().total / 2**30:.0f} GB"
    yield Row("Machine", f"{platform.platform()}, {usable_cores()} cores, {memory}, fastagents {__version__}")
    if options.updates:
        yield from device_rows(options.updates)
    for case in options.cases:
        for players in options.players:
            yield training_row(case, players, options)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cases", nargs="+", choices=list(CONFIGS), default=list(CONFIGS))
    parser.add_argument("--players", nargs="+", type=int, default=[1, 4, GOAL_PLAYERS])
    parser.add_argument("--seconds", type=int, default=40, help="of each training run, with its start")
    parser.add_argument("--step-ms", type=float, default=4, help="each player's sleep per step, in place of Unity")
    parser.add_argument("--updates", type=int, default=3, help="to time on each device; 0 also skips the GPU tests")
    parser.add_argument("--base-port", type=int, help="default: the first free ones")
    options = parser.parse_args()
    if min(options.seconds, *options.players) < 1 or min(options.updates, options.step_ms) < 0:
        parser.error("--seconds and --players must be at least 1, and --updates and --step-ms at least 0")
    os.chdir(ROOT)  # where the players find their scenes
    print("| What | Result | Goal |\n| --- | --- | --- |", flush=True)
    failed = False
    for row in rows(options):
        print(f"| {row.what} | {row.result} | {row.goal} |", flush=True)
        failed |= row.failed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
