"""Works out which policies were playing during each of a behavior's episodes."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from fastagents.collection.messages import Lineup
from fastagents_trainers.data.experience import Experience, Ids


class LineupTracker:
    """Counts each running episode's steps by the lineup under which they were decided."""

    def __init__(self) -> None:
        self._steps: dict[int, Counter[Lineup]] = defaultdict(Counter)  # by episode
        self._waiting: dict[int, Lineup] = {}  # by the serial of a decision whose outcome is still to come

    def add(self, experience: Experience, lineups: Sequence[tuple[int, Lineup]]) -> list[dict[Lineup, float]]:
        """Returns, for each episode that ended, every lineup's share of its steps. `lineups` are the batch's."""
        first, steps = experience.first_serial, experience.steps
        starts = first + np.array([row for row, _ in lineups], np.int64)

        def entries(serials: Ids) -> Ids:
            return np.searchsorted(starts, serials, side="right") - 1

        earlier = steps.record < first
        for episode, serial in zip(steps.episode[earlier].tolist(), steps.record[earlier].tolist(), strict=True):
            self._steps[episode][self._waiting[serial]] += 1
        pairs = steps.episode[~earlier] * len(lineups) + entries(steps.record[~earlier])
        for pair, count in zip(*(column.tolist() for column in np.unique(pairs, return_counts=True)), strict=True):
            episode, entry = divmod(pair, len(lineups))
            self._steps[episode][lineups[entry][1]] += count
        self._waiting = {
            serial: self._waiting[serial] if serial < first else lineups[entry][1]
            for serial, entry in zip(experience.waiting.tolist(), entries(experience.waiting).tolist(), strict=True)
        }
        ended = [self._steps.pop(episode, Counter()) for episode in experience.episodes.episode.tolist()]
        for episode in experience.abandoned.tolist():
            self._steps.pop(episode, None)
        return [{lineup: count / counts.total() for lineup, count in counts.items()} for counts in ended]
