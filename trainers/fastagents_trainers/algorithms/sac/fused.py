"""Takes SAC's gradient step for plain vector networks on the CPU, with the derivatives of `losses` written out."""

import numpy as np
import torch
from torch import Tensor, nn

from fastagents_trainers.algorithms.base.fused_smoothness import FusedSmoothness
from fastagents_trainers.algorithms.base.smoothness import PRICE_IN_ENTROPY, shares
from fastagents_trainers.algorithms.off_policy.minibatches import Minibatches
from fastagents_trainers.algorithms.off_policy.target import TargetStack
from fastagents_trainers.algorithms.sac.losses import Networks
from fastagents_trainers.algorithms.sac.update_step import Optimizers
from fastagents_trainers.fused import FlatAdam, Stack, plain_layers
from fastagents_trainers.networks import flat_actions
from fastagents_trainers.networks.continuous import EPSILON, LOG_ROOT_2PI, LOG_STD_RANGE
from fastagents_trainers.networks.discrete import DiscreteHead


class FusedStep:
    def __init__(self, networks: Networks, optimizers: Optimizers, rows: int, smoothness: float) -> None:
        actor, value, target, log_alpha = networks.actor, networks.value, networks.target, networks.log_alpha
        gaussian, branches = actor.action_model.continuous, actor.action_model.discrete
        heads = list(branches.layers) if branches else []
        if gaussian:
            assert isinstance(gaussian.log_sigma, nn.Linear)
            heads = [gaussian.mu, gaussian.log_sigma, *heads]
        critics = networks.q.q1_network, networks.q.q2_network, value
        self.adams = policy_adam, value_adam, alpha_adam = (
            FlatAdam(optimizers.policy, [heads]),
            FlatAdam(optimizers.value, [critic.value_heads.layers for critic in critics]),
            FlatAdam(optimizers.entropy),
        )
        q1, q2, v = (
            [*map(value_adam.layer, plain_layers(c.network_body) or ()), value_adam.layer(*c.value_heads.layers)]
            for c in critics
        )
        body = map(policy_adam.layer, plain_layers(actor.network_body) or ())
        self._policy = Stack([*body, policy_adam.layer(*heads)], rows)
        self._smoothing = FusedSmoothness(actor, policy_adam, heads, rows, 1) if smoothness else None
        self._price, self._log_alpha = smoothness * PRICE_IN_ENTROPY, log_alpha
        self._q1, self._q2, self._value = Stack(q1, rows), Stack(q2, rows), Stack(v, rows)
        target_body = [[layer] for layer in plain_layers(target.network_body) or ()]
        self._target = TargetStack([*target_body, target.value_heads.layers], v, rows)

        self._actor, self._rows, self._signals = actor, rows, len(value.value_heads.layers)
        self._size = size = gaussian.size if gaussian else 0
        self._share = 1 / (rows * self._signals)
        self._gain_gradient = torch.full((rows, self._signals), -self._share)
        self._policy_gradient = gradient = torch.zeros(rows, sum(len(head.bias) for head in heads))
        self._continuous = self._discrete = None
        if gaussian:
            alpha = log_alpha.continuous.detach(), alpha_adam.gradient_of(log_alpha.continuous)
            self._continuous = _Continuous(gradient[:, : 2 * size], *alpha, log_alpha.continuous_target)
        if branches:
            alpha = log_alpha.discrete.detach(), alpha_adam.gradient_of(log_alpha.discrete)
            self._discrete = _Discrete(branches, gradient[:, 2 * size :], *alpha, log_alpha.discrete_target)

    def steps(self, minibatches: Minibatches, noise: Tensor, learning_rate: float, tau: float) -> Tensor:
        """Returns the sums of what `gradient_step` returns. All networks share normalisers, and so one encoding."""
        batch, count, actions = minibatches.batch, len(minibatches.numbers), self._actor.spec.action_spec
        encode = self._actor.network_body.observation_encoder.forward
        x, next_x = encode(batch.obs)[0], encode(batch.next_obs)[0]
        with_action = torch.cat((x, batch.continuous), 1)
        taken = flat_actions(actions, batch.continuous, batch.discrete)[:, self._size :] / max(1, actions.discrete_size)
        columns = (x, next_x, with_action, noise, batch.action_mask, taken, minibatches.reward, minibatches.discount)
        errors = torch.empty(count, 5, self._rows, self._signals)
        with torch.inference_mode(), np.errstate(all="ignore"):  # the run itself reports NaN
            for index, minibatch in enumerate(zip(*(column.split(self._rows) for column in columns), strict=True)):
                self._step(errors[index], *minibatch)
                if self._smoothing:
                    rows = slice(index * self._rows, (index + 1) * self._rows)
                    prices = shares(batch.done[rows], None).outer(self._log_alpha.by_component() * self._price)
                    allowed = batch.action_mask[rows] & batch.next_action_mask[rows]
                    self._smoothing.add_gradient(x[rows], next_x[rows], allowed, prices)
                for adam in self.adams:
                    adam.step(learning_rate)
                self._target.soft_update(tau)
        policy, values = errors[:, 0].mean((1, 2)).sum(), errors[:, 4].mean(1).sum(0)
        return torch.cat((policy[None], errors[:, 1:4].square().mean((2, 3)).sum(0) / 2, values))

    def _step(self, results: Tensor, *columns: Tensor) -> None:
        """Stores all gradients. `results` gets, by row and signal, the policy loss, three errors and the value."""
        x, next_x, with_action, noise, action_mask, taken, reward, discount = columns
        policy_loss, value_error, q1_error, q2_error, values = results.unbind()
        continuous, discrete, size, rows = self._continuous, self._discrete, self._size, self._rows
        td_target = torch.addcmul(reward, discount, self._target.forward(next_x))
        q1 = self._fit_q(self._q1, with_action, taken, td_target, q1_error)
        q2 = self._fit_q(self._q2, with_action, taken, td_target, q2_error)

        output = self._policy.forward(x)
        if continuous:
            with_fresh_action = torch.cat((x, continuous.forward(output, noise)), 1)
            q1, q2 = self._q1.forward(with_fresh_action), self._q2.forward(with_fresh_action)
        gain_gradient = self._gain_gradient
        if discrete:
            q1, q2 = q1.view(rows, self._signals, -1), q2.view(rows, self._signals, -1)
            probs, cost = discrete.learn(output[:, 2 * size :], action_mask, q1.mean(1))
            q1, q2 = (q1 * probs).sum(2), (q2 * probs).sum(2)
            torch.sub(cost, q1, out=policy_loss)
            value_target = torch.minimum(q1, q2).sub_(cost).div_(discrete.branches)
            if continuous:
                gain_gradient = (probs * gain_gradient[:, :, None]).flatten(1)
        else:
            torch.neg(q1, out=policy_loss)
            value_target = torch.minimum(q1, q2)
        if continuous:
            cost = continuous.learn(self._q1.backward(gain_gradient, to_weights=False, to_input=True))
            policy_loss.add_(cost)
            value_target.sub_(cost)
        self._policy.backward(self._policy_gradient)

        torch.sub(values.copy_(self._value.forward(x)), value_target, out=value_error)
        self._value.backward(value_error * self._share)

    def _fit_q(self, stack: Stack, with_action: Tensor, taken: Tensor, td_target: Tensor, error: Tensor) -> Tensor:
        q = stack.forward(with_action)
        if self._discrete is None:
            stack.backward(torch.sub(q, td_target, out=error) * self._share)
            return q
        taken = taken[:, None]
        torch.sub((q.view(self._rows, self._signals, -1) * taken).sum(2), td_target, out=error)
        stack.backward((error[:, :, None] * taken).mul_(self._share).flatten(1))
        return q


class _Continuous:
    """Differentiates the squashed Gaussian. `gradient` has the mean's columns, then the log deviation's.

    The arrays are tiny, so numpy's cheaper calls make this several times faster than torch.
    """

    def __init__(self, gradient: Tensor, log_alpha: Tensor, log_alpha_gradient: Tensor, target: float) -> None:
        self._size = gradient.shape[1] // 2
        self._gradient = gradient.numpy().T
        self._log_alpha, self._log_alpha_gradient, self._target = log_alpha.numpy(), log_alpha_gradient.numpy(), target

    def forward(self, output: Tensor, noise: Tensor) -> Tensor:
        """Returns the actions. What `learn` needs is kept as [size, rows], which gives numpy long runs."""
        columns = output.numpy().T.copy()
        mean, raw = columns[: self._size], columns[self._size : 2 * self._size]
        log_std = np.minimum(np.maximum(raw, LOG_STD_RANGE[0]), LOG_STD_RANGE[1])
        self._unclipped, self._std = log_std == raw, np.exp(log_std)
        self._offset = self._std * noise.numpy().T
        self._unsquashed = mean + self._offset
        self._action = np.tanh(self._unsquashed)
        return torch.from_numpy(self._action.T)

    def learn(self, input_gradient: Tensor) -> Tensor:
        """Stores all gradients, given that of Q's input, and returns each row's entropy cost, [rows, 1]."""
        std, offset, action = self._std, self._offset, self._action
        (size, rows), alpha = action.shape, float(np.exp(self._log_alpha[0]))
        padded_std, padded_variance = std + EPSILON, std * std + EPSILON / 2
        squared = offset * offset / padded_variance
        # -log(1 - tanh(u)^2) is 2 |u| - 2 log(1 + |tanh(u)|), which stays finite.
        terms = 2 * np.abs(self._unsquashed) - np.log(padded_std * np.square(1 + np.abs(action))) - 0.5 * squared
        log_prob = terms.sum(0) - size * LOG_ROOT_2PI
        self._log_alpha_gradient[0] = -float(log_prob.sum()) / rows - self._target

        by_mean = input_gradient.numpy().T[-size:] * (1 - action * action) + action * (2 * alpha / rows)
        own = std / padded_std + squared / padded_variance * (EPSILON / 2)
        self._gradient[:size] = by_mean
        self._gradient[size:] = (offset * by_mean - own * (alpha / rows)) * self._unclipped
        return torch.from_numpy((log_prob * alpha)[:, None])


class _Discrete:
    """Differentiates the masked branches, with their choices side by side."""

    def __init__(
        self, head: DiscreteHead, gradient: Tensor, log_alpha: Tensor, log_alpha_gradient: Tensor, target: Tensor
    ) -> None:
        self._head, self._gradient, self.branches = head, gradient, len(head.sizes)
        self._log_alpha, self._log_alpha_gradient, self._target = log_alpha, log_alpha_gradient, target
        self._branch_of = torch.eye(self.branches).repeat_interleave(torch.tensor(head.sizes), 0)  # [choices, branches]
        self._choices_of = self._branch_of.T.contiguous()

    def learn(self, logits: Tensor, action_mask: Tensor, q: Tensor) -> tuple[Tensor, Tensor]:
        """Stores the gradients. Returns the probabilities [rows, 1, choices] and the entropy cost [rows, 1]."""
        head, rows = self._head, len(logits)
        usable = head.by_branch(action_mask) & head.exists
        probs = head.side_by_side(torch.where(usable, head.by_branch(logits), head.floor).softmax(2))
        padded, alpha = probs + EPSILON, self._log_alpha.exp()
        log_probs = padded.log()
        negentropy = (padded * log_probs) @ self._branch_of
        torch.div(negentropy.mean(0).add_(self._target), -self.branches, out=self._log_alpha_gradient)

        by_probs = log_probs.add_(1).mul_(alpha @ self._choices_of).sub_(q).mul_(probs).div_(rows)
        by_logits = by_probs.addcmul_(probs, by_probs @ self._branch_of @ self._choices_of, value=-1)
        torch.mul(by_logits, action_mask, out=self._gradient)
        return padded[:, None], (negentropy @ alpha)[:, None]
