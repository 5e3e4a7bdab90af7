import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastagents_trainers.algorithms.poca.rollout import ABSENT, GroupBuffer
from fastagents_trainers.data.assembly import Assembler
from made_records import make_records

# A message has a stream and, for some agents, a group, a reward and what happens.
report = st.tuples(st.sampled_from([0, 1, 1, 1, 2]), st.integers(-3, 3), st.sampled_from("dddddteR"))
message = st.tuples(st.sampled_from([0, 0, 0, 1]), st.dictionaries(st.integers(-1, 2), report, min_size=1))
deliveries = st.lists(st.lists(message, min_size=1, max_size=6), min_size=2, max_size=8)
HAPPENINGS = {"d": [(0, 0)], "t": [(1, 0)], "e": [(1, 1)], "R": [(1, 0), (0, 0)]}  # each record's done and interrupted


def rows_of(deliveries):
    """For each delivery: serial, message, stream, agent, group, reward, done, interrupted."""
    serial = number = 0
    for messages in deliveries:
        rows = []
        for stream, reports in messages:
            for agent, (group, reward, what) in reports.items():
                for ending in HAPPENINGS[what]:
                    rows.append((serial, number, stream, agent, group, reward, *ending))
                    serial += 1
            number += 1
        yield rows


def plain_model(rows):
    """By the serial of each step's record: its mates, those of its next record, its reward, and whether all ended."""
    standing, earned, mates, steps = {}, {}, {}, {}
    for number in sorted({row[1] for row in rows}):
        now = [row for row in rows if row[1] == number]
        before, outcomes = dict(standing), {}
        for row in now:
            if previous := standing.pop(row[2:4], None):
                outcomes[row] = previous
            if not row[6]:
                standing[row[2:4]] = row

        def beside(row, others):
            return [o for o in others if row[4] and (o[2], o[4]) == (row[2], row[4]) and o[3] != row[3]]

        for row in outcomes:
            for other in beside(row, before.values()):
                earned[other] = earned.get(other, 0) + row[5]
        playing = [*outcomes, *(row for row in standing.values() if row[1] < number)]
        mates |= {row: beside(row, playing if row[6] else standing.values()) for row in now}
        for row, previous in outcomes.items():
            ended = all(member[6:] == (1, 0) for member in (row, *mates[row]))
            serials = ({mate[0] for mate in mates[record]} for record in (previous, row))
            steps[previous[0]] = (*serials, row[5] + earned.get(previous, 0), ended)
    return steps


def rollouts(delivered, size, horizon):
    assembler, buffer = Assembler(), GroupBuffer(size, horizon, None)
    for rows in delivered:
        serial, *columns = np.array(rows).T
        names = ("message", "stream", "agent_id", "group_id", "reward", "done", "interrupted")
        records = make_records(len(rows), obs=(serial[:, None],), **dict(zip(names, columns, strict=True)))
        last = rows is delivered[-1]
        buffer.add(assembler.add(records, [0, 1] if last else []))
        if buffer.full or (last and buffer.size):
            yield buffer.take()


def steps_of(rollout):
    serials, steps = rollout.records.obs[0][:, 0], rollout.steps
    for record, following, *rest in zip(
        steps.record, steps.next_record, steps.reward, rollout.truly_ended, strict=True
    ):
        mates = (set(serials[row[row != ABSENT]]) for row in rollout.mates[[record, following]])
        yield serials[record], (*mates, *rest)


@given(deliveries, st.integers(0, 6), st.integers(1, 4))
def test_mates_and_rewards_equal_those_of_a_plain_model_however_rollouts_fall(deliveries, size, horizon):
    delivered = list(rows_of(deliveries))
    got = dict(step for rollout in rollouts(delivered, size, horizon) for step in steps_of(rollout))
    assert got == plain_model([row for rows in delivered for row in rows])


def test_a_slow_member_gets_each_reward_of_a_fast_one_once_and_outlives_it():
    fast = [(0, {1: (1, reward, "d")}) for reward in (1, 2)]
    messages = [(0, {1: (1, 9, "d"), 2: (1, 9, "d")}), *fast, (0, {1: (1, 4, "t")}), (0, {2: (1, 8, "t")})]
    (rollout,) = rollouts(list(rows_of([messages])), 100, 64)
    assert dict(steps_of(rollout)) == {
        0: ({1}, {1}, 1, False),
        2: ({1}, {1}, 2, False),
        3: ({1}, {1}, 4, False),
        1: ({0}, set(), 15, True),
    }


def test_a_member_that_never_decides_again_does_not_make_the_buffer_grow():
    busy = [[(0, {1: (1, 0, "d")})] * 10] * 20
    sizes = [len(rollout.records) for rollout in rollouts(list(rows_of([[(0, {2: (1, 0, "d")})], *busy])), 5, 1)]
    assert sizes[1:] == [12] * 19
