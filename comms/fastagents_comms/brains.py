"""A behavior's actions, from the brain parameters that Unity sends."""

from typing import Any

from .errors import ProtocolError
from .specs import ActionSpec

MAX_ACTIONS = 1 << 20  # continuous actions plus the choices of all branches


def action_spec(brain: Any) -> ActionSpec:
    """Reads a `Brain` message. Packages before 1.7 describe one kind of action, in fields of their own."""
    sizes = brain.actions
    if sizes.continuous or sizes.branch_count or sizes.branches:
        continuous, branches = sizes.continuous, tuple(sizes.branches)
        if sizes.branch_count != len(branches):
            raise ProtocolError(
                f"Behavior '{brain.name}' declares {sizes.branch_count} discrete branches "
                f"but gives the sizes of {len(branches)}."
            )
    elif brain.legacy_is_continuous:
        continuous, branches = (brain.legacy_sizes[0] if brain.legacy_sizes else 0), ()
    else:
        continuous, branches = 0, tuple(brain.legacy_sizes)

    if continuous < 0 or any(size < 1 for size in branches) or continuous + sum(branches) > MAX_ACTIONS:
        raise ProtocolError(
            f"Behavior '{brain.name}' declares {continuous} continuous actions and discrete branches "
            f"{list(branches[:32])}. Each branch needs at least one choice, and the limit is {MAX_ACTIONS:,} "
            "actions in all. Check its Behavior Parameters."
        )
    return ActionSpec(continuous, branches)
