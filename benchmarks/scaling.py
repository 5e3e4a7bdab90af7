"""Speed by number of players, against a trainer that only replies and against the cost model of docs/performance.md.

python -m benchmarks.scaling
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

from benchmarks.cases import Case
from benchmarks.race import OURS, SHARED, Result, limit, race

AGENTS = 12  # in one player of the scene
# Players, their sleep per step in ms, and steps. The first run also gives the model its costs.
RUNS = [(4, 0, 240_000), (16, 40, 240_000), (64, 160, 240_000), (4, 40, 36_000), (1, 40, 9_000)]


@dataclass(frozen=True)
class Costs:
    """Seconds per agent step."""

    player_cpu: float
    collector_cpu: float
    learning: float  # of the clock, while players wait

    @classmethod
    def of(cls, result: Result) -> "Costs":
        report, steps = result["report"], result["steps"]
        learning = report["shares"]["learning"] / report["steps_per_s"]
        return cls(report["cpu_s"]["players"] / steps, report["cpu_s"]["collectors"] / steps, learning)

    def steps_per_s(self, players: int, sleep_s: float, cores: int, collectors: int) -> float:
        both = self.player_cpu + self.collector_cpu
        collecting = min(players / (sleep_s / AGENTS + both), collectors / self.collector_cpu, cores / both)
        return 1 / (1 / collecting + self.learning)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shared", type=Path, default=SHARED)
    shared = parser.parse_args().shared
    print("| Players | Steps | Only replying | Ours | Share | Ours, without start and exit | Model | Limit named |")
    print("|" + " --- |" * 8)
    costs = None
    for players, step_ms, steps in RUNS:
        case = Case("car", "ball", players, step_ms, {"max_steps": steps})
        most, ours = limit(case, shared), race(OURS, case, 1, shared)
        costs, report = costs or Costs.of(ours), ours["report"]
        model = costs.steps_per_s(players, step_ms / 1000, report["cores"], report["collectors"])
        print(
            f"| {players} at {step_ms} ms | {steps:,} | {most:,.0f} | {ours['steps_per_s']:,} "
            f"| {ours['steps_per_s'] / most:.0%} | {report['steps_per_s']:,.0f} | {model:,.0f} "
            f"| {report['limit']} |",
            flush=True,
        )
    print(f"\n{costs}")


if __name__ == "__main__":
    main()
