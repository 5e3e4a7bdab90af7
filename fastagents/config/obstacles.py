"""What keeps valid settings from being trained here and now."""

import glob
import os
from collections.abc import Iterator

from fastagents.config.cluster import parse_address, require_ray
from fastagents.config.options import OwnSettings, RunOptions
from fastagents_comms.errors import UserError
from fastagents_trainers.settings import GAILSettings, TrainerSettings


def demo_paths(settings: TrainerSettings) -> dict[tuple[str, ...], str]:
    """Returns a behavior's demonstration paths, by the keys that lead to each."""
    demos: dict[tuple[str, ...], str] = {
        ("reward_signals", name, "demo_path"): signal.demo_path
        for name, signal in settings.reward_signals.items()
        if isinstance(signal, GAILSettings)
    }
    if settings.behavioral_cloning is not None:
        demos["behavioral_cloning", "demo_path"] = settings.behavioral_cloning.demo_path
    return demos


def find_obstacles(settings: TrainerSettings, own: OwnSettings) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yields each obstacle to training a behavior: the keys that lead to it, and the message."""
    for keys, path in demo_paths(settings).items():
        if not os.path.isfile(path) and not (os.path.isdir(path) and glob.glob("*.demo", root_dir=path)):
            yield keys, f"no demonstration at {path}. Give a .demo file or a folder of them, from {os.getcwd()}."
    if own.smoothness and settings.trainer_type == "dqn":
        yield ("trainer_type",), "dqn has no policy that smoothness could train. Add --auto, or leave smoothness out."


def find_cluster_obstacles(options: RunOptions) -> Iterator[str]:
    """Yields a message for each obstacle to training with `--ray`."""
    own = options.fastagents
    if own.ray is None:
        return
    try:
        require_ray()
        parse_address(own.ray)
    except UserError as error:
        yield str(error)
    if options.uses_editor:
        yield "the editor cannot run on a cluster. Give --env a build, or leave --ray out."
    if own.acting == "learner":
        yield "with --acting learner every step would cross the network. Leave one of the two out."
    if own.bind is not None:
        yield "players talk to a collector on their own node, so --bind has no use. Leave it out."
    if own.cpu_limit is not None:
        yield "--cpu-limit is for one machine. Leave it out, and limit each node with its --players."
