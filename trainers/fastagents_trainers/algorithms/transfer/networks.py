"""Carries over each kind of network that a trainer saves."""

from collections.abc import Mapping
from itertools import accumulate
from math import sqrt

import torch
from torch import Tensor, nn
from torch.optim import Adam

from fastagents_trainers.algorithms.auto.networks import Critics
from fastagents_trainers.algorithms.dqn.networks import QActor
from fastagents_trainers.algorithms.poca.critic import GroupCritic
from fastagents_trainers.algorithms.sac.networks import TwinQ
from fastagents_trainers.algorithms.transfer.axes import NEW, Axis
from fastagents_trainers.algorithms.transfer.bodies import NOTHING, carry_body, carry_encoder, carry_memory, carry_mlp
from fastagents_trainers.algorithms.transfer.donor import Donor, place, take
from fastagents_trainers.algorithms.transfer.matching import GameChanges
from fastagents_trainers.networks import Actor, Body, Critic, SharedActorCritic, ValueHeads
from fastagents_trainers.networks.attention import HEADS
from fastagents_trainers.networks.continuous import ContinuousHead
from fastagents_trainers.networks.discrete import DiscreteHead
from fastagents_trainers.signals.curiosity import CuriosityNetwork
from fastagents_trainers.signals.gail import Discriminator

RARITY = 3.0  # a new choice's logit lies this far below the mean of its branch: it is tried, but seldom
_ONE = Axis.resized(1, 1)


def carry_modules(
    modules: Mapping[str, nn.Module | Adam],
    saved: Mapping[str, Mapping[str, Tensor]],
    changes: GameChanges,
    signals: Axis,
) -> dict[str, bool]:
    """Fills a trainer's networks, and returns for each key whether all of it was carried over. Adam starts afresh.

    The policy keeps what fits in any case. Another network that does not fit is left as it was.
    `signals` maps the reward signals to the saved ones.
    """
    policy = modules["Policy"]
    assert isinstance(policy, Actor)
    whole = {"Policy": carry_policy(policy, saved["Policy"], changes)}
    for key, network in modules.items():
        if key == "Policy" or isinstance(network, Adam):
            continue
        if network is policy:  # a shared critic
            whole[key] = whole["Policy"] and any(name.startswith("value_heads.") for name in saved["Policy"])
            continue
        fresh = {name: tensor.clone() for name, tensor in network.state_dict().items()}
        donor = Donor(network, saved.get(key, {}), changes)
        with torch.no_grad():
            _carry(donor, network, policy, saved["Policy"], signals)
        whole[key] = donor.is_whole
        if not donor.is_whole:
            network.load_state_dict(fresh)
    return whole


@torch.no_grad()
def carry_policy(actor: Actor, saved: Mapping[str, Tensor], changes: GameChanges) -> bool:
    """Returns whether every layer has found its old self."""
    _actor(donor := Donor(actor, saved, changes), actor)
    return donor.is_whole


def _carry(donor: Donor, network: nn.Module, policy: Actor, saved_policy: Mapping[str, Tensor], signals: Axis) -> None:
    match network:
        case Actor():
            _actor(donor, network)
        case Critic():
            _value_heads(donor, network.value_heads, carry_body(donor, network.network_body))
        case TwinQ():
            blend = _choice_blend(donor.changes, at_least_one=True)
            for q in (network.q1_network, network.q2_network):
                _value_heads(donor, q.value_heads, carry_body(donor, q.network_body, donor.changes.continuous), blend)
        case GroupCritic():
            _group_critic(donor, network)
        case Critics():  # they read the policy's encoding
            encoder = policy.network_body.observation_encoder
            encoding, _ = carry_encoder(Donor(policy, saved_policy, donor.changes), encoder)
            _auto_critics(donor, network, encoding, signals)
        case CuriosityNetwork():
            _curiosity(donor, network)
        case Discriminator():
            _discriminator(donor, network)
        case nn.ModuleDict() if all(isinstance(body, Body) for body in network.values()):
            for body in network.values():
                assert isinstance(body, Body)
                carry_body(donor, body)
        case _:
            donor.is_whole = not donor.changes and donor.copy_fitting(network)


def _actor(donor: Donor, actor: Actor) -> None:
    features, heads = carry_body(donor, actor.network_body), actor.action_model
    if heads.continuous is not None:
        _continuous(donor, heads.continuous, features)
    if heads.discrete is not None:
        _discrete(donor, heads.discrete, features, 0.0 if isinstance(actor, QActor) else RARITY)
    if isinstance(actor, SharedActorCritic):
        _value_heads(donor, actor.value_heads, features)
    if isinstance(actor, QActor):
        _value_heads(donor, actor.shares, features, _choice_blend(donor.changes))


def _continuous(donor: Donor, head: ContinuousHead, features: Axis) -> None:
    """A new action starts around 0, with the mean deviation of the old ones."""
    actions = donor.changes.continuous
    head.mu.weight[actions.added] = 0
    if not actions.old_size:
        return
    donor.layer(head.mu, features, actions)
    if isinstance(head.log_sigma, nn.Linear):
        donor.layer(head.log_sigma, features, _blend(actions))
    elif (old := donor.find(head, "log_sigma")) is not None:
        head.log_sigma.copy_(old @ _blend(actions).T)
    else:
        donor.is_whole = False


def _discrete(donor: Donor, head: DiscreteHead, features: Axis, rarity: float) -> None:
    """A new branch mostly takes choice 0, which in Unity's examples does nothing."""
    home, count = donor.names[head], len(donor.changes.before.action_spec.discrete_branches)
    for layer, (source, choices) in zip(head.layers, donor.changes.branches, strict=True):
        if source is not None:
            donor.redirect(layer, f"{home}.branches.{source}")
            donor.layer(layer, features, _blend(choices))
        elif count and not rarity:  # action values start at those of an average old choice
            donor.redirect(layer, f"{home}.branches.0")
            donor.layer(layer, features, _blend(Axis((NEW,) * len(choices), donor.units(layer).old_size)))
        else:
            layer.weight.zero_()
            layer.bias.zero_()
        layer.bias[choices.added[source is None :]] -= rarity


def _value_heads(donor: Donor, heads: ValueHeads, features: Axis, blend: Tensor | None = None) -> None:
    for layer in heads.layers:
        if donor.find(layer) is not None:  # or else its reward signal is new
            donor.layer(layer, features, blend)


def _blend(axis: Axis) -> Tensor:
    """Returns the matrix that keeps the old positions, and gives a new one the mean of them."""
    matrix = take(torch.eye(axis.old_size), axis, 0)
    matrix[axis.added] = 1 / max(axis.old_size, 1)
    return matrix


def _choice_blend(changes: GameChanges, *, at_least_one: bool = False) -> Tensor:
    """Returns `_blend` for all choices, in which one that joins an old branch gets that branch's mean."""
    choices, old_sizes = changes.choices, changes.before.action_spec.discrete_branches
    if at_least_one and not (len(choices) and choices.old_size):
        return _blend(Axis((NEW,) * max(len(choices), 1), max(choices.old_size, 1)))
    matrix, starts = _blend(choices), [0, *accumulate(old_sizes)]
    row = 0
    for source, axis in changes.branches:
        rows = matrix[row : (row := row + len(axis))]
        if source is not None:
            rows.zero_()[:, starts[source] : starts[source + 1]] = _blend(axis)
    return matrix


def _group_critic(donor: Donor, critic: GroupCritic) -> None:
    body, changes = critic.network_body, donor.changes
    (plain,), (acting,) = body.obs_encoder.self_ent_encoder.layers, body.obs_action_encoder.self_ent_encoder.layers
    if (largest := donor.find(body, "_current_max_agents")) is None:  # the critic of another algorithm
        donor.is_whole = False
        return
    body._current_max_agents.copy_(largest)
    (encoding, _), units, attention = carry_encoder(donor, body.observation_encoder), donor.units(plain), body.self_attn
    donor.layer(plain, encoding, units.with_copies())
    donor.layer(acting, encoding + changes.continuous + changes.choices, units.with_copies())
    by_head = Axis.resized(units.old_size // HEADS, len(units) // HEADS) * HEADS
    for layer in (attention.fc_q, attention.fc_k, attention.fc_v):
        donor.layer(layer, units, by_head)
    for tensor in attention.fc_q.parameters():  # scores are divided by the root of the width
        tensor.mul_(sqrt(len(units) / units.old_size))[by_head.added] = 0
    donor.layer(attention.fc_out, by_head, units.with_copies())
    features = carry_memory(donor, body, body.lstm, carry_mlp(donor, body.linear_encoder, units))
    _value_heads(donor, critic.value_heads, features + _ONE)  # the last input is the group's size


def _auto_critics(donor: Donor, critics: Critics, encoding: Axis, signals: Axis) -> None:
    if (mean := donor.find(critics, "mean")) is None or len(mean) != signals.old_size:
        donor.is_whole = False
        return
    for name, scale in critics.named_buffers(recurse=False):
        if (old := donor.find(critics, name)) is not None:
            place(scale, old, signals)
    recalled = NOTHING if critics.lstm is None else donor.memory(critics.lstm, encoding)
    outputs = torch.block_diag(torch.ones(1, 1), _choice_blend(donor.changes))  # a value, then the advantages
    blend = torch.kron(take(torch.eye(signals.old_size), signals, 0), outputs)
    for group in (critics.online, critics.target):
        for network in group:
            *hidden, head = _linears(network)
            if donor.find(head) is None:  # the first continuous action brings a second network
                donor.redirect(network, f"{donor.names[group]}.0")
            axis = encoding + recalled + donor.changes.continuous
            for layer in hidden:
                units = donor.units(layer)
                axis = donor.layer(layer, axis, units.with_copies() if units.old_size else None)
            donor.layer(head, axis, blend)


def _curiosity(donor: Donor, network: CuriosityNetwork) -> None:
    changes, state = donor.changes, carry_body(donor, network._state_encoder)
    hidden = donor.stack(_linears(network.inverse_model_action_encoding), state * 2)
    if network.continuous_action_prediction is not None and changes.continuous.old_size:
        donor.layer(network.continuous_action_prediction, hidden, changes.continuous)
    if network.discrete_action_prediction is not None and changes.choices.old_size:
        donor.layer(network.discrete_action_prediction, hidden, _choice_blend(changes))
    donor.stack(_linears(network.forward_model_next_state_prediction), state + changes.continuous + changes.choices)


def _discriminator(donor: Donor, network: Discriminator) -> None:
    actions = donor.changes.continuous + donor.changes.choices + _ONE  # the last is `done`
    code = carry_body(donor, network.encoder, actions if network.use_actions else NOTHING)
    donor.stack(_linears(network._estimator), donor.layer(network._z_mu_layer, code) if network.use_vail else code)
    for name, ours in network.named_parameters(recurse=False):
        if (old := donor.find(network, name)) is not None:
            ours.copy_(old)


def _linears(network: nn.Module) -> list[nn.Linear]:
    return [module for module in network.modules() if isinstance(module, nn.Linear)]
