"""Knows what each version of com.unity.ml-agents can use, and tells the user about a model's limits."""

from fastagents_comms.specs import Version
from fastagents_trainers.networks.actor import Actor
from fastagents_trainers.networks.goals import GoalMLP

FIRST_WITH_VERSION_3: Version = (2, 0, 0)
FIRST_WITHOUT_BARRACUDA: Version = (3, 0, 0)


def package_notice(actor: Actor, package: Version) -> str | None:
    """Says why the package cannot use this actor's file, or which upgrade of the package needs a new file."""
    body, actions = actor.network_body, actor.spec.action_spec
    features: list[tuple[bool, Version, str]] = [
        (True, (1, 0, 0), "is in a format that came with package 1.0"),
        (bool(actions.continuous_size and actions.discrete_size), (1, 7, 0), "has continuous and discrete actions"),
        (has_buffer_sensor(actor), (1, 9, 0), "has a buffer sensor"),
        (isinstance(body.stack, GoalMLP), (2, 0, 0), "has a goal signal"),
        (bool(actor.memory_size), FIRST_WITH_VERSION_3, "has memory"),
    ]
    named = ".".join(map(str, package))
    if lacking := [(first, feature) for used, first, feature in features if used and package < first]:
        major, minor, _ = max(first for first, _ in lacking)
        return (
            f"ML-Agents package {named} cannot use the exported model, which "
            f"{' and '.join(feature for _, feature in lacking)}. Update com.unity.ml-agents to {major}.{minor} or "
            "later, then run `fastagents export` with that version as --package. The training is not lost."
        )
    if has_buffer_sensor(actor) and package < FIRST_WITHOUT_BARRACUDA:
        return (
            f"The exported model reads its buffer sensor as ML-Agents package {named} hands it over. If you update "
            "com.unity.ml-agents to 3.0 or later, run `fastagents export` with that version as --package."
        )
    return None


def has_buffer_sensor(actor: Actor) -> bool:
    return bool(actor.network_body.observation_encoder.entities)
