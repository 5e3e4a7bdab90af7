"""Specs and records for tests that drive a trainer without players."""

from dataclasses import replace

import numpy as np

from fastagents_comms.specs import ActionSpec, BehaviorSpec, DimensionProperty, ObservationSpec, ObservationType
from fastagents_trainers.data.experience import Records


def vector_spec(sizes=(3,), continuous=0, branches=()):
    sensors = [ObservationSpec((n,), (DimensionProperty.NONE,), ObservationType.DEFAULT, f"v{n}") for n in sizes]
    return BehaviorSpec(sensors, ActionSpec(continuous, tuple(branches)))


def make_records(count, spec=None, memory_size=0, seed=0, **columns):
    """Random decisions of one agent in one stream, with the given columns put in their place."""
    spec, rng = spec or vector_spec(continuous=1), np.random.default_rng(seed)
    actions = spec.action_spec
    blank = Records(
        stream=np.zeros(count, np.int64),
        message=np.arange(count),
        agent_id=np.zeros(count, np.int32),
        group_id=np.zeros(count, np.int32),
        reward=rng.standard_normal(count, np.float32),
        group_reward=np.zeros(count, np.float32),
        done=np.zeros(count, bool),
        interrupted=np.zeros(count, bool),
        obs=tuple(rng.standard_normal((count, *s.shape), np.float32) for s in spec.observation_specs),
        action_mask=np.ones((count, sum(actions.discrete_branches)), bool),
        continuous=rng.standard_normal((count, actions.continuous_size), np.float32),
        discrete=rng.integers(0, np.array(actions.discrete_branches, int), (count, actions.discrete_size)),
        log_probs=-rng.uniform(0.6, 1.6, (count, actions.continuous_size + actions.discrete_size)).astype(np.float32),
        memory=np.zeros((count, memory_size), np.float32),
        version=np.zeros(count, np.int64),
    )
    typed = {k: v if k == "obs" else np.asarray(v, getattr(blank, k).dtype) for k, v in columns.items()}
    return replace(blank, **typed)
