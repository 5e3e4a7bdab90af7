"""Rewards that arrive beside spoilt observations reach every algorithm."""

import numpy as np
import pytest

from fastagents_trainers.algorithms.on_policy.rollout import RolloutBuffer
from fastagents_trainers.algorithms.poca.rollout import GroupBuffer
from fastagents_trainers.algorithms.registry import ALGORITHMS
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.settings import MemorySettings
from made_records import make_records, vector_spec
from replay_games import make_trainer, tensors_of

SPEC = vector_spec(branches=[2])


def test_a_penalty_beside_a_spoilt_observation_is_counted_and_ends_the_last_sound_step():
    records = make_records(4, reward=[0, 1, 0.5, -4], done=[0, 0, 0, 1], interrupted=[0, 0, 0, 1])
    got, buffer = Assembler(gamma=0.5).add(records, non_finite=np.array([0, 0, 1, 1], bool)), RolloutBuffer(1, 64, None)
    assert (got.episodes.reward.tolist(), got.episodes.length.tolist()) == ([-2.5], [3])
    buffer.add(got)
    rollout = buffer.take()
    assert (rollout.steps.reward.tolist(), rollout.truly_ended.tolist()) == ([1, -1.5], [False, True])


def test_mates_share_the_reward_of_a_spoilt_record_and_never_see_it():
    records = make_records(
        6,
        message=[0, 0, 1, 1, 2, 2],
        agent_id=[0, 1] * 3,
        group_id=[1] * 6,
        reward=[0, 0, 0, -1, 0, -2],
        done=[0, 0, 0, 0, 1, 1],
    )
    buffer = GroupBuffer(1, 64, None)
    buffer.add(Assembler().add(records, non_finite=np.arange(6) == 3))
    rollout = buffer.take()
    assert (rollout.steps.record.tolist(), rollout.steps.reward.tolist()) == ([0, 2, 1], [0, -3, -3])
    assert rollout.mates[2].tolist() == [1]


@pytest.mark.parametrize(
    ("kind", "memory"),
    [(kind, memory) for kind in ALGORITHMS for memory in (False, True) if (kind, memory) != ("dqn", True)],
)
def test_training_reads_the_rewards_of_spoilt_records_but_not_their_observations(kind, memory):
    def weights(seen, paid):
        network = {"normalize": True, "memory": MemorySettings(sequence_length=4, memory_size=4) if memory else None}
        pace = {"steps_per_update": 8} if ALGORITHMS[kind].off_policy else {}
        trainer = make_trainer(kind, SPEC, {"buffer_size": 64, **pace}, network)
        assembler, rng, step = Assembler(0.9), np.random.default_rng(0), 0
        for turn in range(4):
            non_finite, done = rng.random(120) < 0.25, rng.random(120) < 0.2
            columns = {"agent_id": np.arange(120) % 3, "message": 40 * turn + np.arange(120) // 3, "done": done}
            records = make_records(120, SPEC, trainer.actor.memory_size, turn, group_id=[1] * 120, **columns)
            records.obs[0][non_finite & ~done], records.reward[non_finite] = seen, paid
            experience = assembler.add(records, non_finite=non_finite)
            step += len(experience.steps)
            trainer.add(experience)
            if trainer.due(step):
                trainer.update(trainer.take(), step)
        return np.concatenate([tensor.numpy().ravel() for tensor in tensors_of(trainer).values()])

    usual = weights(seen=0, paid=0)
    np.testing.assert_array_equal(weights(seen=1000, paid=0), usual)
    assert not np.allclose(weights(seen=0, paid=-1), usual)
