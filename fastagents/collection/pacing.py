"""How far collectors may run ahead of the learner."""

from collections import Counter
from collections.abc import Iterable

from fastagents.collection.messages import Credit
from fastagents.config.options import OwnSettings, RunOptions
from fastagents_trainers.algorithms.registry import ALGORITHMS
from fastagents_trainers.settings import TrainerSettings

_LARGEST_CHUNK, _SMALLEST_CHUNK = 512, 32
_CHUNKS_AHEAD = 3


def overlaps(own: OwnSettings, settings: TrainerSettings) -> bool:
    """`--sync` and `--overlap` beat `threaded`. On-policy, sync is the default: fresh data teaches more per step."""
    if own.pacing is None:
        return settings.threaded or ALGORITHMS[settings.trainer_type].off_policy
    return own.pacing == "overlap"


def in_lock_step(options: RunOptions, settings: TrainerSettings) -> bool:
    """A lone player that pauses for updates also waits for the verdict on each batch."""
    own = options.fastagents
    return options.env_settings.num_envs == 1 and not own.auto_envs and not overlaps(own, settings)


def may_collect(*, updating: bool, next_is_due: bool, overlap: bool) -> bool:
    """Players run during an update only with overlap, and only until the data of the next one is in."""
    return not updating or (overlap and not next_is_due)


def chunk_size(steps_per_update: int, summary_freq: int, collectors: int, batches: int = 16) -> int:
    """Returns the decisions in a batch. Small ones keep updates and summaries on time, and large ones cost less."""
    wanted = min(steps_per_update, summary_freq) // (batches * collectors)
    return min(max(wanted, _SMALLEST_CHUNK), _LARGEST_CHUNK, steps_per_update, summary_freq)


class Pacer:
    """Each batch earns its collector new credit, so collection stops when the learner stops granting.

    With `lock_step` the one player waits for the verdict on each batch, which makes a seeded run repeatable.
    It waits whichever of its agents ask, because a verdict can change an opponent or a parameter too.
    """

    def __init__(self, behavior: str, chunk: int, *, lock_step: bool) -> None:
        self._behavior = behavior
        self._chunk = chunk
        self._lock_step = lock_step
        self._batches: Counter[int] = Counter()
        self._received: Counter[int] = Counter()
        self._granted: dict[int, Credit] = {}

    def receive(self, collector: int, decisions: int) -> None:
        """Is called for every batch, also one that only counts opponents."""
        self._batches[collector] += 1
        self._received[collector] += decisions

    def grants(self, collectors: Iterable[int], *, collecting: bool) -> dict[int, Credit]:
        """Returns the credits that have changed, by collector."""
        changed = {}
        for collector in collectors:
            settled = (self._batches[collector] if collecting else -1) if self._lock_step else None
            limit = self._received[collector] + self._chunk * _CHUNKS_AHEAD if collecting else 0
            credit = Credit(self._behavior, limit, self._chunk, settled)
            if credit != self._granted.get(collector):
                changed[collector] = self._granted[collector] = credit
        return changed
