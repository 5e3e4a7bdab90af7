"""SAC's gradient step for plain vector networks on the CPU, with the derivatives of `losses` written out."""

from math import log

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from fastagents_trainers.fused import FlatAdam, Stack, plain_layers
from fastagents_trainers.networks import flat_actions
from fastagents_trainers.networks.continuous import EPSILON, LOG_ROOT_2PI, LOG_STD_RANGE
from fastagents_trainers.networks.discrete import DiscreteHead
from fastagents_trainers.replay.lesson import Lesson
from fastagents_trainers.replay.target import TargetStack
from fastagents_trainers.sac.descent import Optimizers
from fastagents_trainers.sac.losses import Networks


class FusedDescent:
    def __init__(self, networks: Networks, optimizers: Optimizers, rows: int) -> None:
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

    def steps(self, lesson: Lesson, noise: Tensor, learning_rate: float, tau: float) -> Tensor:
        """The sums of what `descend` returns. All networks have the policy's normalisers, so one encoding serves."""
        batch, count, actions = lesson.batch, len(lesson.numbers), self._actor.spec.action_spec
        encode = self._actor.network_body.observation_encoder.forward
        x, next_x = encode(batch.obs)[0], encode(batch.next_obs)[0]
        with_action = torch.cat((x, batch.continuous), 1)
        taken = flat_actions(actions, batch.continuous, batch.discrete)[:, self._size :] / max(1, actions.discrete_size)
        columns = (x, next_x, with_action, noise, batch.allowed, taken, lesson.reward, lesson.discount)
        errors = torch.empty(count, 5, self._rows, self._signals)
        with torch.inference_mode():
            for minibatch in zip(errors, *(column.split(self._rows) for column in columns), strict=True):
                self._step(*minibatch)
                for adam in self.adams:
                    adam.step(learning_rate)
                self._target.follow(tau)
        policy, values = errors[:, 0].mean((1, 2)).sum(), errors[:, 4].mean(1).sum(0)
        return torch.cat((policy[None], errors[:, 1:4].square().mean((2, 3)).sum(0) / 2, values))

    def _step(
        self,
        results: Tensor,
        x: Tensor,
        next_x: Tensor,
        with_action: Tensor,
        noise: Tensor,
        allowed: Tensor,
        taken: Tensor,
        reward: Tensor,
        discount: Tensor,
    ) -> None:
        """Leaves all gradients. `results` gets, by row and signal, the policy loss, three errors and the value."""
        policy_loss, value_error, q1_error, q2_error, values = results.unbind()
        continuous, discrete, size, rows = self._continuous, self._discrete, self._size, self._rows
        goal = torch.addcmul(reward, discount, self._target.forward(next_x))
        q1 = self._fit_q(self._q1, with_action, taken, goal, q1_error)
        q2 = self._fit_q(self._q2, with_action, taken, goal, q2_error)

        output = self._policy.forward(x)
        if continuous:
            with_fresh_action = torch.cat((x, continuous.forward(output[:, : 2 * size], noise)), 1)
            q1, q2 = self._q1.forward(with_fresh_action), self._q2.forward(with_fresh_action)
        gain_gradient = self._gain_gradient
        if discrete:
            q1, q2 = q1.view(rows, self._signals, -1), q2.view(rows, self._signals, -1)
            probs, cost = discrete.learn(output[:, 2 * size :], allowed, q1.mean(1))
            q1, q2 = (q1 * probs).sum(2), (q2 * probs).sum(2)
            torch.sub(cost, q1, out=policy_loss)
            value_goal = torch.minimum(q1, q2).sub_(cost).div_(discrete.branches)
            if continuous:
                gain_gradient = (probs * gain_gradient[:, :, None]).flatten(1)
        else:
            torch.neg(q1, out=policy_loss)
            value_goal = torch.minimum(q1, q2)
        if continuous:
            cost = continuous.learn(self._q1.backward(gain_gradient, to_weights=False, to_input=True)[:, -size:])
            policy_loss.add_(cost)
            value_goal.sub_(cost)
        self._policy.backward(self._policy_gradient)

        torch.sub(values.copy_(self._value.forward(x)), value_goal, out=value_error)
        self._value.backward(value_error * self._share)

    def _fit_q(self, stack: Stack, with_action: Tensor, taken: Tensor, goal: Tensor, error: Tensor) -> Tensor:
        q = stack.forward(with_action)
        if self._discrete is None:
            stack.backward(torch.sub(q, goal, out=error) * self._share)
            return q
        taken = taken[:, None]
        torch.sub((q.view(self._rows, self._signals, -1) * taken).sum(2), goal, out=error)
        stack.backward((error[:, :, None] * taken).mul_(self._share).flatten(1))
        return q


class _Continuous:
    """The squashed Gaussian. `gradient` has the columns of the mean, then those of the log deviation."""

    def __init__(self, gradient: Tensor, log_alpha: Tensor, log_alpha_gradient: Tensor, target: float) -> None:
        self._mean_gradient, self._log_std_gradient = gradient.chunk(2, 1)
        self._log_alpha, self._log_alpha_gradient, self._target = log_alpha, log_alpha_gradient, target

    def forward(self, output: Tensor, noise: Tensor) -> Tensor:
        mean, raw = output.chunk(2, 1)
        log_std = raw.clamp(*LOG_STD_RANGE)
        self._unclipped, self._std = log_std == raw, log_std.exp_()
        self._offset = self._std * noise
        self._unsquashed = mean + self._offset
        self._action = self._unsquashed.tanh()
        return self._action

    def learn(self, action_gradient: Tensor) -> Tensor:
        """Leaves the gradients of the last `forward`, and returns each row's entropy cost, [rows, 1]."""
        std, offset, action, unsquashed = self._std, self._offset, self._action, self._unsquashed
        (rows, size), alpha = action.shape, self._log_alpha.exp().item()
        padded_std, padded_variance = std + EPSILON, (std * std).add_(EPSILON / 2)
        squared = (offset * offset).div_(padded_variance)
        log_2cosh = F.softplus(unsquashed, beta=-2.0).mul_(-2).add_(unsquashed)
        log_prob = padded_std.log().add_(squared, alpha=0.5).sub_(log_2cosh, alpha=2).sum(1, keepdim=True)
        log_prob.add_(size * (LOG_ROOT_2PI + log(4))).neg_()
        self._log_alpha_gradient.fill_(-log_prob.sum().item() / rows - self._target)

        through_tanh = torch.addcmul(action_gradient, action_gradient * action, action, value=-1)
        by_mean = torch.add(through_tanh, action, alpha=2 * alpha / rows, out=self._mean_gradient)
        own = std.div_(padded_std).addcdiv_(squared, padded_variance, value=EPSILON / 2)
        torch.mul(offset.mul_(by_mean).sub_(own, alpha=alpha / rows), self._unclipped, out=self._log_std_gradient)
        return log_prob.mul_(alpha)


class _Discrete:
    """The masked branches, with their choices side by side."""

    def __init__(
        self, head: DiscreteHead, gradient: Tensor, log_alpha: Tensor, log_alpha_gradient: Tensor, target: Tensor
    ) -> None:
        self._head, self._gradient, self.branches = head, gradient, len(head.sizes)
        self._log_alpha, self._log_alpha_gradient, self._target = log_alpha, log_alpha_gradient, target
        self._slots = head.exists.flatten().nonzero()[:, 0]
        self._branch_of = torch.eye(self.branches).repeat_interleave(torch.tensor(head.sizes), 0)  # [choices, branches]
        self._choices_of = self._branch_of.T.contiguous()

    def learn(self, logits: Tensor, allowed: Tensor, q: Tensor) -> tuple[Tensor, Tensor]:
        """Leaves the gradients. Returns the probabilities [rows, 1, choices] and the entropy cost [rows, 1]."""
        head, rows = self._head, len(logits)
        usable = head.by_branch(allowed) & head.exists
        probs = torch.where(usable, head.by_branch(logits), head.floor).softmax(2).flatten(1)
        if head.uneven:
            probs = probs.index_select(1, self._slots)
        padded, alpha = probs + EPSILON, self._log_alpha.exp()
        log_probs = padded.log()
        negentropy = (padded * log_probs) @ self._branch_of
        torch.div(negentropy.mean(0).add_(self._target), -self.branches, out=self._log_alpha_gradient)

        by_probs = log_probs.add_(1).mul_(alpha @ self._choices_of).sub_(q).mul_(probs).div_(rows)
        by_logits = by_probs.addcmul_(probs, by_probs @ self._branch_of @ self._choices_of, value=-1)
        torch.mul(by_logits, allowed, out=self._gradient)
        return padded[:, None], (negentropy @ alpha)[:, None]
