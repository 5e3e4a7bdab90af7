import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastagents_trainers.assembly import Assembler
from fastagents_trainers.rollout import SHORTEST_CUT, RolloutBuffer
from made_records import make_records

SPOILT = 9
record = st.tuples(
    st.integers(0, 1), st.sampled_from([0, 1, -1, 2**31 - 1]), st.integers(-3, 3), st.integers(0, SPOILT)
)
deliveries = st.lists(
    st.tuples(st.lists(record, min_size=1, max_size=40), st.lists(st.integers(0, 1), max_size=1)), max_size=8
)


def deliver(assembler, rows, closed, first):
    stream, agent, reward, ending = np.array(rows).T
    serials = np.arange(first, first + len(rows), dtype=np.float32)[:, None]
    records = make_records(len(rows), stream=stream, agent_id=agent, reward=reward, done=ending == 0, obs=(serials,))
    return assembler.add(records, closed, spoilt=ending == SPOILT)


@given(deliveries)
def test_steps_and_episodes_equal_those_of_a_plain_per_agent_model(deliveries):
    assembler, playing, serial = Assembler(), {}, 0
    for rows, closed in deliveries:
        got = deliver(assembler, rows, closed, serial)
        steps, episodes, abandoned = [], [], []
        for stream, agent, reward, ending in rows:
            if ending == SPOILT:
                abandoned += playing.pop((stream, agent), [])[:1]
            elif (stream, agent) in playing:
                first, previous, length, total = playing.pop((stream, agent))
                steps.append((previous, serial, first, reward, ending == 0))
                state = (first, serial, length + 1, total + reward)
                if ending == 0:
                    episodes.append(state[2:])
            else:
                state = (serial, serial, 0, 0)
            if 0 < ending < SPOILT:
                playing[stream, agent] = state
            serial += 1
        abandoned += [playing.pop(key)[0] for key in list(playing) if key[0] in closed]

        s = got.steps
        assert list(zip(s.record, s.next_record, s.episode, s.reward, s.done, strict=True)) == steps
        assert list(zip(got.episodes.length, got.episodes.reward, strict=True)) == episodes
        assert sorted(got.waiting) == sorted(state[1] for state in playing.values())
        assert sorted(got.abandoned) == sorted(abandoned)


@given(deliveries, st.integers(1, 20), st.integers(1, 7), st.sampled_from([None, 1, 3]))
def test_every_step_reaches_exactly_one_rollout_with_its_own_records(deliveries, size, horizon, sequence):
    assembler, buffer, serial, made, trained = Assembler(), RolloutBuffer(size, horizon, sequence), 0, [], []
    for rows, closed in [*deliveries, ([(0, 0, 0, 1)], [0, 1])]:
        experience = deliver(assembler, rows, closed, serial)
        serial += len(rows)
        made += zip(experience.steps.record, experience.steps.next_record, strict=True)
        buffer.add(experience)
        if buffer.full or (len(closed) == 2 and buffer.size):
            announced, rollout = buffer.size, buffer.take()
            steps, serials = rollout.steps, rollout.records.obs[0][:, 0]
            trained += zip(serials[steps.record], serials[steps.next_record], strict=True)
            assert rollout.sequences.size == announced
            assert rollout.sequences[rollout.real].tolist() == list(range(len(steps)))
            goes_on = np.flatnonzero(~rollout.cut)
            assert (steps.next_record[goes_on] == steps.record[goes_on + 1]).all()
            assert np.diff(np.flatnonzero(rollout.cut), prepend=-1).max() <= horizon
            assert (steps.episode[rollout.sequences] == steps.episode[rollout.sequences[:, :1]]).all()
    assert sorted(trained) == sorted(made)


def lock_step(agents, messages):
    return Assembler().add(make_records(agents * messages, agent_id=np.tile(np.arange(agents), messages)))


def test_a_long_unfinished_trajectory_is_cut_for_an_update():
    buffer = RolloutBuffer(100, 1000, None)
    buffer.add(lock_step(agents=2, messages=61))
    assert buffer.full
    assert np.flatnonzero(buffer.take().cut).tolist() == [59, 119]


def test_many_agents_do_not_shrink_trajectories_to_a_few_steps():
    short, long = RolloutBuffer(100, 1000, None), RolloutBuffer(100, 1000, None)
    short.add(lock_step(agents=50, messages=SHORTEST_CUT))
    long.add(lock_step(agents=50, messages=SHORTEST_CUT + 1))
    assert (short.size, long.size) == (0, 50 * SHORTEST_CUT)


def test_padding_counts_toward_the_buffer():
    buffer = RolloutBuffer(15, 64, 8)
    buffer.add(Assembler().add(make_records(6, done=[0, 0, 1, 0, 0, 1])))
    assert (buffer.size, buffer.full) == (16, True)


def test_a_game_is_decided_only_when_the_whole_group_has_ended_uninterrupted():
    records = make_records(
        9,
        message=[0, 0, 0, 0, 1, 1, 2, 2, 2],
        agent_id=[1, 2, 3, 4, 1, 2, 2, 3, 4],
        group_id=[7, 7, 7, 0, 7, 7, 7, 7, 0],
        done=[0, 0, 0, 0, 1, 0, 1, 1, 1],
        interrupted=[0, 0, 0, 0, 0, 0, 0, 0, 1],
    )
    assert Assembler().add(records).episodes.decided.tolist() == [False, True, True, False]
