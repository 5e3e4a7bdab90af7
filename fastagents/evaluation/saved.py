"""Keeps results for `fastagents report`, in a folder beside the runs that they are about."""

import os
from datetime import datetime
from pathlib import Path
from typing import Any

from fastagents.system.files import write_json

FOLDER = "evaluations"


def save(document: dict[str, Any], results_dir: str) -> list[Path]:
    """Returns the files that it wrote. Runs are named relative to them, so that the results folder can be moved."""
    now = datetime.now()
    runs = {Path(result["run"]).resolve() for result in document["results"] if result["run"]}
    paths = []
    for parent in sorted({run.parent for run in runs}) or [Path(results_dir)]:
        paths.append(parent / FOLDER / f"{now:%Y-%m-%d-%H%M%S}-{document['kind']}-{os.getpid()}.json")
        names = sorted(run.name for run in runs if run.parent == parent)
        write_json(paths[-1], document | {"made": f"{now:%Y-%m-%d at %H:%M}", "runs": names})
    return paths
