"""Measures the time that a node's players lose to the network, without comparing the clocks of two machines."""

from collections import defaultdict
from dataclasses import dataclass

from fastagents.collection.messages import Credit, SampleBatch


@dataclass(slots=True)
class _Account:
    credit: Credit | None = None
    decisions: int = 0
    deliveries: int = 0
    dry_since: float | None = None  # it has used its allowance up
    pause: tuple[float, float] | None = None  # when the learner's pause arrived, and when it was sent
    lost_s: float = 0.0


class Stalls:
    """Players wait for the network in two cases.

    A collector uses up its allowance while its deliveries, or the answer, are on their way. Or a pause for an update
    lasts longer here than at the learner, because the new weights take longer to arrive than the pause did.
    """

    def __init__(self) -> None:
        self._accounts: dict[int, dict[str, _Account]] = defaultdict(lambda: defaultdict(_Account))

    @property
    def lost_s(self) -> float:
        """Of the average collector. Its behaviors wait at the same time, so the one that waits most counts."""
        each = [max(account.lost_s for account in accounts.values()) for accounts in self._accounts.values()]
        return sum(each) / max(len(each), 1)

    def delivered(self, delivery: SampleBatch, now: float) -> None:
        account = self._accounts[delivery.collector][delivery.behavior]
        account.decisions += delivery.decisions
        account.deliveries += 1
        self._note_if_dry(account, now)

    def allowed(self, collector: int, credit: Credit, sent_s: float, transit_s: float, now: float) -> None:
        """`transit_s` is the way to the learner and back. Any longer wait was for the learner itself."""
        account = self._accounts[collector][credit.behavior]
        if account.dry_since is not None:
            account.lost_s += min(now - account.dry_since, transit_s)
        if not credit.limit:
            account.pause = account.pause or (now, sent_s)
        elif account.pause:
            account.lost_s += max(0.0, (now - account.pause[0]) - (sent_s - account.pause[1]))
            account.pause = None
        account.credit, account.dry_since = credit, None
        self._note_if_dry(account, now)

    @staticmethod
    def _note_if_dry(account: _Account, now: float) -> None:
        """Less than a chunk is as good as nothing: no further delivery comes of it."""
        if (credit := account.credit) is None or account.pause or account.dry_since is not None:
            return
        awaits_verdict = credit.settled is not None and account.deliveries > credit.settled
        if awaits_verdict or account.decisions + credit.chunk > credit.limit:
            account.dry_since = now
