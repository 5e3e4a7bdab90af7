"""Reads the format of ML-Agents Release 1 and earlier: behaviors at the top level, their keys in no sections."""

from fastagents.config.hints import did_you_mean
from fastagents.config.node import Node
from fastagents.config.options import RunOptions
from fastagents.config.scalars import read_bool
from fastagents.config.sections import keys_of
from fastagents_trainers.algorithms.registry import ALGORITHMS
from fastagents_trainers.settings import MemorySettings, NetworkSettings, TrainerSettings


def is_flat(root: Node) -> bool:
    entries = root.entries()
    if entries.keys() & keys_of(RunOptions):
        return False
    return any(isinstance(node.value, dict) and "trainer" in node.value for node in entries.values())


def upgrade(root: Node) -> Node:
    """Converts the behaviors to the current layout. Each takes the keys that it lacks from `default`."""
    sections = root.entries()
    shared = sections.pop("default").entries() if "default" in sections else {}
    if not sections:
        raise root.error(
            "this file has the old flat format and names no behavior. Rename 'default' to the Behavior Name in Unity."
        )
    root.warn(
        "this file has the old flat format, and is converted; 'default' applies only to the behaviors listed. "
        "'fastagents check' prints it in the current format."
    )
    behaviors = {name: _behavior(node.holding(shared | node.entries())) for name, node in sections.items()}
    return root.holding({"behaviors": root.child("behaviors", behaviors)})


def _behavior(flat: Node) -> Node:
    left = flat.entries()

    def take(cls: type) -> dict[str, Node]:
        return {key: left.pop(key) for key in keys_of(cls) if key in left}

    if "trainer" not in left:
        raise flat.error("the key trainer is missing. Add 'trainer: ppo', here or under default.")
    trainer = left.pop("trainer")
    algorithm = ALGORITHMS.get(trainer.text.lower())
    if algorithm is None:
        return flat.holding({"trainer_type": trainer})  # refused by name when it is read
    hyperparameters = take(algorithm.hyperparameters)
    for key in {"beta_schedule", "epsilon_schedule"}.intersection(keys_of(algorithm.hyperparameters)):
        hyperparameters.setdefault(key, flat.child(key, "linear"))  # as ML-Agents' own converter leaves them
    network, memory = take(NetworkSettings), take(MemorySettings)
    if "use_recurrent" in left and read_bool(left.pop("use_recurrent")):
        network["memory"] = flat.child("memory", memory)
    entries = {
        "trainer_type": trainer,
        "hyperparameters": flat.child("hyperparameters", hyperparameters),
        "network_settings": flat.child("network_settings", network),
    } | take(TrainerSettings)
    for key, node in left.items():
        known = keys_of(algorithm.hyperparameters) + keys_of(NetworkSettings) + keys_of(TrainerSettings)
        node.warn(f"this key has no effect on {trainer.text}.{did_you_mean(key, known)}")
    return flat.holding(entries)
