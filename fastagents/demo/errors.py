"""The ways in which the built-in player gives up."""


class Refusal(Exception):
    """A reply that Unity would throw on, or would take to mean something else."""


class SetupError(Exception):
    """The options ask for something that cannot be played."""
