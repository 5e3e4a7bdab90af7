"""Takes the gradient steps of `auto` on two cores and without autograd, where the actor is a plain stack of layers.

Two threads of Python hold each other up at every call into torch, so whatever can be is done for many steps at once.
"""

import copy
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import torch
from torch import Tensor

from fastagents_trainers.algorithms.auto.fused import FlatNetworks
from fastagents_trainers.algorithms.auto.networks import Critics
from fastagents_trainers.algorithms.auto.returns import Returns
from fastagents_trainers.algorithms.auto.update_step import Fit, UpdateStep, statistics
from fastagents_trainers.algorithms.base.smoothness import Pairs
from fastagents_trainers.algorithms.off_policy.batch import ReplayBatch
from fastagents_trainers.fused import CriticThread, FlatAdam, stack_of
from fastagents_trainers.networks import Actor

Gathered = tuple[Tensor, ReplayBatch, Returns]  # with its rows in the buffer


class _Round(NamedTuple):
    """Holds two minibatches for the critics. The actor learns from the second."""

    played: tuple[Tensor, ...]
    weights: tuple[Tensor | None, ...]
    targets: tuple[Tensor, ...]
    state: Tensor
    mask: Tensor
    rows: Tensor


class Pipeline:
    """While the critics take a round's two steps, the actor takes its step of the round before, and the next round's
    targets are computed. Neither side reads what the other writes, so the result is the same on one core.

    Build it after loading a checkpoint, as its `FlatAdam` asks.
    """

    def __init__(self, step: UpdateStep, actor: Actor, critics: Critics, rows: int) -> None:
        self._step, self._rows, body = step, rows, actor.network_body
        self._encoder, self._has_actions = body.observation_encoder, bool(actor.spec.action_spec.continuous_size)
        self._adam, self._critic_adam = FlatAdam(step.actor_adam, [step.policy.heads]), FlatAdam(step.critic_adam)
        self._learning, self._playing = (stack_of(body, self._adam, step.policy.heads, n, 1) for n in (rows, 2 * rows))
        self._followed = FlatNetworks(copy.deepcopy(critics.online), step.online.gradient.dtype)
        self._thread = CriticThread()

    def run(
        self, gathered: Iterable[Gathered], turns: Iterator[int | None], pairs_of: Callable[[Tensor], Pairs] | None
    ) -> tuple[int, list[Tensor]]:
        """Takes whole rounds' rows, and each round's `Minibatch.turn`. Returns the steps taken and their statistics."""
        rounds, targets, errors = self._rounds(gathered), list[Tensor](), list[Tensor]()
        acting: Iterable[None] = ()
        with self._thread.sharing_cores():
            upcoming = list(islice(rounds, 1))
            while upcoming:
                ready, fits = upcoming.pop(), list[Fit]()
                preparing = map(upcoming.append, islice(rounds, 1))
                self._thread.run_both(chain(acting, preparing), self._judge(ready, fits))
                self._step.move_targets()
                targets += ready.targets
                errors += [fit.error for fit in fits]
                if self._has_actions:
                    self._followed.values.copy_(self._step.online.values)
                turn = next(turns)
                acting = () if turn is None else self._act(ready, turn, fits[-1].outputs, pairs_of)
            deque(acting, maxlen=0)
        return len(errors), [statistics(torch.cat(errors), torch.cat(targets), None)] if errors else []

    def _judge(self, ready: _Round, fits: list[Fit]) -> Iterator[None]:
        with torch.inference_mode():
            for minibatch in zip(ready.played, ready.weights, ready.targets, strict=True):
                fits.append(self._step.fit_critics(*minibatch))
                self._critic_adam.gradient.copy_(self._step.online.gradient)
                self._critic_adam.step(self._step.rate)
                self._step.online.refresh()
        yield

    def _act(
        self, ready: _Round, turn: int, judged: Tensor, pairs_of: Callable[[Tensor], Pairs] | None
    ) -> Iterator[None]:
        policy = self._step.policy
        with torch.inference_mode():
            if self._has_actions:
                self._followed.refresh()
            outputs, critic = self._learning.forward(ready.state), self._followed.networks[turn]
            self._learning.backward(policy.gradient(outputs, ready.mask, None, ready.state, critic, judged))
        if pairs_of is not None:
            (group,) = self._step.actor_adam.param_groups
            gradients = torch.autograd.grad(
                policy.price_of_changes(pairs_of(ready.rows)), group["params"], materialize_grads=True
            )
            for weight, gradient in zip(group["params"], gradients, strict=True):
                self._adam.gradient_of(weight).add_(gradient)
        self._adam.step(self._step.rate)
        yield

    def _rounds(self, gathered: Iterable[Gathered]) -> Iterator[_Round]:
        """Computes each round's targets when it is asked for."""
        step, size = self._step, self._rows
        for rows, batch, returns in gathered:
            with torch.inference_mode():
                state, following = (self._encoder.forward(obs)[0] for obs in (batch.obs, batch.next_obs))
                x, weights = step.as_played(batch, state)
                played, states, masks = x.split(size), state.split(size), batch.action_mask.split(size)
                by_step = (None,) * len(played) if weights is None else weights.split(size)
                targets = step.scaled(returns)
                columns = following, batch.next_action_mask, returns.discount, targets
                by_round = zip(*(column.split(2 * size) for column in columns), strict=True)
                own_targets, own_rows = targets.split(size), rows.split(size, 1)
            for number, (next_state, mask, discount, target) in enumerate(by_round):
                with torch.inference_mode():
                    target.addcmul_(discount, step.next_values(self._playing.forward(next_state), mask, next_state))
                both, last = slice(2 * number, 2 * number + 2), 2 * number + 1
                yield _Round(played[both], by_step[both], own_targets[both], states[last], masks[last], own_rows[last])
