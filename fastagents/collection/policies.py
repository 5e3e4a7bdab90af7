"""A policy in a collector, which acts for the agents of several messages at once, and the forms of its network."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fastagents.collection.messages import SetPolicy, UnityModel, Weights
from fastagents.collection.served import Arrays, ServedNetwork
from fastagents.collection.unity_graph import UnityGraph, open_session
from fastagents_comms.agents import AgentRows
from fastagents_trainers.data.experience import CROWD, PATIENCE, Floats, Ids


class Memories:
    """The LSTM memories of one stream's agents. An agent without one is at the start of an episode."""

    def __init__(self) -> None:
        self.by_agent: dict[int, Floats] = {}
        self._at_last_sweep: dict[int, Floats] = {}
        self._messages = 0

    def count_message(self) -> None:
        """Now and then forgets the agents that have vanished without a last step."""
        self._messages += 1
        if self._messages % PATIENCE == 0:
            silent = [agent for agent, memory in self.by_agent.items() if memory is self._at_last_sweep.get(agent)]
            if len(silent) > CROWD:
                for agent in silent:
                    del self.by_agent[agent]
            self._at_last_sweep = dict(self.by_agent)


@dataclass(slots=True)
class Decisions:
    """One row for each agent that asked, message after message."""

    for_unity: Floats
    continuous: Floats
    discrete: Ids
    log_probs: Floats
    entropy: Floats
    memory: Floats  # before the decision


class Network(Protocol):
    """One form of a policy's network. Whatever is inside, it has the inputs and outputs of `export.acting_model`."""

    sensors: list[int]  # those that it reads
    memory_size: int

    def run(self, feed: Arrays) -> Arrays: ...


def load_network(command: SetPolicy, rng: np.random.Generator, acting_pipe: Any) -> Network:
    """Chooses the form of the network by the type of the command's model."""
    sensors = len(command.brain.spec.observation_specs)
    match command.model:
        case Weights():
            return ServedNetwork(acting_pipe, command.keys, command.model, sensors)
        case UnityModel():
            seed = int(rng.integers(1, 2**31))
            return UnityGraph(command.model, command.brain.spec, seed, deterministic=command.deterministic)
        case bytes():
            return _ActingGraph(command.model, sensors)


class _ActingGraph:
    def __init__(self, graph: bytes, sensors: int) -> None:
        self._session = open_session(graph)
        inputs = {tensor.name: tensor.shape for tensor in self._session.get_inputs()}
        self.sensors = [index for index in range(sensors) if f"obs_{index}" in inputs]
        self.memory_size: int = inputs["recurrent_in"][1] if "recurrent_in" in inputs else 0
        self._outputs = [tensor.name for tensor in self._session.get_outputs()]

    def run(self, feed: Arrays) -> Arrays:
        return dict(zip(self._outputs, self._session.run(self._outputs, feed), strict=True))


class Policy:
    """Adds to a network what every form needs: batching, noise, masks, memories and valid actions after an overflow."""

    def __init__(self, command: SetPolicy, rng: np.random.Generator, acting_pipe: Any = None) -> None:
        self.command = command
        self._rng = rng
        self._network = load_network(command, rng, acting_pipe)
        self._sensors = [(index, f"obs_{index}") for index in self._network.sensors]
        self._continuous = command.brain.spec.action_spec.continuous_size
        self._branches = command.brain.spec.action_spec.discrete_branches
        self._choices = sum(self._branches)
        self._blank_memory = np.zeros(self._network.memory_size, np.float32)

    def act(self, batch: Sequence[AgentRows], memories: Sequence[Memories]) -> Decisions:
        """Decides for every agent that asks, and moves each message's `memories` on."""
        count = records = 0
        for rows in batch:
            count, records = count + rows.decisions, records + len(rows.done)
        asking = None if count == records else _asking(batch)
        feed = {}
        for index, name in self._sensors:
            feed[name] = _joined([rows.obs[index] for rows in batch], asking)
        if self._continuous:
            feed["normal_noise"] = self._rng.standard_normal((count, self._continuous), np.float32)
        if self._choices:
            feed["action_masks"] = _joined([rows.action_mask for rows in batch], asking).astype(np.float32)
            feed["gumbel_noise"] = self._rng.gumbel(size=(count, self._choices)).astype(np.float32)
        if self.command.deterministic:
            feed.update({name: np.zeros_like(noise) for name, noise in feed.items() if name.endswith("_noise")})
        if self._blank_memory.size:
            feed["recurrent_in"] = self._recall(batch, memories)

        out = self._network.run(feed)
        if (self._continuous and not _sound(out["continuous"])) or (self._choices and not _sound(out["entropy"])):
            out = self._repaired(out, feed)
        if self._blank_memory.size:
            _remember(batch, memories, feed["recurrent_in"], out["recurrent_out"])
        nothing, no_choices = _no_columns(count)
        for_unity, continuous = out.get("continuous_for_unity", nothing), out.get("continuous", nothing)
        discrete, memory = out.get("discrete", no_choices), feed.get("recurrent_in", nothing)
        return Decisions(for_unity, continuous, discrete, out["log_probs"], out["entropy"], memory)

    def _repaired(self, out: Arrays, feed: Arrays) -> Arrays:
        """Where the network overflowed, an agent gets zeros, and the first allowed choice of each branch."""
        count = len(out["entropy"])
        sound = np.all([np.isfinite(column).reshape(count, -1).all(axis=1) for column in out.values()], axis=0)
        out = {name: column.copy() for name, column in out.items()}
        for column in out.values():
            column[~sound] = 0
        if self._choices:
            masks = np.split(feed["action_masks"][~sound], np.cumsum(self._branches)[:-1], axis=1)
            out["discrete"][~sound] = np.column_stack([mask.argmax(axis=1) for mask in masks])
        return out

    def _recall(self, batch: Sequence[AgentRows], memories: Sequence[Memories]) -> Floats:
        recalled, blank = [], self._blank_memory
        for rows, memory in zip(batch, memories, strict=True):
            take = memory.by_agent.pop
            for agent, done in zip(rows.agent_id, rows.done, strict=True):
                last = take(agent, blank)
                if not done:
                    recalled.append(last)
        return np.array(recalled)


def forget(rows: AgentRows, memory: Memories) -> None:
    """Drops the memories of a message in which every episode ends."""
    if memory.by_agent:
        for agent in rows.agent_id:
            memory.by_agent.pop(agent, None)


def _remember(batch: Sequence[AgentRows], memories: Sequence[Memories], before: Floats, after: Floats) -> None:
    if any(rows.fault for rows in batch):  # training skips a non-finite observation, so the memory does too
        non_finite = [rows.fault.non_finite if rows.fault else np.zeros(len(rows.done), np.bool_) for rows in batch]
        after = np.where(_joined(non_finite, _asking(batch))[:, None], before, after)
    remaining = iter(after)
    for rows, memory in zip(batch, memories, strict=True):
        by_agent = memory.by_agent
        if rows.decisions == len(rows.done):
            by_agent.update(zip(rows.agent_id, remaining, strict=False))
        else:
            for agent, done in zip(rows.agent_id, rows.done, strict=True):
                if done:
                    by_agent.pop(agent, None)  # an episode can end right after asking, in the same message
                else:
                    by_agent[agent] = next(remaining)
        memory.count_message()


@lru_cache(256)
def _no_columns(count: int) -> tuple[Floats, Ids]:
    return np.empty((count, 0), np.float32), np.empty((count, 0), np.int64)


def _asking(batch: Sequence[AgentRows]) -> NDArray[np.bool_]:
    return np.logical_not([done for rows in batch for done in rows.done])


def _sound(values: Floats) -> bool:
    return 0 not in np.isfinite(values).tobytes()  # far cheaper than `all`


def _joined(parts: list[NDArray[Any]], keep: NDArray[np.bool_] | None = None) -> NDArray[Any]:
    whole = parts[0] if len(parts) == 1 else np.concatenate(parts)
    return whole if keep is None else whole[keep]
