"""The command line of `fastagents doctor`."""

import argparse
from collections.abc import Sequence

from fastagents.commands.doctor.findings import Finding, Verdict, failed_topics, show, skipped
from fastagents.commands.doctor.target import Target, add_target_flags, parse_with_target
from fastagents.config.hints import counted

_NOT_NEEDED_TO_PLAY = {"Python", "Results", "onnx", "onnxruntime", "rich", "tensorboard", "torch"}


def doctor(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "fastagents doctor",
        description="check this machine and, given one, a game",
        epilog="The exit code is 1 if a check failed.",
    )
    parser.add_argument("--results-dir", default="results", metavar="DIR", help="where runs go (default: results)")
    add_target_flags(parser, required=False)
    flags, target = parse_with_target(parser, argv)

    from fastagents.commands.doctor.installation import check_installation
    from fastagents.commands.doctor.machine import check_hardware, check_ports, check_results_folder

    findings = show(check_installation())
    findings += show(
        [skipped("Cores, memory", "psutil must work first.")]
        if "psutil" in failed_topics(findings)
        else check_hardware()
    )
    findings += show([*check_ports(target), check_results_folder(flags.results_dir)])
    findings += show(_check_game(target, failed_topics(findings) - _NOT_NEEDED_TO_PLAY))

    failures, warnings = (sum(f.verdict is verdict for f in findings) for verdict in (Verdict.FAILED, Verdict.WARNING))
    summary = f"{counted(failures, 'check')} failed" if failures else "Nothing failed"
    print(f"\n{summary}{', with ' + counted(warnings, 'warning') if warnings else ''}.")
    return 1 if failures else 0


def _check_game(target: Target, obstacles: set[str]) -> list[Finding]:
    if not target.has_game:
        return [skipped("Game", "To check yours too, add --env BUILD or --editor.")]
    if obstacles:
        return [skipped("Game", f"First fix: {', '.join(sorted(obstacles))}.")]

    from fastagents.commands.doctor.game import check_game
    from fastagents.commands.doctor.probe import probe

    return list(check_game(probe(target), target))
