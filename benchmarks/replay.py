"""Shows that the replay buffer does not slow down as it fills or grows, and what a gradient step costs.

    python -m benchmarks.replay

Times are this thread's CPU time, so other programs disturb them little.
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import psutil
import torch

from fastagents_comms.specs import ActionSpec, BehaviorSpec, DimensionProperty, ObservationSpec, ObservationType
from fastagents_trainers.algorithms.base.trainer import Setup
from fastagents_trainers.algorithms.dqn.settings import DQNHyperparameters
from fastagents_trainers.algorithms.off_policy.trainer import OffPolicyTrainer
from fastagents_trainers.algorithms.registry import trainer_class
from fastagents_trainers.algorithms.sac.settings import SACHyperparameters
from fastagents_trainers.data.assembly import Assembler
from fastagents_trainers.data.experience import Experience, Records
from fastagents_trainers.settings import MemorySettings, NetworkSettings, TrainerSettings

AGENTS, OBSERVATIONS, EPISODE_LENGTH = 32, 8, 100
CHOICE, FORCE = ActionSpec(0, (4,)), ActionSpec(2, ())


class Game:
    """Random play, and a trainer that learns from it."""

    def __init__(self, actions: ActionSpec, hyper: SACHyperparameters | DQNHyperparameters, network: NetworkSettings):
        sensor = ObservationSpec((OBSERVATIONS,), (DimensionProperty.NONE,), ObservationType.DEFAULT, "vector")
        kind = "sac" if isinstance(hyper, SACHyperparameters) else "dqn"
        settings = TrainerSettings(kind, hyperparameters=hyper, network_settings=network, max_steps=10**9)
        setup = Setup(BehaviorSpec([sensor], actions), (False,), settings, torch.device("cpu"))
        self.trainer: OffPolicyTrainer = trainer_class(kind)(setup)
        self.step = 0
        self._actions, self._assembler, self._rng = actions, Assembler(), np.random.default_rng(0)

    def play(self, count: int) -> Experience:
        rng, actions, zeros = self._rng, self._actions, np.zeros(count, np.int64)
        records = Records(
            stream=zeros,
            message=self.step + np.arange(count) // AGENTS,
            agent_id=np.arange(count, dtype=np.int32) % AGENTS,
            group_id=np.zeros(count, np.int32),
            reward=rng.random(count, np.float32),
            group_reward=np.zeros(count, np.float32),
            done=rng.random(count) < 1 / EPISODE_LENGTH,
            interrupted=np.zeros(count, np.bool_),
            obs=(rng.standard_normal((count, OBSERVATIONS), np.float32),),
            action_mask=np.ones((count, sum(actions.discrete_branches)), np.bool_),
            continuous=rng.random((count, actions.continuous_size), np.float32),
            discrete=rng.integers(4, size=(count, actions.discrete_size)),
            log_probs=np.zeros((count, 0), np.float32),
            memory=np.zeros((count, self.trainer.actor.memory_size), np.float32),
            version=zeros,
        )
        experience = self._assembler.add(records)
        self.step += len(experience.steps)
        return experience

    def learn_until(self, step: int) -> None:
        while self.step < step:
            self.trainer.add(self.play(self.trainer.steps_per_update))
            self.trainer.update(self.trainer.take(), self.step)


def seconds(work: Callable[[], object]) -> float:
    start = time.thread_time()
    work()
    return time.thread_time() - start


def turnover() -> None:
    """Times a newly filled buffer and a long-used one, in turns, so that a change in machine speed affects both."""
    size, window = 10_000, 1000
    hyper = DQNHyperparameters(batch_size=100, buffer_size=size, steps_per_update=40)
    young, old = (Game(CHOICE, hyper, NetworkSettings(memory=MemorySettings(sequence_length=16))) for _ in range(2))
    young.learn_until(size)
    megabytes = []
    for passed in (1, 10):
        old.learn_until(passed * size)
        megabytes.append(psutil.Process().memory_info().rss / 2**20)

    def speed(game: Game) -> float:
        first = game.step
        elapsed = seconds(partial(game.learn_until, first + window))
        return (game.step - first) / elapsed

    speeds = map(median, zip(*([speed(young), speed(old)] for _ in range(9)), strict=True))
    print("DQN with an LSTM (sequence 16, batch 100, 40 steps per update), buffer of 10,000:")
    for when, steps_per_s, memory in zip(("just filled", "after 100,000 steps"), speeds, megabytes, strict=True):
        print(f"  {when}: {steps_per_s:,.0f} steps/s, {memory:.0f} MB")


def sampling(memory: MemorySettings | None) -> None:
    games = [Game(CHOICE, DQNHyperparameters(buffer_size=n), NetworkSettings(memory=memory)) for n in (10**4, 10**6)]
    for game in games:
        while game.step < game.trainer.hyper.buffer_size * 1.5:
            game.trainer.buffer.add(game.play(4096))

    def sample(trainer: OffPolicyTrainer) -> None:
        for _ in range(500):
            trainer.buffer.gather(trainer.buffer.draw(trainer.sequences))

    rounds = [[seconds(partial(sample, game.trainer)) / 500 for game in games] for _ in range(7)]
    small, large = (median(times) * 1e6 for times in zip(*rounds, strict=True))
    kind = "in sequences of 16" if memory else "one by one"
    print(f"128 rows {kind}: {small:.0f} us from 10,000 steps, {large:.0f} us from 1,000,000 ({large / small:.2f}x)")


def gradient_steps() -> None:
    small = NetworkSettings(normalize=True, hidden_units=64)
    cases: dict[str, tuple[ActionSpec, SACHyperparameters | DQNHyperparameters, NetworkSettings]] = {
        "SAC, 64 x 2, batch 64": (FORCE, SACHyperparameters(batch_size=64, steps_per_update=10), small),
        "DQN, 64 x 2, batch 64": (CHOICE, DQNHyperparameters(batch_size=64, steps_per_update=10), small),
        "DQN, 128 x 2, batch 128": (CHOICE, DQNHyperparameters(steps_per_update=10), NetworkSettings()),
    }
    for name, case in cases.items():
        costs = []
        for fuses in (True, False):
            game = Game(*case)
            game.trainer.fuses = fuses
            game.learn_until(1000)
            before = game.trainer.gradient_steps
            costs.append(seconds(partial(game.learn_until, 6000)) / (game.trainer.gradient_steps - before) * 1e3)
        print(f"{name}: {costs[0]:.2f} ms per gradient step, {costs[1]:.2f} ms through autograd")


if __name__ == "__main__":
    torch.set_num_threads(1)
    turnover()
    sampling(None)
    sampling(MemorySettings(sequence_length=16, memory_size=16))
    gradient_steps()
