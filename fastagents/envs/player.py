"""One player of an environment, which stands still between the calls of the user's program."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from mlagents_envs.exception import UnityObservationException
from numpy.typing import NDArray

from fastagents_comms.agents import AgentRows
from fastagents_comms.calls import Respond
from fastagents_comms.conversation import Hello
from fastagents_comms.players import PlayerProcess
from fastagents_comms.session import Driver, Failure, GameSettings, Session, Turn

Actions = tuple[NDArray[Any], NDArray[Any]]  # continuous and discrete, with one row for each decision


class Player(Driver):
    """Holds the game's latest call until `answer` or `reset`."""

    def __init__(self, index: int, process: PlayerProcess | None, settings: GameSettings, name: str) -> None:
        self.index = index
        self.process = process
        self.turn: Turn | None = None
        self.waited_s = 0.0  # for its next call. The time that the user's program takes does not count
        self._settings = settings
        self._name = name
        self._begin: Callable[[], None] | None = None
        self._has_connected = self._has_left = self._awaits_stop = False
        self.session = Session(self, settings, 0, process, name)

    @property
    def is_held(self) -> bool:
        return bool(self.turn or self._begin)

    @property
    def is_quitting(self) -> bool:
        """Says, after `dismiss`, whether the game still needs to be served."""
        return self.process.is_running if self.process else self._awaits_stop

    def start(self, seed: int) -> None:
        self.session = Session(self, self._settings, (seed + self.index) % 2**31, self.process, self._name)
        self.waited_s, self._has_left = 0.0, False
        self.session.start()

    def exchange(self, request: bytes, respond: Respond) -> None:
        self._awaits_stop = False
        self.session.exchange(request, respond)

    def connected(self, hello: Hello) -> None:
        self._has_connected = True

    def ready(self, begin: Callable[[], None]) -> None:
        self._begin = begin

    def stepped(self, turn: Turn) -> None:
        self.turn = turn

    def left(self, *, said_goodbye: bool) -> None:
        self._has_left = True

    def find_failure(self) -> Failure | None:
        if failure := self.session.find_failure():
            return failure
        return Failure("quit", "Communicator has exited.") if self._has_left else None

    def agents(self) -> list[AgentRows]:
        """Returns the records of the held call, with the numbers that the game sent."""
        assert self.turn is not None
        return [_as_sent(rows) if rows.fault else rows for rows in self.turn.step.agents]

    def answer(self, actions: Mapping[str, Actions]) -> None:
        """Lets the game go on. The agents of a behavior that is left out act with zeros."""
        turn, self.turn, self.waited_s = self.turn, None, 0.0
        assert turn is not None
        for rows in turn.step.agents:
            if rows.decisions:
                turn.act(rows.brain.key, *(actions.get(rows.brain.key) or _zeros(rows)))
        self.session.answer(turn)

    def reset(self) -> None:
        """Starts every agent's episode afresh."""
        turn, begin, self.turn, self._begin, self.waited_s = self.turn, self._begin, None, None, 0.0
        if begin:
            begin()
        elif turn:
            self.session.must_reset = True
            self.session.answer(turn)

    def dismiss(self) -> bool:
        """Tells the game to stop, at its held call or at its next. Returns whether it had connected."""
        turn, begin, self.turn, self._begin = self.turn, self._begin, None, None
        had_connected, self._has_connected = self._has_connected, False
        self._awaits_stop = self.session.is_connected and not turn
        self.session.close()
        if turn:
            self.session.refuse(turn)
        elif begin:  # Unity ignores a stop before the end of its handshake
            begin()
        return had_connected


def _zeros(rows: AgentRows) -> Actions:
    actions = rows.brain.spec.action_spec.empty_action(rows.decisions)
    return actions.continuous, actions.discrete


def _as_sent(rows: AgentRows) -> AgentRows:
    """Training replaces huge numbers, which here are the user's to judge. NaN would only spoil a network."""
    assert rows.fault is not None and rows.fault.as_sent is not None
    sent = rows.fault.as_sent
    sensors = enumerate(sent.brain.spec.observation_specs)
    columns = [(f"sensor '{sensor.name or index}'", sent.obs[index]) for index, sensor in sensors]
    for what, values in [*columns, ("a reward", np.array(sent.reward + sent.group_reward))]:
        if not np.isfinite(values).all():
            raise UnityObservationException(
                f"Behavior '{sent.brain.key}' sent NaN or infinity in {what}. "
                "Look for a division by zero, or a physics body that has flown off."
            )
    return sent
