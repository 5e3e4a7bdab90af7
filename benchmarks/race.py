"""Races fastagents-learn against mlagents-learn, back to back, and prints the table of docs/performance.md.

    python -m benchmarks.race [CASE ...]

Each figure is the median over the seeds. The trainers swap their order from seed to seed, because a machine's speed
drifts. Close other programs first. The stand-in player, its harness and the installer of mlagents are in the folder
`--shared`.
"""

import argparse
import json
import multiprocessing
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from dataclasses import replace
from pathlib import Path
from statistics import fmean, median
from typing import Any

import psutil
import yaml

from benchmarks.cases import OTHERS, SPEED, Case
from benchmarks.replying import delivered_per_s

Result = dict[str, Any]

OURS = [str(Path(sysconfig.get_path("scripts"), "fastagents-learn"))]
SHARED = Path(__file__).resolve().parents[2] / "shared"
MLAGENTS = Path.home() / ".cache" / "mlagents-peer"
CAVEAT = (
    "An instant player flatters these ratios. In real runs Unity takes 25 to 67% of a one-player run, "
    "so training in the editor gains about 2x at most."
)
COLUMNS = ["Case", "Against", "Players", "Steps", "Their steps/s", "Our steps/s", "Ratio", "Share of the limit"]
COLUMNS += [*(f"{name}, theirs / ours" for name in ("CPU s", "Peak MB", "Mean of the return curve")), "Stolen"]
_REPLYING_S = 5


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    return base | {k: merged(base.get(k, {}), v) if isinstance(v, dict) else v for k, v in changes.items()}


def write_config(case: Case, shared: Path, folder: Path) -> tuple[Path, int]:
    """Writes the case's config, and returns its path and `max_steps`."""
    document = yaml.safe_load((shared / "player" / "configs" / f"{case.config}.yaml").read_bytes())
    sections = list(document["behaviors"].values()) if "behaviors" in document else [document["default_settings"]]
    for section in sections:
        section.update(merged(section, case.changes))
    path = folder / "config.yaml"
    path.write_text(yaml.safe_dump(document))
    return path, sections[0]["max_steps"]


def stolen_s() -> float:
    """Returns for how long a virtual machine's host has kept the average core from it. Only Linux tells."""
    return fmean(getattr(core, "steal", 0.0) for core in psutil.cpu_times(percpu=True))


def race(trainer: list[str], case: Case, seed: int, shared: Path) -> Result:
    """Runs one trainer. Returns what the stand-in's harness saw, and under "report" our own bottleneck report."""
    with tempfile.TemporaryDirectory() as folder:
        config, steps = write_config(case, shared, Path(folder))
        command = [sys.executable, "-B", str(shared / "player" / "race.py"), shlex.join(trainer), str(config)]
        command += [case.scene, f"--num-envs={case.players}", f"--flags=--seed {seed}", f"--folder={folder}"]
        command += [f"--player-args=--step-ms {case.step_ms}", f"--curve-steps={steps}"]
        before = stolen_s()
        result: Result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        result["stolen"] = (stolen_s() - before) / result["wall_s"]
        if result["exit"] or result["refused"] or result["orphans"]:
            sys.exit(f"{trainer[0]} did not run cleanly: {result}\n{Path(folder, 'console.txt').read_text()[-2000:]}")
        for report in Path(folder).rglob("bottleneck.json"):
            result["report"] = json.loads(report.read_bytes())
    print(json.dumps({"trainer": Path(trainer[0]).name, "config": case.config, "seed": seed} | result), file=sys.stderr)
    return result | {"max_steps": steps}


def race_all(trainers: list[list[str]], case: Case, seeds: list[int], shared: Path) -> list[list[Result]]:
    """Returns each trainer's results, by seed."""
    results: list[list[Result]] = [[] for _ in trainers]
    for number, seed in enumerate(seeds):
        for trainer, own in list(zip(trainers, results, strict=True))[:: -1 if number % 2 else 1]:
            own.append(race(trainer, case, seed, shared))
    return results


def spin() -> None:
    """Keeps a core busy for as long as the benchmark lives."""
    parent = multiprocessing.parent_process()
    while parent and parent.is_alive():
        sum(range(1_000_000))


def curve_mean(result: Result) -> float:
    return fmean(value for task in result["tasks"].values() for value in task["return"] if value is not None)


def limit(case: Case, shared: Path) -> float:
    """Returns the steps a second that the case's players deliver to a trainer that only replies."""
    player = [sys.executable, "-B", str(shared / "player" / "player.py")]
    arguments = ["--scene", case.scene, "--step-ms", str(case.step_ms)]
    return delivered_per_s([*player, *arguments], case.players, _REPLYING_S, None)


def row(name: str, rival: list[str], case: Case, theirs: list[Result], ours: list[Result], most: float) -> list[str]:
    def medians(key: str) -> list[float]:
        return [median(result[key] for result in results) for results in (theirs, ours)]

    slow, fast = medians("steps_per_s")
    ratio = median(our["steps_per_s"] / their["steps_per_s"] for their, our in zip(theirs, ours, strict=True))
    players = f"{case.players} at {case.step_ms:g} ms" if case.step_ms else str(case.players)
    cells = [f"`{name}`", shlex.join(rival), players]
    cells += [f"{ours[0]['max_steps']:,}", f"{slow:,.0f}", f"{fast:,.0f}", f"{ratio:.2f}x"]
    cells += [f"{fast / most:.0%}", *(" / ".join(f"{v:,.0f}" for v in medians(key)) for key in ("cpu_s", "peak_mb"))]
    cells.append(" / ".join(f"{fmean(map(curve_mean, results)):.2f}" for results in (theirs, ours)))
    return [*cells, " / ".join(f"{share:.0%}" for share in medians("stolen"))]


def find_player(parser: argparse.ArgumentParser, shared: Path) -> Path:
    if not (player := shared / "player").is_dir():
        parser.error(f"the stand-in player is not in {shared}; give its parent folder with --shared")
    return player


def find_mlagents(folder: Path, shared: Path) -> Path:
    command = folder / "bin" / "mlagents-learn"
    if not command.exists():
        subprocess.run(["bash", str(shared / "peer.sh"), str(folder)], check=True, stdout=sys.stderr)
    return command


def main() -> None:
    cases = SPEED | OTHERS
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(cases)}; default: the table's")
    parser.add_argument("--shared", type=Path, default=SHARED)
    parser.add_argument("--mlagents", type=Path, default=MLAGENTS, help="its environment, installed if absent")
    parser.add_argument("--steps", type=int, help="shorten both trainers' runs to this max_steps")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument(
        "--against",
        type=shlex.split,
        action="append",
        metavar="COMMAND",
        help="race this instead, such as an earlier release; give it again for a row against each",
    )
    parser.add_argument("--busy", type=int, default=0, metavar="N", help="keep N cores busy, for the limit too")
    parser.add_argument("--flags", type=shlex.split, default=[], help="for ours, as --flags='--precision float32'")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(cases):
        parser.error(f"there is no case {', '.join(unknown)}")
    find_player(parser, options.shared)
    rivals = options.against or [[str(find_mlagents(options.mlagents, options.shared))]]
    trainers = [rivals[0], [*OURS, *options.flags], *rivals[1:]]
    for _ in range(options.busy):
        multiprocessing.get_context("spawn").Process(target=spin, daemon=True).start()

    print("|", " | ".join(COLUMNS), "|\n|" + " --- |" * len(COLUMNS), flush=True)
    for name in options.cases or SPEED:
        case = cases[name]
        if options.steps:
            case = replace(case, changes=case.changes | {"max_steps": options.steps})
        first, ours, *others = race_all(trainers, case, options.seeds, options.shared)
        most = median(limit(case, options.shared) for _ in options.seeds)
        for rival, theirs in zip(rivals, [first, *others], strict=True):
            print("|", " | ".join(row(name, rival, case, theirs, ours, most)), "|", flush=True)
    print(f"\n{CAVEAT}")


if __name__ == "__main__":
    main()
