"""Records a task's expert in a `.demo` file, as Unity's Demonstration Recorder would."""

from pathlib import Path
from typing import Any

import numpy as np

from fastagents_comms.demos import BRAIN_OFFSET
from fastagents_comms.schema import message_class

from .channels import Parameters
from .errors import SetupError
from .package import LATEST, Package
from .scene import Actions, Scene, Task
from .writer import BehaviorWriter

_Meta, _Brain, _Pair, _AgentList = map(message_class, ("DemonstrationMeta", "Brain", "DemonstrationPair", "AgentList"))


def record_demo(path: Path, scene: type[Scene], steps: int, package: str = LATEST, seed: int = 0) -> None:
    """Writes `steps` decisions of one agent, and the records that their outcomes make."""
    if not issubclass(scene, Task):
        raise SetupError(f"{scene.__name__} has no expert to record; only a Task has.")
    release, behavior = Package.named(package), scene.behaviors[0]
    if feature := release.lacks(behavior):
        raise SetupError(f"Package {package} has no {feature}, which '{behavior.name}' needs.")
    writer = BehaviorWriter(behavior, release)
    task = scene(1, np.random.default_rng(seed), Parameters())
    task.reset()

    # Each record holds the action that led to it: zeros at the start of an episode.
    zeros = Actions(np.zeros((1, behavior.continuous)), np.zeros((1, len(behavior.branches)), np.int64))
    previous, pairs = zeros, []
    for _ in range(steps + 1):
        for records in task.report():
            written = _AgentList()
            writer.write_records(written.agents, records)
            pairs.append(_Pair(agent=written.agents[0], action=_action_fields(previous, release)))
            previous = zeros
        previous = task.expert()
        task.act({0: previous})

    episodes = 1 + sum(pair.agent.done for pair in pairs)
    mean_reward = sum(pair.agent.reward for pair in pairs) / episodes
    name = behavior.name.encode("ascii", "replace")[:12].decode()  # what always fits before the brain parameters
    meta = _Meta(api_version=1, name=name, steps=len(pairs), episodes=episodes, mean_reward=mean_reward)
    brain = _Brain()
    writer.write_brain(brain)
    body = b"".join(map(delimited, [brain, *pairs]))
    path.write_bytes(delimited(meta).ljust(BRAIN_OFFSET, b"\0") + body + meta.SerializeToString())


def delimited(message: Any) -> bytes:
    """Serializes a message behind its varint length."""
    data: bytes = message.SerializeToString()
    prefix, length = bytearray(), len(data)
    while length >= 0x80:
        prefix.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*prefix, length]) + data


def _action_fields(actions: Actions, package: Package) -> dict[str, list[float]]:
    continuous, discrete = actions.continuous[0].tolist(), actions.discrete[0].tolist()
    if package.legacy_actions:
        return {"legacy": continuous + discrete}
    return {"continuous": continuous, "discrete": discrete}
