"""Measures the time that a node's players lose to the network, without comparing the clocks of two machines."""

from collections import defaultdict
from dataclasses import dataclass

from fastagents.collection.messages import Credit, SampleBatch


@dataclass(slots=True)
class _CreditState:
    credit: Credit | None = None
    decisions: int = 0
    batches: int = 0
    exhausted_since: float | None = None  # when it used its credit up
    pause: tuple[float, float] | None = None  # when the learner's pause arrived, and when it was sent
    lost_s: float = 0.0


class Stalls:
    """Adds up the time that players wait for the network, which they do in two cases.

    A collector uses up its credit while its batches, or the answer, are on their way. Or a pause for an update
    lasts longer here than at the learner, because the new weights take longer to arrive than the pause did.
    """

    def __init__(self) -> None:
        self._states: dict[int, dict[str, _CreditState]] = defaultdict(lambda: defaultdict(_CreditState))

    @property
    def lost_s(self) -> float:
        """The seconds that the average collector lost. Its behaviors wait at once, so the longest wait counts."""
        each = [max(state.lost_s for state in states.values()) for states in self._states.values()]
        return sum(each) / max(len(each), 1)

    def delivered(self, batch: SampleBatch, now: float) -> None:
        state = self._states[batch.collector][batch.behavior]
        state.decisions += batch.decisions
        state.batches += 1
        self._note_if_exhausted(state, now)

    def credited(self, collector: int, credit: Credit, sent_s: float, transit_s: float, now: float) -> None:
        """Notes a credit. `transit_s` is the round trip to the learner: any longer wait was not for the network."""
        state = self._states[collector][credit.behavior]
        if state.exhausted_since is not None:
            state.lost_s += min(now - state.exhausted_since, transit_s)
        if not credit.limit:
            state.pause = state.pause or (now, sent_s)
        elif state.pause:
            state.lost_s += max(0.0, (now - state.pause[0]) - (sent_s - state.pause[1]))
            state.pause = None
        state.credit, state.exhausted_since = credit, None
        self._note_if_exhausted(state, now)

    @staticmethod
    def _note_if_exhausted(state: _CreditState, now: float) -> None:
        """Notes when a credit runs out. Less than a chunk counts as none, since no further batch comes of it."""
        if (credit := state.credit) is None or state.pause or state.exhausted_since is not None:
            return
        awaits_reply = credit.settled is not None and state.batches > credit.settled
        if awaits_reply or state.decisions + credit.chunk > credit.limit:
            state.exhausted_since = now
