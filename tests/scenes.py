"""Scenes for the built-in player that only tests need: `--scene scenes:Masked`, with this folder on PYTHONPATH.

Each class states `best_return` and `random_return`, and its behavior has the name of the class unless it says
otherwise. Every `Task` has an expert, so `--record` can write a demonstration of it.
"""

from dataclasses import dataclass

import numpy as np

from fastagents.demo.scene import Actions, Behavior, Records, Scene, Sensor, Task


def one_hot(index, size):
    return np.eye(size, dtype=np.float32)[index]


def vector(size, name="vector"):
    return Sensor(name, (size,))


def closeness(actions, aim):
    """1 on the mark, falling to 0 at a distance of 1. Uniform actions average 0.4375 against an aim of 0.5 or -0.5."""
    return (1 - np.abs(actions - aim)).clip(0, 1)


class Quiz(Task):
    """Each step poses a fresh question, and pays the mean score of the actions, divided by `max_steps`.

    `choice` holds the right answer for each branch, and `aim` the right continuous values, each 0.5 or -0.5.
    """

    default_agents = 16
    max_steps = 1
    best_return = 1.0

    def reset(self):
        behavior = self.behaviors[0]
        self.choice = np.zeros((self.agents, len(behavior.branches)), np.int64)
        self.aim = np.zeros((self.agents, behavior.continuous), np.float32)
        super().reset()

    def begin(self, rows):
        for branch, size in enumerate(self.behaviors[0].branches):
            self.choice[rows, branch] = self.rng.integers(size, size=len(rows))
        self.aim[rows] = self.rng.choice([-0.5, 0.5], self.aim[rows].shape)

    def observe(self):
        cues = [one_hot(self.choice[:, branch], size) for branch, size in enumerate(self.behaviors[0].branches)]
        return [np.hstack([*cues, self.aim])]

    def advance(self, actions):
        scores = np.hstack([actions.discrete == self.choice, closeness(actions.continuous, self.aim)])
        ended = self.age >= self.max_steps
        self.begin(np.flatnonzero(~ended))
        return scores.mean(axis=1) / self.max_steps, ended

    def expert(self):
        return Actions(self.aim.copy(), self.choice.copy())


class Pick(Quiz):
    behaviors = (Behavior("Pick", (vector(3),), branches=(3,)),)
    random_return = 1 / 3


class PickGrown(Pick):
    """Pick with a random value before the others, and a second branch that does nothing."""

    behaviors = (Behavior("Pick", (vector(4),), branches=(3, 2)),)

    def observe(self):
        return [np.hstack([self.rng.normal(0, 2, (self.agents, 1)), one_hot(self.choice[:, 0], 3)])]

    def advance(self, actions):
        right = actions.discrete[:, 0] == self.choice[:, 0]
        return right.astype(float), super().advance(actions)[1]


class Aim(Quiz):
    behaviors = (Behavior("Aim", (vector(2),), continuous=2),)
    random_return = 0.4375


class Hybrid(Quiz):
    behaviors = (Behavior("Hybrid", (vector(4),), continuous=1, branches=(3,)),)
    random_return = (1 / 3 + 0.4375) / 2


class Mimic(Quiz):
    """For `--hide-reward`. Episodes have one length, so a reward that is merely positive teaches nothing."""

    behaviors = (Behavior("Mimic", (vector(3),), branches=(3,)),)
    max_steps = 4
    random_return = 1 / 3


class Masked(Quiz):
    """Three agents in four have one wrong choice forbidden in each branch. The player refuses a forbidden action."""

    behaviors = (Behavior("Masked", (vector(7),), branches=(4, 3)),)
    random_return = 0.75 * (1 / 3 + 1 / 2) / 2 + 0.25 * (1 / 4 + 1 / 3) / 2

    def forbidden(self):
        masks = [
            one_hot((self.choice[:, branch] + self.rng.integers(1, size, self.agents)) % size, size)
            for branch, size in enumerate(self.behaviors[0].branches)
        ]
        return (np.hstack(masks) > 0) & (self.rng.random((self.agents, 1)) < 0.75)


class Prize(Pick):
    """Pays the environment parameter `prize` (1 by default) for the right answer."""

    behaviors = (Behavior("Prize", (vector(3),), branches=(3,)),)

    def advance(self, actions):
        reward, ended = super().advance(actions)
        return reward * self.parameters.draw("prize", 1.0, self.agents), ended


def lit_quarter(quarter, shape):
    """Dark images in which one quarter is bright, and brighter in each further channel."""
    channels, height, width = shape
    quarters = 2 * (np.arange(height)[:, None] >= height // 2) + (np.arange(width) >= width // 2)
    brightness = np.linspace(1, 0.6, channels, dtype=np.float32)[::-1, None, None]
    return (quarters == quarter[:, None, None, None]) * brightness


class Camera(Quiz):
    """Name the bright quarter of the picture."""

    behaviors = (Behavior("Camera", (Sensor("camera", (3, 20, 24), png=True),), branches=(4,)),)
    random_return = 0.25

    def observe(self):
        return [lit_quarter(self.choice[:, 0], self.behaviors[0].sensors[0].shape)]


class FloatImage(Camera):
    behaviors = (Behavior("FloatImage", (Sensor("camera", (3, 20, 24)),), branches=(4,)),)


class GreyStack(Camera):
    behaviors = (Behavior("GreyStack", (Sensor("camera", (2, 20, 24), png=True, stack=2),), branches=(4,)),)


class ManyChannels(Camera):
    behaviors = (Behavior("ManyChannels", (Sensor("grid", (8, 20, 24), png=True, stack=2),), branches=(4,)),)


class LargeCamera(Camera):
    """Large enough for every visual encoder."""

    behaviors = (Behavior("LargeCamera", (Sensor("camera", (3, 84, 84), png=True),), branches=(4,)),)


class Big(Camera):
    """Every message exceeds 4 MiB."""

    behaviors = (Behavior("Big", (Sensor("camera", (3, 84, 84)),), branches=(4,)),)
    default_agents = 52
    max_steps = 8


def crowd(rng, side):
    """One to four entities [1, marked, side] and zero padding. The marked one has the given side, 0 or 1."""
    rows = np.arange(len(side))
    count = rng.integers(1, 5, len(side))
    marked = rng.integers(count)
    entities = np.ones((len(side), 4, 3), np.float32)
    entities[:, :, 1] = one_hot(marked, 4)
    entities[:, :, 2] = rng.choice([-1, 1], (len(side), 4))
    entities[rows, marked, 2] = 2 * side - 1
    return entities * (np.arange(4) < count[:, None])[:, :, None]


class Entities(Quiz):
    """Name the side of the marked entity. The vector says nothing."""

    behaviors = (Behavior("Entities", (Sensor("buffer", (4, 3)), vector(1)), branches=(2,)),)
    random_return = 0.5

    def observe(self):
        return [crowd(self.rng, self.choice[:, 0]), np.ones((self.agents, 1))]


def goal_and_cue(rng, answer):
    """The goal says whether to repeat the cue or to give its opposite, so neither is of use alone."""
    goal = rng.integers(2, size=len(answer))
    return one_hot(goal, 2), one_hot(answer ^ goal, 2)


class Goal(Quiz):
    behaviors = (Behavior("Goal", (Sensor("goal", (2,), goal=True), vector(2)), branches=(2,)),)
    random_return = 0.5

    def observe(self):
        return goal_and_cue(self.rng, self.choice[:, 0])


class KitchenSink(Quiz):
    """One branch each for the camera, the entities and the goal, and a continuous action for the vector."""

    behaviors = (
        Behavior(
            "KitchenSink",
            (
                Sensor("buffer", (4, 3)),
                Sensor("camera", (3, 20, 24), png=True),
                Sensor("goal", (2,), goal=True),
                vector(3),
            ),
            continuous=1,
            branches=(2, 4, 2),
        ),
    )
    max_steps = 2
    random_return = (0.5 + 0.25 + 0.5 + 0.4375) / 4

    def observe(self):
        side, quarter, answer = self.choice.T
        goal, cue = goal_and_cue(self.rng, answer)
        return [crowd(self.rng, side), lit_quarter(quarter, (3, 20, 24)), goal, np.hstack([cue, self.aim])]


class Memory(Quiz):
    """The cue shows at the first of four steps, and only the last answer counts. Without memory, play is random."""

    behaviors = (Behavior("Memory", (vector(3),), branches=(2,)),)
    max_steps = 4
    random_return = 0.5

    def observe(self):
        age = self.age[:, None]
        return [np.hstack([one_hot(self.choice[:, 0], 2) * (age == 0), age == self.max_steps - 1])]

    def advance(self, actions):
        ended = self.age >= self.max_steps
        return 1.0 * (ended & (actions.discrete == self.choice)[:, 0]), ended


class Sparse(Task):
    """A row of rooms, with the only reward in the last. Of a room's three doors, one leads on and two lead back."""

    rooms = 16
    behaviors = (Behavior("Sparse", (vector(rooms),), branches=(3,)),)
    default_agents = 16
    max_steps = 32
    best_return = 1.0
    random_return = 0.0
    door = np.array([0, 2, 1, 1, 0, 2, 2, 0, 1, 2, 1, 0, 0, 1, 2, 0])

    def reset(self):
        self.room = np.zeros(self.agents, np.int64)
        super().reset()

    def begin(self, rows):
        self.room[rows] = 0

    def observe(self):
        return [one_hot(self.room, self.rooms)]

    def advance(self, actions):
        self.room = np.where(actions.discrete[:, 0] == self.door[self.room], self.room + 1, (self.room - 1).clip(0))
        arrived = self.room == self.rooms - 1
        return 1.0 * arrived, arrived

    def expert(self):
        return Actions(np.zeros((self.agents, 0), np.float32), self.door[self.room, None])


@dataclass
class Wanderer:
    id: int
    behavior: int
    cue: int
    decides_at: int
    answers: int = 0
    reward: float = 0.0
    ends_at: int | None = None


class Ragged(Scene):
    """Agents repeat a cue three times an episode, each at moments of its own, in shuffled order.

    Decisions fall on even steps, so the endings on odd steps make messages that ask for nothing. Half the agents that
    end come back under a new id, and a third are interrupted. The behavior `Late` joins at step `late_at`.
    """

    behaviors = (Behavior("Ragged", (vector(3),), branches=(3,)), Behavior("Late", (vector(5),), branches=(3,)))
    default_agents = 16
    late_at = 40
    best_return = 1.0
    random_return = 1 / 3

    def __init__(self, agents, rng, parameters):
        super().__init__(agents, rng, parameters)
        self.tick = 0
        self.next_id = agents
        self.crowd = [Wanderer(index, 0, 0, 0) for index in range(agents)]

    def reset(self):
        self.crowd = [self.spawn(agent.behavior, agent.id) for agent in self.crowd]

    def spawn(self, behavior, agent_id=None):
        if agent_id is None:
            agent_id, self.next_id = self.next_id, self.next_id + 1
        return Wanderer(agent_id, behavior, self.rng.integers(3), self.soon(self.tick))

    def soon(self, earliest):
        return earliest + earliest % 2 + 2 * self.rng.integers(3)

    def report(self):
        if self.tick == self.late_at:
            self.crowd += [self.spawn(1) for _ in range(max(self.agents // 2, 1))]
        self.rng.shuffle(self.crowd)
        report = []
        for index, agent in enumerate(self.crowd):
            if agent.ends_at == self.tick:
                report.append(self.record(agent, done=True, interrupted=self.rng.random(1) < 1 / 3))
                agent = self.crowd[index] = self.spawn(agent.behavior, agent.id if self.rng.random() < 0.5 else None)
            if agent.decides_at == self.tick:
                report.append(self.record(agent))
        return report

    def record(self, agent, **ending):
        cue = one_hot([agent.cue], self.behaviors[agent.behavior].sensors[0].shape[0])
        return Records(agent.behavior, np.array([agent.id]), [cue], np.array([agent.reward]), **ending)

    def act(self, actions):
        answers = {behavior: iter(rows.discrete[:, 0]) for behavior, rows in actions.items()}
        for agent in self.crowd:
            if agent.decides_at == self.tick:
                agent.reward = (next(answers[agent.behavior]) == agent.cue) / 3
                agent.answers += 1
                agent.cue = self.rng.integers(3)
                if agent.answers == 3:
                    agent.ends_at = self.tick + self.rng.integers(1, 3)
                else:
                    agent.decides_at = self.soon(self.tick + 1)
        self.tick += 1


class Duel(Scene):
    """Two teams of one behavior. Each side repeats cues of its own for two rounds, and more hits win: 1, 0 or -1.

    `best_return` is that of a perfect side against a random one; equal sides average 0.
    """

    behaviors = tuple(Behavior("Duel", (vector(4),), branches=(3,), team=team) for team in (0, 1))
    default_agents = 16
    rounds = 2
    best_return = 8 / 9
    random_return = 0.0

    def reset(self):
        self.games = max(self.agents // 2, 1)
        self.endings = []
        self.restart()

    def restart(self):
        self.round = 0
        self.hits = np.zeros((2, self.games))
        self.cue = self.rng.integers(3, size=(2, self.games))

    def records(self, team, reward, done=False):
        size = self.behaviors[team].sensors[0].shape[0]
        obs = np.hstack([one_hot(self.cue[team], size - 1), np.full((self.games, 1), self.round / self.rounds)])
        return Records(team, 2 * np.arange(self.games) + team, [obs], reward, done)

    def report(self):
        return self.endings + [self.records(team, np.zeros(self.games)) for team in (0, 1)]

    def answer(self, actions):
        return actions.discrete[:, 0]

    def act(self, actions):
        self.hits += [self.answer(actions[team]) == self.cue[team] for team in (0, 1)]
        self.cue = self.rng.integers(3, size=(2, self.games))
        self.round += 1
        self.endings = []
        if self.round == self.rounds:
            self.endings = [self.records(team, np.sign(self.hits[team] - self.hits[1 - team]), True) for team in (0, 1)]
            self.restart()


class AsymmetricDuel(Duel):
    """`Striker` answers with a branch, and `Keeper` with the third of -1 to 1 in which its action falls."""

    behaviors = (
        Behavior("Striker", (vector(4),), branches=(3,), team=0),
        Behavior("Keeper", (vector(6),), continuous=1, team=1),
    )

    def answer(self, actions):
        if actions.discrete.size:
            return actions.discrete[:, 0]
        return np.digitize(actions.continuous[:, 0], [-1 / 3, 1 / 3])


class Coop(Scene):
    """Groups of three repeat cues for two rounds. The first member leaves after one, and returns under a new id.

    The share of the five answers that were right is paid at the end, as a group reward: the member that left never
    sees it, and nobody has a reward of their own. The stated returns are the group's.
    """

    behaviors = (Behavior("Coop", (vector(5),), branches=(3,)),)
    default_agents = 18
    best_return = 1.0
    random_return = 1 / 3

    def __init__(self, agents, rng, parameters):
        super().__init__(agents, rng, parameters)
        self.groups = max(agents // 3, 1)
        self.ids = np.arange(3 * self.groups).reshape(3, self.groups)

    def reset(self):
        self.endings = []
        self.restart()

    def restart(self):
        self.round = 0
        self.hits = np.zeros(self.groups)
        self.cue = self.rng.integers(3, size=(3, self.groups))

    def records(self, member, done=False, paid=0.0):
        situation = np.tile([member == 0, self.round], (self.groups, 1))
        obs = np.hstack([one_hot(self.cue[member], 3), situation])
        zeros, group = np.zeros(self.groups), 1 + np.arange(self.groups)
        return Records(0, self.ids[member].copy(), [obs], zeros, done, group=group, group_reward=zeros + paid)

    def report(self):
        return self.endings + [self.records(member) for member in range(self.round, 3)]

    def act(self, actions):
        self.hits += (actions[0].discrete.reshape(-1, self.groups) == self.cue[self.round :]).sum(axis=0)
        self.cue = self.rng.integers(3, size=(3, self.groups))
        self.round += 1
        if self.round == 1:
            self.endings = [self.records(0, done=True)]
            self.ids[0] = self.ids.max() + 1 + np.arange(self.groups)
        else:
            self.endings = [self.records(member, done=True, paid=self.hits / 5) for member in (1, 2)]
            self.restart()
