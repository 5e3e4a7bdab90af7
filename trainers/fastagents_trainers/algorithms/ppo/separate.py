"""Takes PPO's gradient step through autograd on the CPU, with the actor and a critic of its own each on a thread."""

from collections.abc import Iterator
from typing import Literal

from torch import Tensor
from torch.optim import Adam

from fastagents_trainers.algorithms.base.smoothness import Pairs
from fastagents_trainers.algorithms.on_policy import maths
from fastagents_trainers.algorithms.on_policy.batch import Inputs, RolloutBatch
from fastagents_trainers.algorithms.on_policy.update_step import Rates, Tagged, Targets, evaluate, with_smoothness
from fastagents_trainers.fused import CriticThread
from fastagents_trainers.networks import Actor, Critic
from fastagents_trainers.networks.optimizer import set_rate


class SeparateStep:
    """Serves the networks that `FusedStep` cannot: those with images, attention or a hypernetwork."""

    def __init__(self, actor: Actor, critic: Critic, optimizer: Adam, smoothness: float) -> None:
        self._actor, self._critic, self._optimizer, self._smoothness = actor, critic, optimizer, smoothness
        self._thread = CriticThread()

    def steps(
        self,
        batch: RolloutBatch,
        targets: Targets,
        rates: Rates,
        minibatches: Tensor,
        only: Literal["actor", "critic"] | None = None,
    ) -> Iterator[Tagged]:
        """Adam passes over the network that `only` leaves out, since that has no gradient."""
        set_rate(self._optimizer, rates.learning_rate)
        for sequences in minibatches:
            inputs, length, losses = batch.inputs(sequences), batch.sequence_length, Tagged()
            rows = targets.of(inputs.steps, sequences)
            pairs = batch.pairs(inputs) if self._smoothness and only != "critic" else None
            acting = self._act(inputs, rows, length, rates, pairs, losses)
            judging = self._judge(inputs, rows, length, losses)
            self._optimizer.zero_grad()
            if only is None:
                with self._thread.sharing_cores():
                    self._thread.run_both(acting, judging)
            else:
                next(acting if only == "actor" else judging)
            self._optimizer.step()
            yield losses

    def _act(
        self, inputs: Inputs, rows: Targets, length: int, rates: Rates, pairs: Pairs | None, losses: Tagged
    ) -> Iterator[None]:
        evaluation = evaluate(self._actor, inputs, length)
        policy, total = maths.actor_losses(
            evaluation, rows.anchor_log_probs, rows.advantage, inputs.real, rates.epsilon, rates.beta
        )
        with_smoothness(total, self._actor, pairs, self._smoothness).backward()
        losses[maths.POLICY_LOSS] = policy.detach()
        yield

    def _judge(self, inputs: Inputs, rows: Targets, length: int, losses: Tagged) -> Iterator[None]:
        values, _ = self._critic.values(inputs.obs, rows.critic_memory, length)
        value = maths.value_loss(values, rows.returns, inputs.real)
        (maths.VALUE_WEIGHT * value).backward()
        losses[maths.VALUE_LOSS] = value.detach()
        yield
