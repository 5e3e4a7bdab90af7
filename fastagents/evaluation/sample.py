"""Draws a fair sample from the episodes of many agents.

The episodes that end first are the short ones. So an episode is chosen by its place in its agent's sequence, which is
settled before it is played, and every chosen one is played to its end.
"""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastagents.collection.sampling import Collected
from fastagents_comms.errors import UserError

_FUTILE_STARTS = 5


@dataclass(slots=True, eq=False)
class Episode:
    place: tuple[int, ...]  # first its number among its slot's episodes, then what tells the slots apart
    stream: int
    slot: int
    serial: int  # of its first record
    last_action: NDArray[Any]
    seen_at: int  # the stream's count of messages at its latest record
    length: int = 1  # decisions
    change: float = 0.0  # of action, summed over its steps
    ended: bool = False
    reward: float = 0.0  # its own and its group's
    last_reward: float = 0.0
    group: int = 0
    left_early: bool = False  # while its group played on


@dataclass(slots=True)
class _Stream:
    """A slot is one agent or, where each episode has a new agent, a succession of them."""

    origin: tuple[int, int]  # how often its player was started before, and the player
    played: list[int] = field(default_factory=list)  # by slot
    idle: dict[int, int] = field(default_factory=dict)  # slots between episodes, by their last agent
    running: dict[int, Episode] = field(default_factory=dict)  # by agent
    messages: int = 0
    last_message: int = -1


class Sample:
    """Follows one team of one behavior, while it acts with the policy of one `version`."""

    def __init__(self, team: int, version: int, size: int, max_length: int, *, warm_up: bool, whole: bool) -> None:
        """`warm_up` leaves out each slot's first episode. `whole` rounds `size` up to the same share for every slot."""
        self.lost = 0  # episodes whose player crashed, or whose agent vanished
        self.messages = 0  # of the player that has sent the most
        self.endings = 0  # chosen or not
        self._team, self._version, self._size, self._max_length = team, version, size, max_length
        self._first, self._whole = int(warm_up), whole
        self._streams: dict[int, _Stream] = {}
        self._starts: Counter[int] = Counter()  # by player
        self._futile: Counter[int] = Counter()  # starts since an episode last ended, by player
        self._begun: list[Episode] = []
        self._together = 0
        self._heard = 0, 0  # its messages, and the clock when they last grew

    @property
    def team_size(self) -> int:
        """Is the number of agents that always end together with one return, and so are one observation."""
        return self._together or 1

    def chosen(self) -> list[Episode]:
        """Returns the sample as it stands. Some of it may still be playing."""
        self._begun.sort(key=lambda episode: episode.place)
        size = self._size
        while self._whole and size < len(self._begun) and self._begun[size].place[0] == self._begun[size - 1].place[0]:
            size += 1
        return self._begun[:size]

    def ended(self) -> list[Episode]:
        return [episode for episode in self.chosen() if episode.ended]

    @property
    def is_complete(self) -> bool:
        return len(self._begun) >= self._size and all(episode.ended for episode in self.chosen())

    def has_left(self, clock: int) -> bool:
        """Says whether its agents have long been silent. `clock` counts the messages of the busiest team."""
        if self._heard[0] != self.messages:
            self._heard = self.messages, clock
        return clock - self._heard[1] > self._max_length

    def add(self, collected: Collected) -> None:
        batch, experience = collected.batch, collected.experience
        if experience is None or (records := batch.records) is None:
            return
        players = {stream.number: stream.player for stream in batch.streams if stream.team == self._team}
        ends, continuous = experience.episodes, records.continuous.shape[1]
        end_at = {serial - experience.first_serial: index for index, serial in enumerate(ends.last_record.tolist())}
        actions = np.hstack([records.continuous, records.discrete])
        most = np.where(np.arange(actions.shape[1]) < continuous, np.inf, 1)  # any other choice is a change of 1
        together: Counter[tuple[int, float]] = Counter()
        columns = records.stream, records.agent_id, records.message, records.done, records.version
        for row, (number, agent, message, done, version) in enumerate(zip(*(c.tolist() for c in columns), strict=True)):
            if number not in self._streams and number in players and not done and version == self._version:
                self._open(number, players[number])
            if (stream := self._streams.get(number)) is None:
                continue
            stream.messages += message != stream.last_message
            stream.last_message = message
            if (episode := stream.running.get(agent)) is None:
                if not done:
                    self._begin(number, agent, experience.first_serial + row, actions[row])
                continue
            episode.seen_at = stream.messages
            if not done:
                episode.change += np.minimum(abs(actions[row] - episode.last_action), most).sum() / len(most)
                episode.last_action, episode.length = actions[row], episode.length + 1
            elif (end := end_at.get(row)) is not None:
                episode.ended, episode.group = True, int(records.group_id[row])
                episode.reward = float(ends.reward[end] + ends.group_reward[end])
                episode.last_reward = float(ends.last_reward[end])
                episode.left_early = not (ends.decided[end] or records.interrupted[row])
                stream.idle[agent] = stream.running.pop(agent).slot
                together[message, episode.reward] += not episode.group
                self.endings += 1
                if episode.place[0] >= self._first:
                    del self._futile[stream.origin[1]]
        self._together = math.gcd(self._together, *together.values())
        self._review(set(experience.abandoned.tolist()))

    def _open(self, number: int, player: int) -> None:
        self._streams[number] = _Stream((self._starts[player], player))
        self._starts[player] += 1
        self._futile[player] += 1
        if self._futile[player] > _FUTILE_STARTS:
            raise UserError(
                f"Player {player} was started {_FUTILE_STARTS} times without finishing an episode. "
                "Mend what ends it, which the warnings above show."
            )

    def _begin(self, number: int, agent: int, serial: int, action: NDArray[Any]) -> None:
        stream = self._streams[number]
        if stream.idle:
            slot = stream.idle.pop(agent if agent in stream.idle else next(iter(stream.idle)))
        else:
            slot = len(stream.played)
            stream.played.append(0)
        place = stream.played[slot], stream.origin[0], slot, stream.origin[1]
        stream.played[slot] += 1
        episode = stream.running[agent] = Episode(place, number, slot, serial, action, stream.messages)
        if place[0] >= self._first:
            self._begun.append(episode)

    def _review(self, abandoned: set[int]) -> None:
        """Gives up the episodes that can no longer end, and raises for one that seems not to."""
        for stream in self._streams.values():
            self.messages = max(self.messages, stream.messages)
            for agent, episode in list(stream.running.items()):
                if episode.serial in abandoned or stream.messages - episode.seen_at > self._max_length:
                    del stream.running[agent]
                    if episode.place[0] >= self._first:
                        self.lost += episode in self.chosen()
                        self._begun.remove(episode)
                elif episode.length > self._max_length and not self.is_complete:
                    raise UserError(
                        f"An episode has not ended after {self._max_length:,} decisions, so it has no return to "
                        "measure. Set the agent's Max Step in Unity, or call EndEpisode. If episodes are this long, "
                        "raise --max-length."
                    )
