"""A session with one player: its process, its handshake, its steps, its side channels and the cause of its failure."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from fastagents_comms import replies
from fastagents_comms.calls import Respond
from fastagents_comms.conversation import Conversation, Goodbye, Hello, Ready, Step
from fastagents_comms.errors import ProtocolError, UserError
from fastagents_comms.players import PlayerProcess
from fastagents_comms.samplers import SamplerDraws, lacks_samplers

NEEDS_A_REQUESTER = "Check that its agents have a Decision Requester and the Behavior Type 'Default'."
_IF_IT_STALLS = "Tick Run In Background in Unity's Player settings. If the game is that slow, raise --timeout-wait."
_SEED_STRIDE = 1_000_003  # between a build's starts, far beyond the seeds of the other players


@dataclass(frozen=True, slots=True)
class GameSettings:
    """What every player of a run is told as it connects, and how its images are read."""

    num_areas: int = 1
    image_layout: str = "auto"
    engine_settings: bytes = b""  # side-channel frames


class Failure(NamedTuple):
    """Why a player cannot go on. A new start may mend it, unless the game is "unsupported"."""

    cause: Literal["unsupported", "not started", "crashed", "bad message", "quit", "silent"]
    text: str


@dataclass(slots=True)
class Turn:
    """One step of a player, which stands still until `Session.answer` is given this turn."""

    session: "Session"
    step: Step
    respond: Respond
    actions: list[bytes]

    def act(self, key: str, continuous: NDArray[Any], discrete: NDArray[Any]) -> None:
        """Takes one row for each of that brain's agents that asked for a decision."""
        self.actions.append(self.session.conversation.writers[key].write(continuous, discrete))


class Driver(ABC):
    """Plays through a session. Its methods are called on the server's loop.

    It may answer at any later time, and from another thread through the loop's `call_soon_threadsafe`.
    """

    @abstractmethod
    def connected(self, hello: Hello) -> None:
        """The game has connected. Side-channel data that is sent before it begins applies to its first episodes."""

    def ready(self, begin: Callable[[], None]) -> None:
        """The game waits for `begin` to start its agents."""
        begin()

    @abstractmethod
    def stepped(self, turn: Turn) -> None:
        """The game waits for the answer to this turn."""

    @abstractmethod
    def left(self, *, said_goodbye: bool) -> None:
        """The connection is over. A turn that is still held goes to `Session.refuse`."""


class Session:
    """Serves one port, through `exchange`. It outlives connections: Play is pressed again, or the player restarts."""

    def __init__(
        self, driver: Driver, settings: GameSettings, seed: int, process: PlayerProcess | None, name: str = "The game"
    ) -> None:
        """Without a `process`, the player is the editor. `name` is the subject of the sentences about failures."""
        self.process = process
        self.conversation = Conversation(settings.image_layout)
        self.is_connected = False
        self.steps = 0  # since the latest start
        self.must_reset = False  # the next answer restarts every agent
        self.quiet_since: float | None = time.monotonic()  # None while its call is held, which is not its silence
        self._driver = driver
        self._settings = settings
        self._seed = seed
        self._name = name
        self._failure: Failure | None = None
        self._outgoing = b""  # side-channel frames for the next reply
        self._connections = 0
        self._draws: SamplerDraws | None = None  # for a package that has no samplers
        self._has_read_draws = True  # every agent has just begun an episode, as after a reset
        self._has_agents = self._closed = self._told_to_stop = False

    def start(self) -> None:
        """Starts the player, for the first time or after `end`. The editor is only waited for."""
        if self._closed:
            self._failure, self.steps = None, 0
            self._has_agents = self._closed = self._told_to_stop = False
        try:
            if self.process:
                self.process.start()
        except UserError as error:
            self._failure = Failure("not started", str(error))
        self.quiet_since = time.monotonic()

    def exchange(self, request: bytes, respond: Respond) -> None:
        """The handler for the port's server."""
        if self._closed or self._failure:
            self._reply(respond, replies.STOP)
            return
        try:
            message = self.conversation.read(request)
        except ProtocolError as error:
            text = f"The game sent a message that cannot be used: {str(error).rstrip('.')}."
            self._failure = Failure("bad message", text)
        except UserError as error:
            self._failure = Failure("unsupported", str(error))
        else:
            match message:
                case Step() if self.is_connected:
                    self.steps, self.quiet_since = self.steps + 1, None
                    self._has_agents = self._has_agents or bool(message.agents)
                    self._driver.stepped(Turn(self, message, respond, []))
                    return
                case Hello():
                    self._connect(message)
                    self._reply(respond, replies.welcome(self._game_seed(), self._settings.num_areas))
                    return
                case Ready() if self.is_connected:
                    self.quiet_since = None
                    self._driver.ready(lambda: self._send_step(respond, [], reset=True))
                    return
                case Goodbye():
                    self.disconnect(said_goodbye=True)
                    if self.process:
                        self._failure = Failure("quit", "Communicator has exited.")
        self._reply(respond, replies.STOP)

    def send(self, frames: bytes) -> None:
        """Adds side-channel frames to the next reply."""
        self._outgoing += frames

    def set_parameters(self, frames: bytes) -> None:
        """Sends the frames that set every environment parameter, in the form that the game's package can read."""
        self.send(self._draws.adopt(frames) if self._draws else frames)

    def answer(self, turn: Turn) -> None:
        """Lets the game go on, with the turn's actions or with a reset."""
        if self._draws:
            # Games read parameters as an episode begins, which is before they report the end of the one before.
            if self._has_read_draws or self.must_reset or any(r.decisions < len(r.done) for r in turn.step.agents):
                self.send(self._draws.fresh())
            self._has_read_draws = self.must_reset
        reset, self.must_reset = self.must_reset, False
        self._send_step(turn.respond, turn.actions, reset=reset)

    def refuse(self, turn: Turn) -> None:
        """Tells the game to stop, in place of an answer."""
        self._reply(turn.respond, replies.STOP)

    def find_failure(self) -> Failure | None:
        """Returns why the player has ended or was told to stop. How long it may be silent is the caller's choice."""
        if not self._failure and self.process and (code := self.process.exit_code()) is not None:
            exited = f"{self._name} exited with code {code}"
            if self.is_connected:
                return Failure("crashed", f"{exited}.")
            return Failure("not started", f"{exited} before it connected. Check that the build runs by itself.")
        return self._failure

    def silence(self, limit_s: float) -> Failure:
        """Explains a silence of this length by how far the player had come."""
        if self.is_connected and self._has_agents:
            text = f"{self._name} stopped answering for {limit_s:g} s. {_IF_IT_STALLS}"
        elif self.is_connected:
            text = f"{self._name} connected, but no agent asked for a decision within {limit_s:g} s. "
            text += NEEDS_A_REQUESTER
        elif self.process:
            text = (
                f"{self._name} never connected within {limit_s:g} s. Check that the build's first scene has an Agent, "
                "or raise --timeout-wait."
            )
        else:
            text = f"The editor did not connect within {limit_s:g} s. Press Play sooner, in a scene that has an Agent."
        return Failure("silent", text)

    def disconnect(self, *, said_goodbye: bool = False) -> None:
        """Ends the connection. The port stays open for another."""
        if self.is_connected or said_goodbye:
            self.is_connected = False
            self._driver.left(said_goodbye=said_goodbye)

    def close(self) -> None:
        """Until the next `start`, the game is told to stop at every call."""
        self._closed = True
        self.disconnect()

    async def end(self, call_s: float, quit_s: float) -> None:
        """The player has `call_s` to be told to stop, and then until `quit_s` to close its files. Then it is killed."""
        self.close()
        began = time.monotonic()
        try:
            while time.monotonic() - began < (quit_s if self._told_to_stop else call_s) and (
                self.process.is_running if self.process else not self._told_to_stop
            ):
                await asyncio.sleep(0.01)
        finally:
            if self.process:
                self.process.end()

    def _game_seed(self) -> int:
        """A restarted build gets another seed, or it would play the same episodes again."""
        restarts = self._connections - 1 if self.process else 0
        return (self._seed + restarts * _SEED_STRIDE) % 2**31 if restarts else self._seed

    def _connect(self, hello: Hello) -> None:
        self.disconnect()
        self._connections += 1
        self._draws = SamplerDraws((self._seed, self._connections)) if lacks_samplers(hello.package_version) else None
        self._outgoing, self.must_reset = self._settings.engine_settings, False
        self.is_connected = self._has_read_draws = True
        self._driver.connected(hello)

    def _send_step(self, respond: Respond, actions: list[bytes], *, reset: bool) -> None:
        outgoing, self._outgoing = self._outgoing, b""
        self._reply(respond, replies.step(actions, outgoing, reset=reset))

    def _reply(self, respond: Respond, reply: bytes) -> None:
        self.quiet_since, self._told_to_stop = time.monotonic(), reply is replies.STOP
        respond(reply)
