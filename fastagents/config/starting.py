"""Settles how a run starts when the flags and the file ask for different things."""

import os
from dataclasses import replace
from pathlib import Path

from fastagents.config.node import Node
from fastagents.config.options import CheckpointSettings, RunOptions

DEMO_RUN_ID = "demo"


def resolve_start(options: RunOptions, section: Node) -> CheckpointSettings:
    start = options.checkpoint_settings
    if start.train_model:
        section.at("train_model").warn("this is deprecated: training is the default. Use --inference to turn it off.")
    if section.at("load_model").typed:
        section.at("load_model").warn("this is deprecated. Use --resume, which is what it does.")
        start = replace(start, resume=True)
    elif start.load_model and not start.resume:
        section.at("load_model").warn("this is deprecated and has no effect. Write 'resume: true' to resume.")
    if start.resume and start.initialize_from is not None:
        start = _resume_or_initialize(start, section)
    if options.fastagents.demo and "run_id" not in section.entries():
        start = replace(start, run_id=DEMO_RUN_ID)
    if start.force and not start.resume and not section.at("force").typed:
        if _is_saved_by_a_run(options.config_path):
            section.at("force").warn("ignored, because this file is the record of a run. Type --force to overwrite.")
            return replace(start, force=False)
        section.at("force").warn(f"any earlier run named '{start.run_id}' is overwritten. Remove this to protect it.")
    return start


def _is_saved_by_a_run(config_path: str | None) -> bool:
    """Recognizes a run's configuration.yaml, into which mlagents-learn writes `force: true` after --force."""
    path = Path(config_path or "")
    return path.name == "configuration.yaml" and os.path.isdir(path.with_name("run_logs"))


def _resume_or_initialize(start: CheckpointSettings, section: Node) -> CheckpointSettings:
    """Chooses between the two. A typed flag beats the file, and on a tie resuming wins, since it loses nothing."""
    resume_typed = section.at("resume").typed or section.at("load_model").typed
    if section.at("initialize_from").typed and not resume_typed:
        section.at("resume").warn(f"ignored, because --initialize-from {start.initialize_from} was typed.")
        return replace(start, resume=False)
    section.at("initialize_from").warn(
        f"the run is resumed, so it is not initialized from '{start.initialize_from}'. Ask for only one of the two."
    )
    return replace(start, initialize_from=None)
