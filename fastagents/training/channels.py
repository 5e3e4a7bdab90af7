"""The users' own side channels in a run: those that are given to it, and those of installed packages."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

from fastagents.config import RunOptions
from fastagents.results.plugins import options_view
from fastagents_comms.channels import IncomingMessage, Router, SideChannel
from fastagents_comms.errors import UserError

logger = logging.getLogger(__name__)

GROUP = "fastagents.side_channels"


def open_channels(options: RunOptions, folder: Path, given: Sequence[SideChannel]) -> Router:
    channels = list(given)
    for entry in metadata.entry_points(group=GROUP):
        with _blaming(entry.name):
            made = Router(entry.load()(options_view(options, folder))).channels.values()
        channels += [_Installed(entry.name, channel) for channel in made]
    return Router(channels)


class _Installed(SideChannel):
    """Ends the run when its channel fails, because the game may depend on that channel's messages."""

    def __init__(self, name: str, channel: SideChannel) -> None:
        super().__init__(channel.channel_id)
        self.message_queue = channel.message_queue
        self._name = name
        self._channel = channel

    def on_message_received(self, msg: IncomingMessage) -> None:
        with _blaming(self._name):
            self._channel.on_message_received(msg)

    def on_player_connected(self, player: int) -> None:
        with _blaming(self._name):
            self._channel.on_player_connected(player)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        logger.debug("The side channel's traceback:", exc_info=True)
        raise UserError(
            f"The side channel '{name}' failed with {error!r}. Mend or uninstall its package; --debug shows where."
        ) from None
