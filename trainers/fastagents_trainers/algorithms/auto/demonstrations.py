"""Turns recorded play into steps for the replay buffer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastagents_comms.specs import Demonstrations
from fastagents_trainers.algorithms.off_policy.store import Layout
from fastagents_trainers.data.experience import Episodes, Experience, Records, Steps


def as_experience(recorded: Demonstrations, layout: Layout) -> Experience:
    """A recording keeps no masks, so every choice is allowed. Nor does it tell a time limit from an end."""
    count, at, actions = len(recorded.obs[0]), recorded.record, recorded.spec.action_spec

    def zeros(*shape: int, dtype: type = np.float32) -> NDArray[Any]:
        return np.zeros((count, *shape), dtype)

    records = Records(
        stream=zeros(dtype=np.int64),
        message=np.arange(count, dtype=np.int64),
        agent_id=zeros(dtype=np.int32),
        group_id=zeros(dtype=np.int32),
        reward=zeros(),
        group_reward=zeros(),
        done=zeros(dtype=np.bool_),
        interrupted=zeros(dtype=np.bool_),
        obs=tuple(_stored(*sensor) for sensor in zip(recorded.obs, layout.byte_images, strict=True)),
        action_mask=~zeros(sum(actions.discrete_branches), dtype=np.bool_),
        continuous=zeros(actions.continuous_size),
        discrete=zeros(actions.discrete_size, dtype=np.int64),
        log_probs=zeros(0),
        memory=zeros(layout.memory_size),
        version=zeros(dtype=np.int64),
    )
    records.continuous[at], records.discrete[at] = recorded.continuous, recorded.discrete
    begins = np.concatenate(([True], recorded.done[:-1] | (np.diff(at) != 1)))
    episode, nothing = np.maximum.accumulate(at * begins), np.empty(0, np.int64)
    reward, done = recorded.reward, recorded.done
    steps = Steps(at, at + 1, episode, reward, np.zeros_like(reward), done, np.zeros_like(done))
    episodes = Episodes(nothing, nothing, nothing, np.empty(0), np.empty(0), reward[:0], done[:0])  # none is counted
    return Experience(0, records, steps, episodes, nothing, np.unique(episode))


def _stored(sensor: NDArray[Any], as_bytes: bool) -> NDArray[Any]:
    """An image may have been recorded with other compression than the game uses now."""
    if as_bytes == (sensor.dtype == np.uint8):
        return sensor
    return np.asarray((sensor * 255).round().clip(0, 255), np.uint8) if as_bytes else sensor / np.float32(255)
