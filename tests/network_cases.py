"""Made-up behaviors and data for the tests of networks, graphs and signals."""

import torch

from fastagents_comms.specs import ActionSpec, BehaviorSpec, DimensionProperty, ObservationSpec, ObservationType
from fastagents_trainers.networks import Actor
from fastagents_trainers.settings import MemorySettings, NetworkSettings


def behavior(shapes, continuous=0, branches=(), goals=()):
    sensors = [
        ObservationSpec(
            shape=shape,
            dimension_property=(DimensionProperty.UNSPECIFIED,) * len(shape),
            observation_type=ObservationType.GOAL_SIGNAL if index in goals else ObservationType.DEFAULT,
            name=f"Sensor{index}",
        )
        for index, shape in enumerate(shapes)
    ]
    return BehaviorSpec(sensors, ActionSpec(continuous, tuple(branches)))


def network(**keys):
    return NetworkSettings(**{"hidden_units": 8, **keys})


MEMORY = MemorySettings(sequence_length=3, memory_size=6)
EVERY_SENSOR = [(3,), (4, 2), (2, 6, 5), (0,), (2,), (1, 3)]
# name: (spec, settings, squashed)
CASES = {
    "continuous": (behavior([(4,), (3,)], 2), network(normalize=True), False),
    "squashed": (behavior([(4,)], 3), network(), True),
    "one_branch": (behavior([(4,)], 0, [3]), network(num_layers=0), False),
    "even_branches": (behavior([(4,)], 0, [3, 3]), network(), False),
    "uneven_branches": (behavior([(4,)], 0, [2, 5, 1]), network(), False),
    "hybrid": (behavior([(4,)], 1, [3, 2]), network(), False),
    "empty_vector": (behavior([(0,), (1, 3, 3)], 1), network(normalize=True, vis_encode_type="fully_connected"), False),
    "simple": (behavior([(3, 20, 25), (2,)], 0, [4]), network(), False),
    "nature_cnn": (behavior([(1, 36, 45)], 2), network(vis_encode_type="nature_cnn"), False),
    "resnet": (behavior([(2, 15, 24)], 2), network(vis_encode_type="resnet"), False),
    "match3": (behavior([(2, 5, 7), (1, 6, 5)], 0, [4]), network(vis_encode_type="match3"), False),
    "entities_alone": (behavior([(0,), (5, 3)], 2), network(), False),
    "entities": (behavior([(5, 3), (2,), (2, 4)], 2), network(), False),
    "goal": (behavior([(2,), (3,)], 2, goals=[0]), network(num_layers=1), False),
    "goal_unconditioned": (behavior([(2,), (3,)], 2, goals=[0]), network(goal_conditioning_type="none"), False),
    "memory": (behavior([(4,)], 0, [3]), network(memory=MEMORY), False),
    "all_but_memory": (
        behavior(EVERY_SENSOR, 2, [3, 2], goals=[2, 4]),
        network(normalize=True, vis_encode_type="match3"),
        True,
    ),
    "everything": (
        behavior(EVERY_SENSOR, 2, [3, 2], goals=[2, 4]),
        network(normalize=True, vis_encode_type="match3", memory=MEMORY, num_layers=3),
        False,
    ),
}


def random_obs(spec, rows, as_bytes=False):
    """The first row has no entities, and the others have some."""
    obs = []
    for sensor in spec.observation_specs:
        if len(sensor.shape) == 3:
            image = torch.randint(256, (rows, *sensor.shape), dtype=torch.uint8)
            obs.append(image if as_bytes else image / 255)
            continue
        obs.append(torch.randn(rows, *sensor.shape) * 2 + 1)
        if len(sensor.shape) == 2:
            obs[-1] *= torch.rand(rows, sensor.shape[0], 1) < 0.7
            obs[-1][0] = 0
    return obs


def random_actions(spec, rows):
    actions = spec.action_spec
    discrete = torch.rand(rows, len(actions.discrete_branches)) * torch.tensor(actions.discrete_branches)
    return torch.rand(rows, actions.continuous_size) * 2 - 1, discrete.long()


def random_masks(spec, rows):
    """The last row allows nothing."""
    masks = (torch.rand(rows, sum(spec.action_spec.discrete_branches)) < 0.7).float()
    masks[-1] = 0
    return masks


def trained_actor(name):
    """An actor in which no bias is zero and no normaliser is fresh."""
    actor = Actor(*CASES[name])
    actor.update_normalizers(random_obs(actor.spec, 20))
    with torch.no_grad():
        for parameter in actor.parameters():
            if parameter.requires_grad:
                fan_in = parameter[0].numel() if parameter.dim() > 1 else 4
                parameter += torch.randn_like(parameter) * 0.5 / fan_in**0.5
    return actor
