"""Takes the gradient steps of `auto` on two cores, where actor and critics share no encoder."""

import copy
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from fastagents_trainers.algorithms.auto.fused import FlatNetworks
from fastagents_trainers.algorithms.auto.networks import Critics
from fastagents_trainers.algorithms.auto.update_step import Minibatch, UpdateStep, statistics
from fastagents_trainers.fused import CriticThread
from fastagents_trainers.networks import ObservationEncoder


class _Ready(NamedTuple):
    minibatch: Minibatch
    encoding: Tensor
    goals: list[Tensor]
    target: Tensor


class Pipeline:
    """While the critics take two steps, the actor takes its one, and the targets of the next two are computed.

    Neither side reads what the other writes, so the result is the same on one core. For that the actor follows a copy
    of the critics from before their two steps.
    """

    def __init__(self, step: UpdateStep, encoder: ObservationEncoder, critics: Critics, precision: torch.dtype) -> None:
        self._step, self._encoder = step, encoder
        self._followed = FlatNetworks(copy.deepcopy(critics.online), precision)
        self._thread = CriticThread()

    def run(self, minibatches: Iterator[Minibatch]) -> list[Tensor]:
        """Returns the `statistics` of each step."""
        seen: list[Tensor] = []
        with self._thread.sharing_cores():
            ready = self._prepare(minibatches)
            while ready:
                self._followed.values.copy_(self._step.online.values)
                upcoming: list[_Ready] = []
                self._thread.run_both(self._act(ready[-1], minibatches, upcoming), self._judge(ready, seen))
                if ready[-1].minibatch.moves_targets:
                    self._step.move_targets()
                ready = upcoming
        return seen

    def _judge(self, ready: list[_Ready], seen: list[Tensor]) -> Iterator[None]:
        for minibatch, encoding, _, target in ready:
            loss, _ = self._step.train_critics(minibatch.batch, encoding, target)
            seen.append(statistics(loss, target, minibatch.batch.real))
            yield

    def _act(self, ready: _Ready, minibatches: Iterator[Minibatch], upcoming: list[_Ready]) -> Iterator[None]:
        minibatch, encoding, goals, _ = ready
        if minibatch.turn is not None:
            self._followed.refresh()
            self._step.train_actor(minibatch, encoding, goals, encoding, self._followed.networks[minibatch.turn])
        upcoming += self._prepare(minibatches)
        yield

    @torch.no_grad()
    def _prepare(self, minibatches: Iterator[Minibatch]) -> list[_Ready]:
        """Takes the minibatches up to the next one that moves the target networks."""
        ready = []
        for minibatch in minibatches:
            encoding, goals = self._encoder.forward(minibatch.batch.obs)
            target = self._step.targets(minibatch.batch, minibatch.returns, encoding, goals)
            ready.append(_Ready(minibatch, encoding, goals, target))
            if minibatch.moves_targets:
                break
        return ready
