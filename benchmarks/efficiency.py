"""Measures how few steps of a game `trainer_type: auto` needs, and prints the table of docs/auto.md.

    python -m benchmarks.efficiency [TASK ...]             the steps to PPO's level
    python -m benchmarks.efficiency --plot FILE [TASK ...] the return over --steps, drawn with matplotlib

Run it on an idle machine, since auto takes as many gradient steps as the machine has time for. The tasks need
`pip install "gymnasium[mujoco]" box2d pygame-ce minatar`, and the stand-in player in the folder `--shared`.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean, geometric_mean

from benchmarks.race import OURS, SHARED, Result, find_player

Curves = dict[str, list[list[float | None]]]  # by task, for each seed, the return in each tenth of the run


def harness(script: Path, *arguments: str) -> Result:
    """Runs one of the stand-in's harnesses on our trainer, and returns the first line that it prints."""
    command = [sys.executable, "-B", str(script), shlex.join(OURS), *arguments]
    result: Result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()[0])
    print(json.dumps(result), file=sys.stderr, flush=True)
    if result["exit"]:
        sys.exit(f"The run failed. Its console is in {result['folder']}.")
    shutil.rmtree(result["folder"])
    return result


def print_ratios(player: Path, levels: Result, tasks: list[str], seeds: list[int]) -> None:
    print("| Task | Level | PPO's steps | Our steps, by seed | Ratio | Steps a second |\n|" + " --- |" * 6)
    ratios = []
    for task in tasks:
        runs = [harness(player / "efficiency.py", task, f"--seed={seed}") for seed in seeds]
        ratios.append(fmean(run["ratio"] for run in runs))
        steps = ", ".join(f"{run['steps']:,}" if run["steps"] else "never" for run in runs)
        cells = [f"`{task}`", f"{levels[task]['level']:.4g}", f"{levels[task]['steps']:,}", steps, f"{ratios[-1]:.1f}x"]
        print("|", " | ".join(cells), f"| {fmean(run['steps_per_s'] for run in runs):,.0f} |", flush=True)
    print(f"\nThe geometric mean is {geometric_mean(ratios):.1f}x.")


def curve(player: Path, task: str, seed: int, steps: int) -> list[float | None]:
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "config.yaml")
        config.write_text(f"default_settings: {{trainer_type: auto, max_steps: {steps}}}\n")
        result = harness(player / "race.py", str(config), task, f"--flags=--seed {seed}", f"--curve-steps={steps}")
    (behavior,) = result["tasks"].values()
    return list(behavior["return"])


def plot(curves: Curves, levels: Result, steps: int, path: Path) -> None:
    from matplotlib.figure import Figure

    columns = min(len(curves), 4)
    rows = -(-len(curves) // columns)
    figure = Figure(figsize=(3 * columns, 2.4 * rows), layout="constrained")
    thousands = [(tenth + 0.5) * steps / 10_000 for tenth in range(10)]
    for index, (task, seeds) in enumerate(curves.items(), 1):
        axes = figure.add_subplot(rows, columns, index, title=task, xlabel="thousand steps", ylabel="return")
        for number, returns in enumerate(seeds):
            axes.plot(thousands, returns, color="tab:blue", label=None if number else "auto")
        if task in levels:
            axes.axhline(levels[task]["end"], color="gray", linestyle="--", label="PPO at its end")
        if index == 1:
            axes.legend()
    figure.savefig(path, dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*", metavar="TASK", help="default: the six that have a level")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--plot", type=Path, metavar="FILE")
    parser.add_argument("--steps", type=int, default=300_000)
    parser.add_argument("--shared", type=Path, default=SHARED)
    options = parser.parse_args()
    player = find_player(parser, options.shared)
    levels = json.loads((player / "levels.json").read_bytes())
    tasks = options.tasks or list(levels)
    if options.plot:
        curves = {task: [curve(player, task, seed, options.steps) for seed in options.seeds] for task in tasks}
        for task, seeds in curves.items():
            print(f"{task}: {', '.join(str(returns[-1]) for returns in seeds)} in the last tenth")
        plot(curves, levels, options.steps, options.plot)
    elif unknown := set(tasks) - set(levels):
        parser.error(f"there is no level for {', '.join(unknown)}; --plot runs any task")
    else:
        print_ratios(player, levels, tasks, options.seeds)


if __name__ == "__main__":
    main()
