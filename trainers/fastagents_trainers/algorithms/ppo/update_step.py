"""Takes PPO's gradient step through autograd. It works for every network, and is the reference for `FusedStep`."""

from collections.abc import Callable, Iterator

from torch import Tensor
from torch.optim import Adam

from fastagents_trainers.algorithms.on_policy.update_step import AutogradStep, Minibatch, Tagged
from fastagents_trainers.fused import CriticThread
from fastagents_trainers.networks import Actor, Critic, SharedActorCritic


class EagerStep(AutogradStep):
    def __init__(
        self, actor: Actor, critic: Critic | SharedActorCritic, optimizer: Adam, smoothness: float = 0
    ) -> None:
        super().__init__(actor, critic, optimizer, smoothness, "PPO's gradient step")
        self._critic, self._thread = critic, CriticThread()

    def _backward_both(self, minibatch: Minibatch) -> Tagged:
        losses, inputs = Tagged(), minibatch.inputs

        def lazily(backward: Callable[[Minibatch], Tagged]) -> Iterator[None]:
            losses.update(backward(minibatch))
            yield

        if isinstance(self._critic, SharedActorCritic):
            evaluation, values = self._critic.evaluate_with_values(
                inputs.obs, inputs.action_mask, inputs.continuous, inputs.discrete, inputs.memory, minibatch.length
            )
            total = self._actor_loss(minibatch, evaluation, losses) + self._value_loss(minibatch, values, losses)
            total.backward()
        elif self.is_separable:
            with self._thread.sharing_cores():
                self._thread.run_both(lazily(self._backward_actor), lazily(self._backward_critic))
        else:
            return super()._backward_both(minibatch)
        return losses

    def _critic_loss(self, minibatch: Minibatch, losses: Tagged) -> Tensor:
        values, _ = self._critic.values(minibatch.inputs.obs, minibatch.targets.critic_memory, minibatch.length)
        return self._value_loss(minibatch, values, losses)
