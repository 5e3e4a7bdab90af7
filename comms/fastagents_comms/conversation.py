"""What a player's messages mean. Knows the protocol's order, and nothing of sockets or policies."""

from dataclasses import dataclass
from typing import Any

from google.protobuf.message import DecodeError

from fastagents_comms import replies, schema, side_channels
from fastagents_comms.agents import AgentReader, AgentRows
from fastagents_comms.errors import ProtocolError, UserError
from fastagents_comms.specs import parse_version


@dataclass(frozen=True, slots=True)
class Hello:
    """The first call of a connection; it is answered with `replies.welcome`."""

    package_version: str
    communication_version: str


@dataclass(frozen=True, slots=True)
class Ready:
    """The second call. The side-channel data in its reply applies before any agent starts."""


@dataclass(frozen=True, slots=True)
class Goodbye:
    """The game is closing, and blocks until it has an answer."""


@dataclass(slots=True)
class Step:
    agents: list[AgentRows]  # only the brains that have records
    messages: dict[bytes, list[Any]]  # by side channel
    side_data: bytes = b""  # the frames that `messages` were read from


class Conversation:
    """The state of one port. A new `Hello`, as when Play is pressed again, starts it afresh."""

    def __init__(self, image_layout: str = "auto") -> None:
        self._image_layout = image_layout
        self.hello: Hello | None = None
        self.writers: dict[str, replies.ActionWriter] = {}
        self._parameters: dict[str, Any] = {}
        self._readers: dict[str, AgentReader] = {}

    def read(self, request: bytes) -> Hello | Ready | Goodbye | Step:
        try:
            message = schema.UnityMessage.FromString(request)
        except DecodeError:
            raise ProtocolError("it is not an ML-Agents message") from None
        if message.header.status != schema.OK:
            return Goodbye()
        output = message.output
        if output.HasField("introduction"):
            if output.introduction.communication_version:
                return self._greet(output.introduction)
            self._parameters.update({brain.name: brain for brain in output.introduction.brains})
        if self.hello is None:
            raise ProtocolError("it came before the handshake")
        if not output.HasField("step"):
            return Ready()
        step = output.step
        agents = [self._rows(entry.key, listed) for entry in step.behaviors if (listed := list(entry.value.agents))]
        side_data = step.side_channel
        return Step(agents, side_channels.read(side_data) if side_data else {}, side_data)

    def _greet(self, introduction: Any) -> Hello:
        hello = Hello(introduction.package_version, introduction.communication_version)
        version = parse_version(hello.communication_version)
        if version is None or version[0] != 1:
            raise UserError(
                f"The game uses ML-Agents package {hello.package_version} with communication version "
                f"{hello.communication_version}; fastagents speaks {replies.COMMUNICATION_VERSION}. "
                "Use a com.unity.ml-agents package from 1.0 to 4.x."
            )
        self.hello, self.writers, self._parameters, self._readers = hello, {}, {}, {}
        return hello

    def _rows(self, key: str, agents: list[Any]) -> AgentRows:
        try:
            return (self._readers.get(key) or self._meet(key, agents[0])).read(agents)
        except ProtocolError as error:
            cause = str(error)
            raise ProtocolError(f"in behavior '{key}', {cause[:1].lower()}{cause[1:]}") from None

    def _meet(self, key: str, first_agent: Any) -> AgentReader:
        assert self.hello is not None
        if key not in self._parameters:
            raise ProtocolError("agents came before their behavior parameters")
        package = parse_version(self.hello.package_version)
        reader = self._readers[key] = AgentReader(self._parameters[key], first_agent, package, self._image_layout)
        legacy = (parse_version(self.hello.communication_version) or ()) < (1, 3, 0)
        self.writers[key] = replies.ActionWriter(reader.brain, legacy=legacy)
        return reader
