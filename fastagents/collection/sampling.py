"""Turns the collectors' sample batches of one behavior into steps and finished episodes."""

from dataclasses import dataclass

from fastagents.collection.lineups import LineupTracker
from fastagents.collection.messages import Lineup, SampleBatch, collector_of
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.data.experience import Experience


@dataclass(frozen=True, slots=True)
class Episode:
    """One agent's finished episode, with who played it."""

    player: int
    team: int
    agent_id: int
    lineups: dict[Lineup, float]  # the policies of all teams, each lineup with its share of the episode's steps
    length: int
    reward: float  # the agent's own return
    group_reward: float
    last_reward: float  # own and group reward of the last step, whose sign tells a win from a loss
    decided: bool  # neither the agent was interrupted nor is a groupmate still playing


@dataclass(frozen=True, slots=True)
class Collected:
    """One sample batch, linked to those before it. `batch.streams` and `batch.lineups` say who took each step."""

    batch: SampleBatch
    experience: Experience | None  # None if only unrecorded teams have acted
    episodes: list[Episode]  # those of `experience`, if the behavior's episodes are tagged


class StepLinker:
    def __init__(self, gamma: float, *, tag_episodes: bool) -> None:
        self._assembler = Assembler(gamma)
        self._lineups = LineupTracker() if tag_episodes else None
        self._lost_streams: list[int] = []

    def add(self, batch: SampleBatch) -> Collected:
        if batch.records is None:
            return Collected(batch, None, [])
        closed, self._lost_streams = [*batch.closed_streams, *self._lost_streams], []
        experience = self._assembler.add(batch.records, closed, batch.non_finite)
        if self._lineups is None:
            return Collected(batch, experience, [])
        ended, streams = experience.episodes, {stream.number: stream for stream in batch.streams}
        rows = ended.last_record - experience.first_serial
        sources = [streams[number] for number in batch.records.stream[rows].tolist()]
        episodes = map(
            Episode,
            [stream.player for stream in sources],
            [stream.team for stream in sources],
            batch.records.agent_id[rows].tolist(),
            self._lineups.add(experience, batch.lineups),
            *(c.tolist() for c in (ended.length, ended.reward, ended.group_reward, ended.last_reward, ended.decided)),
        )
        return Collected(batch, experience, list(episodes))

    def lose(self, collector: int) -> None:
        """Ends the trajectories of that collector's players where they are."""
        self._lost_streams += [s for s in self._assembler.open_streams() if collector_of(s) == collector]
