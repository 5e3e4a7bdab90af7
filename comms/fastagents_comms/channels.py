"""Side channels as users write them, with the names and methods of `mlagents_envs`, and their routing."""

import logging
import struct
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, NamedTuple
from uuid import UUID

from mlagents_envs.exception import UnitySideChannelException

from fastagents_comms.errors import UserError
from fastagents_comms.side_channels import ENGINE, FLOAT_PROPERTIES, PARAMETERS, STATS, frame, frames

logger = logging.getLogger(__name__)


class ChannelError(UserError, UnitySideChannelException):  # type: ignore[misc]
    """A side channel was set up or used wrongly."""


class IncomingMessage:
    """Reads a message's values in the order in which the game wrote them. Past its end, a read gives the default."""

    def __init__(self, buffer: bytes, offset: int = 0, player: int = 0) -> None:
        self.buffer = buffer
        self.offset = offset
        self.player = player  # the sender, counted from 0

    def read_bool(self, default_value: bool = False) -> bool:
        return default_value if self._is_spent() else bool(self._take("?")[0])

    def read_int32(self, default_value: int = 0) -> int:
        return default_value if self._is_spent() else int(self._take("i")[0])

    def read_float32(self, default_value: float = 0.0) -> float:
        return default_value if self._is_spent() else float(self._take("f")[0])

    def read_float32_list(self, default_value: list[float] | None = None) -> list[float]:
        return (default_value or []) if self._is_spent() else list(self._take(f"{self.read_int32()}f"))

    def read_string(self, default_value: str = "") -> str:
        return default_value if self._is_spent() else str(self._take(f"{self.read_int32()}s")[0], "utf-8", "replace")

    def get_raw_bytes(self) -> bytearray:
        return bytearray(self.buffer)

    def _is_spent(self) -> bool:
        return self.offset >= len(self.buffer)

    def _take(self, layout: str) -> tuple[Any, ...]:
        try:
            values = struct.unpack_from(f"<{layout}", self.buffer, self.offset)
        except struct.error:
            raise ChannelError(
                f"A message of {len(self.buffer)} bytes has no such value at byte {self.offset}. "
                "Read the same types, in the same order, as the game writes."
            ) from None
        self.offset += struct.calcsize(f"<{layout}")
        return values


class OutgoingMessage:
    """Collects values in the form that Unity's `IncomingMessage` reads."""

    def __init__(self) -> None:
        self.buffer = bytearray()

    def write_bool(self, b: bool) -> None:
        self.buffer += struct.pack("<?", b)

    def write_int32(self, i: int) -> None:
        self.buffer += struct.pack("<i", i)

    def write_float32(self, f: float) -> None:
        self.buffer += struct.pack("<f", f)

    def write_float32_list(self, float_list: Sequence[float]) -> None:
        self.buffer += struct.pack(f"<i{len(float_list)}f", len(float_list), *float_list)

    def write_string(self, s: str) -> None:
        if not s.isascii():
            raise ChannelError(f"Unity reads strings as ASCII, which {s!r} is not. Send it with set_raw_bytes.")
        self.write_int32(len(s))
        self.buffer += s.encode()

    def set_raw_bytes(self, buffer: bytes | bytearray) -> None:
        """Replaces whatever has been written."""
        self.buffer = bytearray(buffer)


class Outgoing(NamedTuple):
    """A message on its way to the game."""

    player: int | None  # None for all
    channel: bytes
    payload: bytes

    def frame_for(self, player: int) -> bytes:
        """Returns the frame, or no bytes if the message is for another player."""
        return frame(self.channel, self.payload) if self.player in (None, player) else b""

    @property
    def setting(self) -> bytes | None:
        """Tells the setting that the message changes from all others. It is None for a user's own kind of message."""
        if self.channel == ENGINE:
            return self.channel + self.payload[:4]
        if self.channel in (PARAMETERS, FLOAT_PROPERTIES):
            return self.channel + self.payload[: 4 + int.from_bytes(self.payload[:4], "little")]
        return None


class SideChannel(ABC):
    """Exchanges messages with the game's side channel of the same id."""

    def __init__(self, channel_id: UUID) -> None:
        if not isinstance(channel_id, UUID):
            raise ChannelError(f"The id of {type(self).__name__} is {channel_id!r}. Give it as uuid.UUID('...').")
        self._channel_id = channel_id
        self.message_queue: deque[Outgoing] = deque()

    @property
    def channel_id(self) -> UUID:
        return self._channel_id

    def queue_message_to_send(self, msg: OutgoingMessage, player: int | None = None) -> None:
        """Sends a message with the next step, to all players or to one. Any thread may call it."""
        if not isinstance(msg, OutgoingMessage):
            raise ChannelError(f"{msg!r} cannot be sent. Write it into an OutgoingMessage of fastagents.envs.")
        if player is not None and not (isinstance(player, Integral) and player >= 0):
            raise ChannelError(f"There is no player {player!r}. They count from 0 to num_envs - 1.")
        self.message_queue.append(Outgoing(player, self._channel_id.bytes_le, bytes(msg.buffer)))

    @abstractmethod
    def on_message_received(self, msg: IncomingMessage) -> None:
        """Takes one message from the game."""

    def on_player_connected(self, player: int) -> None:  # noqa: B027  (most channels have no use for it)
        """Learns that a player has started, for the first time or again."""


class Router:
    """Passes the game's messages to their channels, and collects those that the channels send.

    It keeps the messages that were queued before the game began, and the latest value of each of Unity's own settings,
    for players that start later or again.
    """

    def __init__(self, channels: Iterable[SideChannel] = ()) -> None:
        self.channels: dict[bytes, SideChannel] = {}
        self.has_begun = False  # its user says when
        self._mentioned: set[bytes] = set()
        self._standing: dict[object, Outgoing] = {}
        if not isinstance(channels, Iterable):
            raise ChannelError("side_channels takes a list. Put the channel in square brackets.")
        for channel in channels:
            if not (isinstance(channel, SideChannel) and hasattr(channel, "message_queue")):
                raise ChannelError(
                    f"{channel!r} is not a side channel. Give an instance of a subclass of fastagents.envs.SideChannel "
                    "whose __init__ calls super().__init__(channel_id)."
                )
            if channel.channel_id.bytes_le in self.channels:
                raise ChannelError(f"Two side channels have the id {channel.channel_id}. Give each id one channel.")
            self.channels[channel.channel_id.bytes_le] = channel

    def standing(self, player: int) -> list[Outgoing]:
        """Returns the messages that have been kept, for a player that has just started."""
        return [each._replace(player=player) for each in self._standing.values() if each.player in (None, player)]

    def connected(self, player: int) -> list[Outgoing]:
        """Tells the channels of a player's start, and returns their answers. They give those anew at its next start."""
        for channel in self.channels.values():
            channel.on_player_connected(player)
        return self.drain()

    def deliver(self, player: int, data: bytes) -> None:
        """Takes the frames of one step. The first data on a channel that nobody reads is mentioned."""
        for key, payload in frames(data):
            if key in self.channels:
                self.channels[key].on_message_received(IncomingMessage(payload, player=player))
            elif key not in self._mentioned:
                self._mentioned.add(key)
                logger.warning(
                    "The game sends data on the side channel %s, which nothing reads. That takes %s (docs/python.md).",
                    UUID(bytes_le=key),
                    "a StatsSideChannel" if key == STATS else "a SideChannel with this id",
                )

    def take(self) -> list[Outgoing]:
        """Returns the messages that have been queued since the last call, and keeps those that stand."""
        messages = self.drain()
        for message in messages:
            if message.setting or not self.has_begun:
                key = (message.player, message.setting) if message.setting else object()
                self._standing.pop(key, None)
                self._standing[key] = message
        return messages

    def drain(self) -> list[Outgoing]:
        """Returns the messages that have been queued since the last call, and keeps none."""
        queues = [channel.message_queue for channel in self.channels.values()]
        return [queue.popleft() for queue in queues for _ in range(len(queue))]
