"""Errors that are shown to the user as one message, without a traceback."""

from mlagents_envs.exception import UnityException


class UserError(UnityException):  # type: ignore[misc]
    """Something that the user can put right. The message names the cause and the fix."""


class ProtocolError(UserError):
    """A player sent something that cannot be read."""
