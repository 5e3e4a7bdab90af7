"""The trainer of `auto`: when it starts to learn, from which steps, and what it saves."""

import itertools
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Adam

from fastagents_comms.specs import BehaviorSpec
from fastagents_trainers.algorithms.auto.averaging import WeightAverage, averaging_rate
from fastagents_trainers.algorithms.auto.demonstrations import as_experience
from fastagents_trainers.algorithms.auto.discounting import Discounting
from fastagents_trainers.algorithms.auto.exploration import for_novelty
from fastagents_trainers.algorithms.auto.networks import Critics
from fastagents_trainers.algorithms.auto.pace import Pace
from fastagents_trainers.algorithms.auto.pipeline import Gathered, Pipeline
from fastagents_trainers.algorithms.auto.returns import HORIZON, Returns, multi_step_returns
from fastagents_trainers.algorithms.auto.settings import AutoHyperparameters
from fastagents_trainers.algorithms.auto.update_step import Minibatch, UpdateStep
from fastagents_trainers.algorithms.base.trainer import Report, Setup
from fastagents_trainers.algorithms.off_policy.memory_budget import steps_that_fit
from fastagents_trainers.algorithms.off_policy.replay_trainer import ReplayTrainer
from fastagents_trainers.data.experience import Experience, Ids
from fastagents_trainers.devices.capture import Captured
from fastagents_trainers.devices.products import gradient_type
from fastagents_trainers.fused import can_fuse
from fastagents_trainers.networks import Actor
from fastagents_trainers.networks.vectors import VectorEncoder
from fastagents_trainers.settings import NetworkSettings, TrainerSettings

logger = logging.getLogger(__name__)

_ROUND = 256  # steps between two updates, for each player
_LONGEST_ROUND = 1024
_WARM_UP = 750  # the least steps before a new policy learns
_LONG_WARM_UP = 10_000  # the most; a trained critic would forget the game over fewer steps than this
_CRITIC_HEAD_START = 1000  # gradient steps, taken at once, before new critics may change a trained actor
_FULL_RATE_UNTIL = 50_000  # steps; the learning rate then falls, or a long run would lose what it has learnt
_LEAST_RATE = 0.3  # of the first
_AGE_OF_OTHERS = 1e6  # an actor of another algorithm counts as grown, and explores little
_KEPT_FROM_LAST_LESSON = 20_000  # steps, until the new lesson has as many of its own
_LEAST_SEQUENCES = 16  # in a minibatch, with memory
_SIGNAL_REPLAYS = 4  # how often curiosity, RND and GAIL learn from each step
_REWARD_SIZE_DECAY = 0.9  # at each update


class AutoTrainer(ReplayTrainer):
    critics_with_memory = 1
    live_hyperparameters = ("learning_rate", "steps_per_update")

    def __init__(self, setup: Setup) -> None:
        spec, settings, device = setup.spec, setup.settings, setup.device
        assert isinstance(settings.hyperparameters, AutoHyperparameters)
        self.hyper = hyper = settings.hyperparameters
        network = settings.network_settings
        super().__init__(setup, self.make_actor(spec, network), settings, hyper.batch_size, hyper.buffer_size)
        self.sequences = max(self.sequences, _LEAST_SEQUENCES if network.memory else 1)
        self.capacity = min(self.capacity, max(steps_that_fit(self.layout.row_bytes), _WARM_UP))
        encoder, signals = self.actor.network_body.observation_encoder, len(self.signals)
        self.critics = Critics(encoder.size, spec.action_spec, signals, network.hidden_units, self.actor.memory_size)
        self.update_step = UpdateStep(self.actor, self.critics.to(device), hyper.learning_rate, gradient_type(device))
        self._step = Captured(self.update_step, device, "The gradient step of auto")
        self._has_pipeline = can_fuse(self.actor.network_body, device)
        self._average = WeightAverage(self.actor)
        self.pace = Pace(hyper.steps_per_update, self.sequences * self.length, setup.players)
        self._discounting = Discounting(self.signals, hyper.final_gamma, device)
        self._reward_size = torch.zeros(signals, device=device)  # the largest root mean square of late
        self._moments: tuple[Tensor, Tensor] | None = None  # the mean and variance of the last update's targets
        self._first_reward: float | None = None
        self._rewards_differ = bool(self.rewards.learning)
        self._age = 0.0  # the steps of the game that the actor has learnt from, in all its runs
        self._practice = 0.0  # those of them that were in this lesson of this game
        self._is_trained = False  # whether the actor had learnt before this process
        # A body that learns early in a long first episode learns to move in whatever pose it has fallen into.
        self._awaits_an_end = bool(spec.action_spec.continuous_size)
        self._is_cloned = bool(self.cloning)  # in any of its runs; seeking novelty would undo that
        self._actor_starts_at = 0  # in `gradient_steps`
        self._lesson_began_at: int | None = None  # in `steps_seen`
        self._collecting_since = math.inf

    @staticmethod
    def make_actor(spec: BehaviorSpec, network: NetworkSettings) -> Actor:
        return Actor(spec, network, squashed=True)

    @property
    def steps_per_update(self) -> int:
        return max(1, min(_ROUND * self.setup.players, _LONGEST_ROUND, self.capacity // 4))

    @property
    def warm_up_steps(self) -> int:
        """A new policy waits for an episode's end through half of the run at most, so that a short one learns too."""
        for_an_end = min(_LONG_WARM_UP, self.setup.settings.max_steps // 2) if self._awaits_an_end else 0
        return min(_LONG_WARM_UP if self._is_trained else max(_WARM_UP, for_an_end), self.capacity)

    @property
    def learning_rate(self) -> float:
        return self.hyper.learning_rate * max(_FULL_RATE_UNTIL / max(self._age, _FULL_RATE_UNTIL), _LEAST_RATE)

    @property
    def saves_buffer(self) -> bool:
        return self.hyper.save_replay_buffer

    def start(self, step: int, resumed_from: Path | None) -> None:
        if resumed_from is None:  # an actor from another run may meet another game
            self._practice, self._discounting.ends_early = 0.0, False
        has_critics = bool(self.critics.deviation.all())
        self._rewards_differ |= has_critics and self._is_trained
        if self._is_trained and (resumed_from is None or not has_critics):
            self._actor_starts_at = _CRITIC_HEAD_START
        super().start(step, resumed_from)
        if self._is_trained:
            self._announce_wait(step, is_news=resumed_from is None)
        if not len(self.buffer):
            self._add_demonstrations()
        elif not self._rewards_differ:  # the last run may have stopped before it learnt from its first reward
            self._look_at_rewards(self.buffer.ring.steps[np.arange(len(self.buffer))])

    def note_new_lesson(self) -> None:
        self._lesson_began_at, self._practice = self.steps_seen, 0.0

    def reconfigure(self, settings: TrainerSettings) -> None:
        super().reconfigure(settings)
        assert isinstance(settings.hyperparameters, AutoHyperparameters)
        self.hyper = settings.hyperparameters

    def add(self, experience: Experience) -> None:
        super().add(experience)
        if self.queued_steps >= self.steps_per_update and self._collecting_since < math.inf:
            self.pace.note_game(self.queued_steps, time.perf_counter() - self._collecting_since)
            self._collecting_since = math.inf

    def due(self, step: int) -> bool:
        return self.queued_steps >= self.steps_per_update

    def take(self) -> list[Experience]:
        self._collecting_since = time.perf_counter() if self.setup.overlap else math.inf
        return super().take()

    def update(self, work: list[Experience], step: int) -> Report:
        began = time.perf_counter()
        self.pace.pinned = self.hyper.steps_per_update
        self.update_step.set_rate(self.learning_rate)
        report, slots = self.store(work)
        self._look_at_ends(work)
        if len(self.buffer) >= self.warm_up_steps:
            report |= self.train_signals(range(math.ceil(_SIGNAL_REPLAYS * len(slots) / self.hyper.batch_size)))
            if self._rewards_differ:
                self._grow(len(slots))
            if (self._rewards_differ or self._seeks_novelty) and (count := self.pace.take(len(slots))):
                count += max(self._actor_starts_at - self.gradient_steps, 0)
                with self._average.learning(averaging_rate(self._age)):
                    report |= self._train(count)
                self.pace.note_learning(count, time.perf_counter() - began)
        elif not self._is_trained and len(self.buffer) - len(slots) < _WARM_UP <= len(self.buffer):
            logger.info("auto starts to learn when an episode ends, or else after %d steps.", self.warm_up_steps)
        if self.cloning:
            report |= {tag: [value] for tag, value in self.cloning.update(step).items()}
        if not self.setup.overlap:
            self._collecting_since = time.perf_counter()
        self.version += 1
        return report

    def store(self, work: list[Experience]) -> tuple[Report, Ids]:
        report, slots = super().store(work)
        if len(slots):
            reward, _ = self.rewards.of_sequences(self.buffer, self.buffer.single_steps(slots))
            self._reward_size = reward.square().mean((0, 1)).sqrt().nan_to_num(0, 0).maximum(self._reward_size)
            if not self._rewards_differ:
                self._look_at_rewards(slots)
        return report, slots

    def normalize(self, obs: Sequence[Tensor]) -> None:
        for encoder, rows in zip(self.actor.network_body.processors, obs, strict=True):
            normalizer = encoder.normalizer if isinstance(encoder, VectorEncoder) else None
            if normalizer is not None and rows.numel() and not self.version and normalizer.normalization_steps == 1:
                normalizer.start_from(rows)
        super().normalize(obs)

    def draw(self, sequences: int) -> Tensor:
        """Draws recent steps more often, and after a change of lesson leaves out most of what came before."""
        steps = self.capacity
        if self._lesson_began_at is not None:
            steps = max(self.steps_seen - self._lesson_began_at, _KEPT_FROM_LAST_LESSON)
        return self.buffer.draw_recent(sequences, self.length if self.actor.memory_size else HORIZON, steps)

    def benchmark_steps(self, experience: Experience, count: int) -> Callable[[], object]:
        self.store([experience])
        return lambda: self._train(count)

    def modules(self) -> dict[str, nn.Module | Adam]:
        return {
            "Policy": self.actor,
            "Module:auto_critics": self.critics,  # its shape follows the reward signals, which may come and go
            **self.update_step.optimizers(),
            **self.signal_modules(),
        }

    def extra_state(self) -> dict[str, Any]:
        return (
            super().extra_state()
            | {"age": self._age, "practice": self._practice, "cloned": self._is_cloned}
            | {"ends_early": self._discounting.ends_early}
            | self.update_step.policy.coefficients()
        )

    def load_extra_state(self, state: Mapping[str, Any]) -> None:
        super().load_extra_state(state)
        self._age = state.get("age", _AGE_OF_OTHERS)
        self._is_trained = self._age > 0
        self._is_cloned |= state.get("cloned", False)
        self._practice, self._discounting.ends_early = state.get("practice", 0.0), state.get("ends_early", False)
        for name, coefficient in self.update_step.policy.coefficients().items():
            coefficient.copy_(state.get(name, coefficient))

    @cached_property
    def useful_threads(self) -> int:
        """A small product gains nothing from a second thread, but actor and critics can each use one."""
        return max(1, super().useful_threads // 2) * (2 if self._has_pipeline else 1)

    @cached_property
    def _pipeline(self) -> Pipeline | None:
        return Pipeline(self.update_step, self.actor, self.critics, self.sequences) if self._has_pipeline else None

    def _announce_wait(self, step: int, is_news: bool) -> None:
        wait = self.warm_up_steps - len(self.buffer)
        if 0 < self.setup.settings.max_steps - step <= wait:
            logger.warning("auto plays %d steps before it learns, but max_steps ends the run first. Raise it.", wait)
        elif is_news:
            logger.info("auto plays %d steps to fill its replay buffer, and then goes on learning.", wait)

    @property
    def _seeks_novelty(self) -> bool:
        return not (self._rewards_differ or self._age or self._is_cloned)

    def _grow(self, steps: int) -> None:
        if not self._age and self.critics.deviation.any():  # they have learnt the value of novelty
            self.critics.forget_values()
            self._moments = None
        self._age += steps
        self._practice += steps

    def _look_at_ends(self, work: list[Experience]) -> None:
        for steps in (experience.steps for experience in work):
            self._awaits_an_end &= not steps.done.any()
            if (steps.done & ~steps.interrupted).any():
                self._discounting.note_early_end()

    def _look_at_rewards(self, slots: Ids) -> None:
        """While every step earns the same, all policies are as good, and the game's rewards teach nothing."""
        reward, ended = self.buffer.outcomes(self.buffer.single_steps(slots))[:, 0].unbind(1)
        self._first_reward = reward[0].item() if self._first_reward is None else self._first_reward
        ends_matter = self._first_reward != 0 and ended.any()
        self._rewards_differ = bool(ends_matter or (reward != self._first_reward).any())

    def _add_demonstrations(self) -> None:
        if "extrinsic" not in self.signals:
            return
        for path, recorded in self.setup.demonstrations.items():
            if recorded.reward.any() and not recorded.action_fault:
                _, slots = self.store([as_experience(recorded, self.layout)])
                logger.info("The replay buffer starts with %d steps from %s.", len(slots), path)

    def _train(self, count: int) -> Report:
        critics = self.critics
        mean, variance = self._moments or (critics.mean.clone(), critics.deviation.square())
        critics.rescale(mean, variance, torch.ones_like(mean) if self._seeks_novelty else self._reward_size)
        self._reward_size *= _REWARD_SIZE_DECAY
        self.update_step.begin_update(count)
        self.update_step.policy.begin_update(self._age, self._practice, critics.deviation)
        self.update_step.policy.smoothness = self.smoothness
        taken, seen = self._take_steps(count)
        if not taken:
            return {}
        self.gradient_steps += taken
        means = torch.stack(seen).mean(0)
        loss, mean, square = means.split((1, critics.signals, critics.signals))
        values = critics.mean + mean * critics.deviation
        variance = (square - mean.square()).clamp(min=0) * critics.deviation.square()
        self._moments = (values, variance) if means.isfinite().all() else None
        if self._seeks_novelty:
            return {}
        tags = [f"Policy/{name.capitalize()} Value" for name in self.signals]
        report = {tag: [value] for tag, value in zip(tags, values.tolist(), strict=True)}
        if self.setup.spec.action_spec.continuous_size:
            report["Policy/Continuous Entropy Coeff"] = [self.update_step.policy.log_coefficient.exp().item()]
        report["Policy/Learning Rate"] = [self.learning_rate]
        return report | {"Losses/Value Loss": loss.tolist(), "Policy/Steps Per Update": [self.pace.steps_per_update]}

    def _turns(self) -> Iterator[int | None]:
        """Yields for every second gradient step the critic that the actor follows, or None while it waits."""
        for number in itertools.count(self.gradient_steps, 2):
            yield number // 2 % len(self.critics.online) if number >= self._actor_starts_at else None

    def _take_steps(self, count: int) -> tuple[int, list[Tensor]]:
        """Returns how many it took before any stop, and their `statistics`."""
        turns, together = self._turns(), 1 if self.actor.memory_size else self.minibatches_per_gather
        if self._pipeline:
            pairs_of = (lambda rows: self.buffer.gather(rows).pairs()) if self.smoothness else None
            return self._pipeline.run(self._gathered(count, together + together % 2), turns, pairs_of)
        seen: list[Tensor] = []
        for rows, batch, returns in self._minibatches(count, together):
            is_second = len(seen) % 2 == 1
            turn = next(turns) if is_second else None
            pairs = None
            if self.smoothness and turn is not None:
                pairs = (batch if self.actor.memory_size else self.buffer.gather(rows)).pairs()
            statistics, memory = self._step(Minibatch(batch, returns, is_second, turn, pairs))
            if memory is not None:
                self.buffer.store_critic_memory(rows, memory.nan_to_num(0, 0, 0))  # an undone update leaves the buffer
            seen.append(statistics)
        return len(seen), seen

    def _minibatches(self, count: int, together: int) -> Iterator[Gathered]:
        for rows, batch, returns in self._gathered(count, together):
            if together == 1:
                yield rows, batch, returns
                continue
            for start in range(0, rows.shape[1], self.sequences):
                part = slice(start, start + self.sequences)
                yield rows[:, part], batch.single_steps(part), Returns(*(column[part] for column in returns))

    def _gathered(self, count: int, together: int) -> Iterator[Gathered]:
        """Yields so many minibatches at a time. Without memory, a next observation lies up to `HORIZON` steps ahead."""
        for _, rows in self.draws(range(count), together):
            reward, discount = self.rewards.of_sequences(self.buffer, rows)
            returns = multi_step_returns(
                reward, self._discounting.in_force(discount, self._age), rows[2].to(reward.device)
            )
            if self.actor.memory_size:
                batch, returns = self.buffer.gather(rows), Returns(*(column.flatten(0, 1) for column in returns))
            else:
                batch = self.buffer.gather(torch.stack((rows[0, :, :1], rows[1, :, -1:], rows[2, :, :1])))
                rows, returns = rows[:, :, :1], Returns(*(column[:, 0] for column in returns))
            if self._seeks_novelty:
                returns = for_novelty(returns, batch.next_obs, self.sequences * self.length)
            yield rows, batch, returns
