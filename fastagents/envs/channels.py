"""The side channels that come with Unity's package, under their names in `mlagents_envs`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple
from uuid import UUID

from fastagents_comms import side_channels
from fastagents_comms.channels import ChannelError, IncomingMessage, Outgoing, OutgoingMessage, SideChannel
from fastagents_comms.side_channels import ENGINE, FLOAT_PROPERTIES, PARAMETERS, STATS, Aggregation, Distribution

StatsAggregationMethod = Aggregation


class _ToGame(SideChannel):
    """Is the base of the channels on which the game never answers."""

    def on_message_received(self, msg: IncomingMessage) -> None:
        raise ChannelError(f"The game sent a message with the id of {type(self).__name__}. Give its channel another.")

    def _queue_frames(self, data: bytes) -> None:
        self.message_queue.extend(Outgoing(None, *each) for each in side_channels.frames(data))


class EngineConfig(NamedTuple):
    width: int | None
    height: int | None
    quality_level: int | None
    time_scale: float | None
    target_frame_rate: int | None
    capture_frame_rate: int | None

    @staticmethod
    def default_config() -> "EngineConfig":
        return EngineConfig(80, 80, 1, 20.0, -1, 60)


class EngineConfigurationChannel(_ToGame):
    """Sets the engine's speed, window and quality."""

    def __init__(self) -> None:
        super().__init__(UUID(bytes_le=ENGINE))

    def set_configuration_parameters(
        self,
        width: int | None = None,
        height: int | None = None,
        quality_level: int | None = None,
        time_scale: float | None = None,
        target_frame_rate: int | None = None,
        capture_frame_rate: int | None = None,
    ) -> None:
        """Changes the settings that are given, and leaves the others as they are."""
        self.set_configuration(
            EngineConfig(width, height, quality_level, time_scale, target_frame_rate, capture_frame_rate)
        )

    def set_configuration(self, config: EngineConfig) -> None:
        if (config.width is None) != (config.height is None):
            raise ChannelError("The width and the height can only be set together. Give both.")
        self._queue_frames(side_channels.engine_settings(**config._asdict()))


class EnvironmentParametersChannel(_ToGame):
    """Sets what the game reads from `Academy.Instance.EnvironmentParameters`."""

    def __init__(self) -> None:
        super().__init__(UUID(bytes_le=PARAMETERS))

    def set_float_parameter(self, key: str, value: float) -> None:
        self._queue_frames(side_channels.constant_parameter(key, value))

    def set_uniform_sampler_parameters(self, key: str, min_value: float, max_value: float, seed: int) -> None:
        self._queue_frames(side_channels.sampled_parameter(key, seed, Distribution.UNIFORM, (min_value, max_value)))

    def set_gaussian_sampler_parameters(self, key: str, mean: float, st_dev: float, seed: int) -> None:
        self._queue_frames(side_channels.sampled_parameter(key, seed, Distribution.GAUSSIAN, (mean, st_dev)))

    def set_multirangeuniform_sampler_parameters(
        self, key: str, intervals: Sequence[tuple[float, float]], seed: int
    ) -> None:
        bounds = [bound for low, high in intervals for bound in (low, high)]
        self._queue_frames(side_channels.sampled_parameter(key, seed, Distribution.MULTI_RANGE, bounds))


class StatsSideChannel(SideChannel):
    """Keeps what the game gives its `StatsRecorder`."""

    def __init__(self) -> None:
        super().__init__(UUID(bytes_le=STATS))
        self.stats: dict[str, list[tuple[float, Aggregation]]] = defaultdict(list)

    def on_message_received(self, msg: IncomingMessage) -> None:
        key, value, aggregation = side_channels.READERS[STATS](msg.buffer)
        self.stats[key].append((value, aggregation))

    def get_and_reset_stats(self) -> dict[str, list[tuple[float, Aggregation]]]:
        stats, self.stats = self.stats, defaultdict(list)
        return stats


class FloatPropertiesChannel(SideChannel):
    """Holds named numbers that both sides may set."""

    def __init__(self, channel_id: UUID | None = None) -> None:
        super().__init__(channel_id or UUID(bytes_le=FLOAT_PROPERTIES))
        self._properties: dict[str, float] = {}

    def on_message_received(self, msg: IncomingMessage) -> None:
        key = msg.read_string()
        self._properties[key] = msg.read_float32()

    def set_property(self, key: str, value: float) -> None:
        message = OutgoingMessage()
        message.write_string(key)
        message.write_float32(value)
        self._properties[key] = value
        self.queue_message_to_send(message)

    def get_property(self, key: str) -> float | None:
        return self._properties.get(key)

    def list_properties(self) -> list[str]:
        return list(self._properties)

    def get_property_dict_copy(self) -> dict[str, float]:
        return dict(self._properties)


class RawBytesChannel(SideChannel):
    """Passes bytes as they are, in both directions."""

    def __init__(self, channel_id: UUID) -> None:
        super().__init__(channel_id)
        self._received: list[bytearray] = []

    def on_message_received(self, msg: IncomingMessage) -> None:
        self._received.append(msg.get_raw_bytes())

    def get_and_clear_received_messages(self) -> list[bytearray]:
        received, self._received = self._received, []
        return received

    def send_raw_data(self, data: bytes | bytearray, player: int | None = None) -> None:
        message = OutgoingMessage()
        message.set_raw_bytes(data)
        self.queue_message_to_send(message, player)
