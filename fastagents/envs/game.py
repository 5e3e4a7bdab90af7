"""The players of one environment. They are served on the caller's own thread, and only while it waits for them."""

import logging
import os
import time
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager

from mlagents_envs.exception import (
    UnityCommunicatorStoppedException,
    UnityEnvironmentException,
    UnityTimeOutException,
    UnityWorkerInUseException,
)

from fastagents.envs.launching import EnvOptions, Logs, in_python_terms
from fastagents.envs.player import Actions, Player
from fastagents_comms.agents import AgentRows, Brain
from fastagents_comms.channels import ChannelError, Outgoing, Router
from fastagents_comms.errors import UserError
from fastagents_comms.lifeline import Lifeline
from fastagents_comms.players import PlayerProcess
from fastagents_comms.polled_server import PolledServer
from fastagents_comms.ports import PortTakenError
from fastagents_comms.session import Failure, GameSettings
from fastagents_comms.specs import Version, parse_version

logger = logging.getLogger(__name__)

_LOOK_S = 0.1  # between looks for a failure. Windows delivers Ctrl+C only between waits
_LOADING_AT_ONCE = 2 * (os.cpu_count() or 1)
_QUIT_S = 10.0  # for a player to close its files and go
_UNKNOWN_PACKAGE = (3, 0, 0)
_EXCEPTIONS = {"silent": UnityTimeOutException, "quit": UnityCommunicatorStoppedException}


class Game:
    """Starts the players and waits for their handshakes. After `reset`, its user calls `receive` and `answer` in turn.

    Any exception during a wait closes it, since a message may have been half read.
    """

    def __init__(self, options: EnvOptions) -> None:
        self.players: list[Player] = []
        self.brains: dict[str, Brain] = {}  # by key, all that have been met
        self._options = options
        self._seed = int(options.seed)
        self._router = Router(options.side_channels or ())
        self._awaited: list[Player] = []
        self._looked = 0.0
        resources = ExitStack()
        self._finalizer = weakref.finalize(self, resources.close)  # it also runs as Python exits
        with self.closing_on_error():
            self._logs = Logs(options.log_folder, resources)
            lifeline = resources.enter_context(closing(Lifeline(only_its_own=True)))
            self._server = resources.enter_context(closing(PolledServer()))
            resources.callback(_end, self.players, self._server)
            self._add_players(lifeline)
            self._start()

    @property
    def package(self) -> Version:
        """The version of the game's ML-Agents package."""
        hello = self.players[0].session.conversation.hello
        return (hello and parse_version(hello.package_version)) or _UNKNOWN_PACKAGE

    def reset(self, seed: int | None = None) -> None:
        """Begins a new episode for every agent. Unity takes a seed only as it starts, so that restarts the players."""
        self.check_open()
        with self.closing_on_error():
            while self._awaited:
                self.receive()
            if seed is not None and self._options.file_name is None:
                logger.warning("The editor cannot be seeded at a reset. Give the seed to the constructor.")
            elif seed is not None:
                _end(self.players, self._server)
                self._seed = int(seed)
                self._start()
            self._send(self._router.take())
            self._router.has_begun = True
            for player in self.players:
                player.reset()
            self._awaited = list(self.players)

    def answer(self, player: Player, actions: Mapping[str, Actions]) -> None:
        self.check_open()
        if self._router.channels:
            self._send(self._router.take())
        self._awaited.append(player)
        player.answer(actions)

    def receive(self) -> list[tuple[Player, list[AgentRows]]]:
        """Waits until at least one player has taken its step, and returns the records of all that have."""
        self.check_open()
        try:
            while not (arrived := [player for player in self._awaited if player.turn]):
                self._wait()
            for player in arrived:
                self._awaited.remove(player)
                assert player.turn is not None
                for rows in player.turn.step.agents:
                    self.brains[rows.brain.key] = rows.brain
                if player.turn.step.side_data:
                    self._router.deliver(player.index, player.turn.step.side_data)
            return [(player, player.agents()) for player in arrived]
        except BaseException:
            self.close()
            raise

    def check_open(self) -> None:
        if not self._finalizer.alive:
            raise UnityEnvironmentException("The environment was closed, by close(), an error or Ctrl+C. Make another.")

    def close(self) -> None:
        self._finalizer()

    @contextmanager
    def closing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self.close()
            raise

    def _add_players(self, lifeline: Lifeline) -> None:
        options = self._options
        settings = GameSettings(int(options.num_areas), engine_settings=options.engine_settings)
        try:
            for index, port in zip(range(options.players), options.ports(), strict=False):
                launch = options.launch(index, port, self._logs.path)
                name = f"Player {index}" if options.players > 1 else "The game"
                process = PlayerProcess(launch, lifeline) if launch else None
                self.players.append(Player(index, process, settings, name))
                self._server.serve(port, self.players[-1].exchange)
                if not launch:
                    print(f"Listening on port {port}. Press Play in the Unity editor.", flush=True)
        except PortTakenError as error:
            taken = UnityWorkerInUseException(options.worker_id)
            taken.args = (in_python_terms(str(error)),)
            raise taken from None
        except UserError as error:
            raise UnityEnvironmentException(in_python_terms(str(error))) from None

    def _start(self) -> None:
        unstarted = list(self.players)
        while unstarted or self._awaited:
            while unstarted and len(self._awaited) < _LOADING_AT_ONCE:
                self._awaited.append(unstarted.pop(0))
                self._awaited[-1].start(self._seed)
            self._wait()
            self._awaited = [player for player in self._awaited if not player.is_held]
        for player in self.players:
            self._send(self._router.standing(player.index))
        self._send(self._router.take())
        for player in self.players:
            self._send(self._router.connected(player.index))

    def _send(self, messages: list[Outgoing]) -> None:
        for player in self.players:
            player.session.send(b"".join(message.frame_for(player.index) for message in messages))
        for message in messages:
            if (message.player or 0) >= len(self.players):
                raise ChannelError(f"There is no player {message.player}. They count from 0 to num_envs - 1.")

    def _wait(self) -> None:
        self._server.poll(_LOOK_S)
        if (passed_s := time.monotonic() - self._looked) < _LOOK_S:
            return
        self._looked += passed_s
        for player in self._awaited:
            if not player.is_held:
                player.waited_s += min(passed_s, 2 * _LOOK_S)  # any more was spent by the user's program, or asleep
                if failure := player.find_failure() or self._find_silence(player):
                    raise self._error(player, failure)

    def _find_silence(self, player: Player) -> Failure | None:
        if not player.process and player.session.steps:  # a paused editor keeps its connection, and is no failure
            return None if self._server.connections else Failure("crashed", "The editor crashed or was killed.")
        limit_s = self._options.timeout_wait
        return player.session.silence(limit_s) if player.waited_s > limit_s else None

    def _error(self, player: Player, failure: Failure) -> Exception:
        text, tail = in_python_terms(failure.text), ""
        if failure.cause == "quit":
            text += " The game quit, or Play was stopped."
        else:
            player.dismiss()  # so that closing does not wait for it
            tail = player.process.log_tail() if player.process else ""
            self._logs.keep |= bool(tail)
        error: Exception = _EXCEPTIONS.get(failure.cause, UnityEnvironmentException)(text + tail)
        return error


def _end(players: list[Player], server: PolledServer) -> None:
    """Tells the players to quit, and kills those that do not."""
    deadline = time.monotonic() + _QUIT_S
    try:
        told = [player for player in players if player.dismiss()]
        while time.monotonic() < deadline and any(player.is_quitting for player in told):
            server.poll(0.01)
    finally:
        for player in players:
            if player.process:
                player.process.end()
