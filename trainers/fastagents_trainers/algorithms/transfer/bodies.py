"""Carries over the encoders and trunks that all networks are built from."""

from torch import nn

from fastagents_comms.specs import ObservationType
from fastagents_trainers.algorithms.transfer.axes import NEW, Axis, Part
from fastagents_trainers.algorithms.transfer.donor import Donor, place
from fastagents_trainers.networks import MLP, Body, Memory, ObservationEncoder
from fastagents_trainers.networks.goals import GoalMLP
from fastagents_trainers.networks.images import ConvEncoder, ResNetEncoder
from fastagents_trainers.networks.observations import ATTENTION_WIDTH
from fastagents_trainers.networks.vectors import VectorEncoder

NOTHING = Axis.resized(0, 0)


def carry_body(donor: Donor, body: Body, actions: Axis = NOTHING) -> Axis:
    """Returns the axis of the body's output, as the other functions here do for theirs."""
    encoding, goals = carry_encoder(donor, body.observation_encoder)
    if isinstance(body.stack, GoalMLP):
        features = _goal_stack(donor, body.stack, encoding + actions, goals)
    else:
        features = carry_mlp(donor, body.stack, encoding + actions)
    return carry_memory(donor, body, body.lstm, features)


def carry_mlp(donor: Donor, stack: MLP, inputs: Axis) -> Axis:
    donor.expect_none(stack.seq_layers, f"{2 * len(stack.layers)}.weight")
    return donor.stack(stack.layers, inputs)


def carry_memory(donor: Donor, owner: nn.Module, memory: Memory | None, features: Axis) -> Axis:
    if memory is not None:
        return donor.memory(memory, features)
    donor.expect_none(owner, "lstm.lstm.weight_hh_l0")
    return features


def carry_encoder(donor: Donor, encoder: ObservationEncoder) -> tuple[Axis, Axis]:
    """Returns the axes of the whole encoding and of the goals."""
    old_sensors, matches, home = donor.changes.before.observation_specs, donor.changes.sensors, donor.names[encoder]
    old_names = [f"{home}.processors.{at}" for at in range(len(old_sensors))]
    old_sizes = [_encoded_size(donor, sensor.shape, name) for sensor, name in zip(old_sensors, old_names, strict=True)]
    for processor, (source, _) in zip(encoder.processors, matches, strict=True):
        if source is not None:
            donor.redirect(processor, old_names[source])
    parts: dict[int, Part] = {}
    for at, processor in encoder.fixed.items():
        source, values = matches[at]
        if source is None:
            parts[at] = None, Axis.resized(0, processor.size)
        elif isinstance(processor, VectorEncoder):
            if processor.normalizer is None:
                donor.expect_none(processor, "normalizer.running_mean")
            else:
                donor.normalizer(processor.normalizer, values)
            parts[at] = source, values
        else:
            parts[at] = source, _image(donor, processor, values, old_sizes[source])
    own = Axis.gathered(list(parts.values()), old_sizes)
    # A checkpoint of mlagents-learn does not say which sensors were goals, so those that are now count.
    old_goals = {
        at
        for at, sensor in enumerate(old_sensors)
        if sensor.observation_type == ObservationType.GOAL_SIGNAL
        or (not sensor.name and at in (parts[goal][0] for goal in encoder.goals))
    }
    goals = [(source if source in old_goals else None, axis) for source, axis in (parts[at] for at in encoder.goals)]
    goal_sizes = [size * (at in old_goals) for at, size in enumerate(old_sizes)]
    return own + _attention(donor, encoder, own), Axis.gathered(goals, goal_sizes)


def _encoded_size(donor: Donor, shape: tuple[int, ...], name: str) -> int:
    if len(shape) < 3:
        return shape[0] if len(shape) == 1 else 0
    return len(donor.saved.get(f"{name}.dense.0.bias", donor.saved.get(f"{name}.dense.bias", ())))


def _image(donor: Donor, encoder: ConvEncoder | ResNetEncoder, channels: Axis, old_size: int) -> Axis:
    convolutions = [module for module in encoder.modules() if isinstance(module, nn.Conv2d)]
    (last,) = (module for module in encoder.modules() if isinstance(module, nn.Linear))
    if convolutions:
        donor.layer(convolutions[0], channels)
        for convolution in convolutions[1:]:
            donor.is_whole &= donor.copy_fitting(convolution)
        donor.layer(last, Axis.resized(last.in_features, last.in_features))
    else:
        pixels = last.in_features // len(channels)
        planes = [(None if source == NEW else source, Axis.resized(pixels, pixels)) for source in channels.sources]
        donor.layer(last, Axis.gathered(planes, [pixels] * channels.old_size))
    return Axis.resized(old_size, encoder.size)


def _attention(donor: Donor, encoder: ObservationEncoder, own: Axis) -> Axis:
    old_width = ATTENTION_WIDTH * any(len(sensor.shape) == 2 for sensor in donor.changes.before.observation_specs)
    kept = {at: embedding for at, embedding in encoder.entities.items() if donor.changes.sensors[at][0] is not None}
    if encoder.rsa is None or not kept:
        return Axis((NEW,) * (0 if encoder.rsa is None else ATTENTION_WIDTH), old_width)
    donor.is_whole &= donor.copy_fitting(encoder.rsa)
    if encoder.x_self_encoder is not None and own.old_size:
        donor.stack(encoder.x_self_encoder.layers, own)
    for at, embedding in kept.items():
        own_share = Axis.resized(ATTENTION_WIDTH * bool(own.old_size), embedding.own_size)
        donor.stack(embedding.self_ent_encoder.layers, own_share + donor.changes.sensors[at][1])
    return Axis.resized(old_width, ATTENTION_WIDTH)


def _goal_stack(donor: Donor, stack: GoalMLP, inputs: Axis, goals: Axis) -> Axis:
    """A stack that had no goal before gets its last layer's weights as the same answer to every goal."""
    hyper, plain_name = stack.hyper, f"{donor.names[stack]}.seq_layers"
    first, second, maker = hyper.layers
    had_goal = f"{plain_name}.0.weight" not in donor.saved
    if not had_goal:
        donor.redirect(stack.layers, plain_name)
    inputs, bias = donor.stack(stack.plain, inputs), donor.find(hyper, "bias")
    old = donor.find(maker, "bias") if had_goal else donor.find(hyper)
    units = Axis.resized(0 if bias is None else len(bias), hyper.width)
    if bias is None or old is None or old.numel() != inputs.old_size * len(bias):
        donor.is_whole = False
        return units
    by_unit = maker.weight.view(hyper.inputs, hyper.width, -1).transpose(0, 1)
    if had_goal and (old_weight := donor.find(maker)) is not None:
        donor.layer(second, donor.layer(first, goals), units.with_copies())
        place(by_unit, old_weight.view(inputs.old_size, len(bias), -1).transpose(0, 1), units, inputs, units)
        old = old.view(inputs.old_size, -1).T
    else:
        by_unit[: len(bias)] = 0
    place(maker.bias.view(hyper.inputs, -1).T, old, units, inputs)
    place(hyper.bias, bias, units)
    return units
