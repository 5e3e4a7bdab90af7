"""Defines the policy network."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fastagents_comms.specs import BehaviorSpec
from fastagents_trainers.networks.actions import ActionModel, Evaluation, flat_size
from fastagents_trainers.networks.body import Body
from fastagents_trainers.settings import NetworkSettings


def _frozen(*values: object) -> nn.Parameter:
    return nn.Parameter(torch.tensor(values, dtype=torch.float32), requires_grad=False)


class Actor(nn.Module):
    """Joins a body and its action heads. With `squashed`, a continuous action is the tanh of a sample."""

    def __init__(self, spec: BehaviorSpec, settings: NetworkSettings, squashed: bool = False) -> None:
        super().__init__()
        self.spec = spec
        actions = spec.action_spec
        self.network_body = Body(spec.observation_specs, settings)
        self.action_model = ActionModel(self.network_body.size, actions, squashed)
        self.memory_size = self.network_body.memory_size
        # Nothing here reads these six. ML-Agents expects them in a checkpoint, and at positions 0 to 5 of its Adam.
        self.version_number = _frozen(3)
        self.is_continuous_int_deprecated = _frozen(not actions.discrete_branches)
        self.continuous_act_size_vector = _frozen(actions.continuous_size)
        self.discrete_act_size_vector = _frozen(list(actions.discrete_branches))
        self.act_size_vector_deprecated = _frozen(flat_size(actions))
        self.memory_size_vector = _frozen(self.memory_size)

    def update_normalizers(self, obs: Sequence[Tensor]) -> None:
        self.network_body.update_normalizers(obs)

    def evaluate(
        self,
        obs: Sequence[Tensor],
        masks: Tensor | None,
        continuous: Tensor,
        discrete: Tensor,
        memory: Tensor | None = None,
        sequence_length: int = 1,
    ) -> Evaluation:
        """Says how likely the given actions are now. `masks` is [n, sum of branches], with 1 for allowed."""
        encoding, _ = self.network_body.forward(obs, None, memory, sequence_length)
        return self.action_model.evaluate(encoding, masks, continuous, discrete)
