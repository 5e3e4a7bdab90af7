import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fastagents_trainers.algorithms.on_policy.rollout import SHORTEST_CUT, RolloutBuffer
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.data.experience import CROWD, PATIENCE
from made_records import make_records

record = st.tuples(
    st.integers(0, 1),
    st.sampled_from([0, 1, -1, 2**31 - 1]),
    st.integers(-3, 3),
    st.integers(0, 6),
    st.sampled_from([False, False, True]),
)
deliveries = st.lists(
    st.tuples(st.lists(record, min_size=1, max_size=40), st.lists(st.integers(0, 1), max_size=1)), max_size=8
)


def deliver(assembler, rows, closed, first):
    stream, agent, reward, ending, non_finite = np.array(rows).T
    serials = np.arange(first, first + len(rows), dtype=np.float32)[:, None]
    records = make_records(len(rows), stream=stream, agent_id=agent, reward=reward, done=ending == 0, obs=(serials,))
    return assembler.add(records, closed, non_finite.astype(bool) if non_finite.any() else None)


@given(deliveries)
def test_steps_and_episodes_equal_those_of_a_plain_per_agent_model(deliveries):
    assembler, playing, serial = Assembler(gamma=0.5), {}, 0
    for rows, closed in deliveries:
        got = deliver(assembler, rows, closed, serial)
        steps, episodes, abandoned = [], [], []
        for stream, agent, reward, ending, non_finite in rows:
            first, decision, owed, rewards = serial, None, [], []
            if (stream, agent) in playing:
                first, decision, owed, rewards = playing.pop((stream, agent))
                owed, rewards = [*owed, reward], [*rewards, reward]
                if decision is not None and (ending == 0 or not non_finite):
                    paid = sum(each * 0.5**age for age, each in enumerate(owed))
                    steps.append((decision, serial, first, np.float32(paid), ending == 0))
                if ending == 0:
                    episodes.append((serial, len(rewards), sum(rewards)))
            if ending:
                playing[stream, agent] = (
                    (first, decision, owed, rewards) if non_finite else (first, serial, [], rewards)
                )
            serial += 1
        abandoned += [playing.pop(key)[0] for key in list(playing) if key[0] in closed]

        s = got.steps
        assert list(zip(s.record, s.next_record, s.episode, s.reward, s.done, strict=True)) == steps
        assert list(zip(got.episodes.last_record, got.episodes.length, got.episodes.reward, strict=True)) == episodes
        assert sorted(got.waiting) == sorted(state[1] for state in playing.values() if state[1] is not None)
        assert sorted(got.abandoned) == sorted(abandoned)


@given(deliveries, st.integers(1, 20), st.integers(1, 7), st.sampled_from([None, 1, 3]))
def test_every_step_reaches_exactly_one_rollout_with_its_own_records(deliveries, size, horizon, sequence):
    assembler, buffer, serial, made, trained = Assembler(), RolloutBuffer(size, horizon, sequence), 0, [], []
    for rows, closed in [*deliveries, ([(0, 0, 0, 1, False)], [0, 1])]:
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


def test_a_huge_reward_counts_as_the_largest_ordinary_one_with_its_sign():
    assembler = Assembler()
    assert assembler.add(make_records(3, reward=[0, -1e8, 0.5])).steps.reward.tolist() == [-1, 0.5]
    got = assembler.add(make_records(2, reward=[-1e6, 1e20], group_reward=[0, -1e8], done=[0, 1]))
    assert (got.steps.reward.tolist(), got.steps.group_reward.tolist()) == ([-1e6, 1e6], [0, -1e6])
    assert got.episodes.reward.tolist() == [-0.5]


def speak(assembler, agents, message, stream=0):
    count = len(agents)
    return assembler.add(make_records(count, agent_id=agents, message=[message] * count, stream=[stream] * count))


def test_agents_that_vanish_are_forgotten_and_their_steps_still_train():
    assembler, buffer, vanished, held = Assembler(), RolloutBuffer(10**6, 64, None), 100, []
    for turn in range(100):
        for _ in range(2):
            experience = speak(assembler, turn * vanished + np.arange(vanished), turn * PATIENCE // 4)
            buffer.add(experience)
        held.append(len(experience.waiting))
    assert max(held) <= 5 * vanished + CROWD
    assert len(buffer.take().steps) == 100 * vanished - held[-1]


def test_agents_that_decide_rarely_are_kept():
    few, many = np.arange(1, CROWD + 1), np.arange(1, 3 * CROWD)
    assembler = Assembler()
    speak(assembler, few, 0)
    speak(assembler, many, 0, stream=1)  # a paused player, whose agents are not silent by their own clock
    speak(assembler, [0], 100 * PATIENCE)
    assert len(speak(assembler, few, 100 * PATIENCE).steps) == len(few)
    assert len(speak(assembler, many, 1, stream=1).steps) == len(many)
    speak(assembler, [0], 150 * PATIENCE, stream=1)  # agents of this behavior have come back after longer
    assert len(speak(assembler, many, 150 * PATIENCE, stream=1).steps) == len(many)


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
