"""Joins the steps on both sides of records whose observations cannot be used."""

from dataclasses import dataclass, replace

import numpy as np

from fastagents_trainers.data.experience import Experience, Flags

_NONE = -1


@dataclass(slots=True)
class _Gap:
    """Tracks one agent's non-finite records since its last sound decision, and their discounted rewards."""

    decision: int = _NONE  # its serial, or _NONE if the episode has had none
    reward: float = 0.0
    group_reward: float = 0.0
    weight: float = 1.0  # of the next reward


class Gaps:
    """Makes one step of everything from a sound decision to its agent's next sound record, or to the episode's end.

    The rewards in between are discounted by `gamma`, so losing its observations neither spares an agent a penalty nor
    brings a later reward forward.
    """

    def __init__(self, gamma: float) -> None:
        self._gamma = gamma
        self._open: dict[int, _Gap] = {}  # by the serial of the latest non-finite record

    def bridge(self, experience: Experience, non_finite: Flags | None) -> Experience:
        """Rewrites the steps so that none begins at a non-finite record, and only an episode's last ends at one."""
        if non_finite is None and not self._open:
            return experience
        first, records, steps = experience.first_serial, experience.records, experience.steps
        non_finite = np.zeros_like(records.done) if non_finite is None else non_finite
        skipped = non_finite & ~records.done
        self._open.update({serial: _Gap() for serial in (first + np.flatnonzero(skipped)).tolist()})

        at, decision = steps.next_record - first, steps.record.copy()
        reward, group_reward = records.reward.copy(), records.group_reward.copy()
        for index in np.flatnonzero(skipped[at] | np.isin(decision, list(self._open))).tolist():
            row, serial = int(at[index]), int(decision[index])
            gap = self._open.pop(serial, None) or _Gap(serial)
            gap.reward += gap.weight * float(reward[row])
            gap.group_reward += gap.weight * float(group_reward[row])
            gap.weight *= self._gamma
            if skipped[row]:
                self._open[first + row], decision[index] = gap, _NONE
            else:
                decision[index], reward[row], group_reward[row] = gap.decision, gap.reward, gap.group_reward

        waiting = experience.waiting.copy()
        in_gap = np.isin(waiting, list(self._open))
        self._open = {serial: self._open[serial] for serial in waiting[in_gap].tolist()}
        waiting[in_gap] = [gap.decision for gap in self._open.values()]

        interrupted = records.interrupted & ~non_finite  # a non-finite observation has no value to bootstrap from
        records = replace(
            records,
            group_id=np.where(skipped, 0, records.group_id),  # its mates go on seeing its last sound decision
            reward=reward,
            group_reward=group_reward,
            interrupted=interrupted,
        )
        steps = replace(
            steps,
            record=decision,
            reward=reward[at],
            group_reward=group_reward[at],
            interrupted=steps.done & interrupted[at],
        )
        return replace(experience, records=records, steps=steps[decision != _NONE], waiting=waiting[waiting != _NONE])
