"""The buffer against a plain list of steps. Each record's observation is its serial."""

import time
from collections import Counter
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch

from fastagents_comms.errors import UserError
from fastagents_comms.specs import ActionSpec, BehaviorSpec, ObservationSpec, ObservationType
from fastagents_trainers.algorithms.off_policy import files, memory_budget
from fastagents_trainers.algorithms.off_policy.buffer import ReplayBuffer
from fastagents_trainers.algorithms.off_policy.store import Layout
from fastagents_trainers.data.assembly import Assembler
from made_records import make_records, vector_spec
from programs import WINDOWS
from replay_games import CPU

SPEC = vector_spec((1,), 1)
LAYOUT = Layout(SPEC, (False,), memory_size=1, critic_memory_size=1)


class Game:
    """Agent 0 decides so rarely that a small buffer turns over while it waits. Now and then all are reset."""

    def __init__(self, buffer, ending=0.2):
        self.buffer, self._ending = buffer, ending
        self.steps = []  # (record, next record, reward, true end, place in the episode)
        self._waiting, self._serial, self._stream = {}, 0, 0
        self._assembler, self._rng = Assembler(), np.random.default_rng(1)

    def play(self, count):
        rng, serials = self._rng, np.arange(self._serial, self._serial + count)
        agents = rng.choice(5, count, p=[0.01, 0.09, 0.3, 0.3, 0.3])
        done, interrupted = rng.random(count) < self._ending, rng.random(count) < 0.3
        for serial, agent, ends, cut in zip(serials, agents, done, interrupted, strict=True):
            before, place = self._waiting.pop(agent, (None, -1))
            if before is not None:
                self.steps.append((before, serial, 3 * serial, ends and not cut, place))
            if not ends:
                self._waiting[agent] = serial, place + 1
        column = serials[:, None].astype(np.float32)
        records = make_records(
            count,
            SPEC,
            stream=np.full(count, self._stream),
            agent_id=agents,
            done=done,
            interrupted=interrupted,
            reward=serials,
            group_reward=2 * serials,
            obs=(column,),
            continuous=-column,
            memory=column,
        )
        closed = [self._stream] if rng.random() < 0.05 else []
        self.buffer.add(self._assembler.add(records, closed))
        self._serial += count
        if closed:
            self._waiting, self._stream = {}, self._stream + 1


def sampled(buffer, count=3000):
    """The distinct sequences, each as its real steps."""
    batch = buffer.gather(buffer.draw(count))
    assert torch.equal(batch.continuous, -batch.obs[0])
    assert torch.equal(batch.memory, batch.obs[0][:: batch.length])
    real = torch.ones_like(batch.done) if batch.real is None else batch.real
    rows = torch.stack((batch.obs[0][:, 0], batch.next_obs[0][:, 0], batch.reward, batch.done, real), 1)
    return {tuple(tuple(row[:4]) for row in rows if row[4]) for rows in rows.view(count, -1, 5).long().tolist()}


def expected(steps, length):
    by_record, sequences = {step[0]: step for step in steps}, set()
    for step in [step for step in steps if step[4] % length == 0] or steps:
        sequence = [step]
        while len(sequence) < length and sequence[-1][1] in by_record:
            sequence.append(by_record[sequence[-1][1]])
        sequences.add(tuple(step[:4] for step in sequence))
    return sequences


@pytest.mark.parametrize(("length", "ending"), [(1, 0.2), (1, 0.6), (4, 0.1), (40, 0.0)])
def test_samples_are_exactly_the_newest_steps(length, ending):
    game = Game(ReplayBuffer(LAYOUT, 50, CPU, length), ending)
    for count in [30, 1, 7, 200, *[23, 5] * 10]:
        game.play(count)
        assert len(game.buffer) == min(50, len(game.steps))
        assert sampled(game.buffer, 1000) == expected(game.steps[-50:], length)


def test_sampling_is_uniform():
    game = Game(ReplayBuffer(LAYOUT, 20, CPU))
    game.play(100)
    counts = Counter(game.buffer.draw(40000)[0].flatten().tolist())
    assert len(counts) == 20
    assert all(1800 < count < 2200 for count in counts.values())


@pytest.mark.parametrize("repeats", [False, True])
def test_memory_is_flat_and_holds_each_observation_once(repeats):
    game = Game(ReplayBuffer(LAYOUT, 100, CPU, 4, repeats), ending=0.05)
    for _ in range(400):
        game.play(20)
    assert game.buffer.ring.used < 135


def test_it_grows_when_episodes_are_shorter_than_provided_for(monkeypatch):
    monkeypatch.setattr(memory_budget, "slots_for", lambda steps, row_bytes: steps + 1)
    game = Game(ReplayBuffer(LAYOUT, 50, CPU), ending=0.6)
    for _ in range(20):
        game.play(30)
    assert game.buffer.ring.slots > 51
    assert sampled(game.buffer) == expected(game.steps[-50:], 1)


def add_one_episode(buffer, count, spec=SPEC, **columns):
    obs = (np.arange(count, dtype=np.float32)[:, None],)
    ends = np.arange(count) == count - 1
    buffer.add(Assembler().add(make_records(count, spec, 1, **{"obs": obs, "done": ends, **columns})))


def test_an_interrupted_step_can_lead_to_its_own_observation():
    buffer = ReplayBuffer(LAYOUT, 10, CPU, 4, repeats_interrupted=True)
    add_one_episode(buffer, 3, interrupted=[False, False, True])
    batch = buffer.gather(buffer.draw(1))
    assert batch.real.tolist() == [1, 1, 0, 0]
    assert batch.next_obs[0][:2, 0].tolist() == [1, 1]
    assert not batch.done.any()


def test_the_critics_memory_passes_to_the_next_sequence():
    buffer = ReplayBuffer(LAYOUT, 10, CPU, 2)
    add_one_episode(buffer, 6)
    rows = buffer.draw(100)
    buffer.store_critic_memory(rows, buffer.gather(rows).obs[0][::2] + 10)
    batch = buffer.gather(rows)
    assert dict(torch.cat((batch.obs[0][::2], batch.critic_memory), 1).tolist()) == {0: 0, 2: 10, 4: 12}


IMAGES = BehaviorSpec([ObservationSpec((3, 84, 84), (2, 2, 2), ObservationType.DEFAULT, "eye")], ActionSpec(1, ()))


def test_images_stay_bytes():
    buffer = ReplayBuffer(Layout(IMAGES, (True,)), 10, CPU)
    frames = np.random.default_rng(0).integers(256, size=(2, 3, 84, 84), dtype=np.uint8)
    buffer.add(Assembler().add(make_records(2, IMAGES, obs=(frames,))))
    batch = buffer.gather(buffer.draw(1))
    assert batch.obs[0].dtype == torch.uint8
    assert np.array_equal(torch.cat((batch.obs[0], batch.next_obs[0])), frames)


def test_a_buffer_that_cannot_fit_is_refused(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=2**30, available=2**29))
    with pytest.raises(UserError, match=r"1,000,000 steps needs 22\.\d GB.* 1\.0 GB.*Lower buffer_size to 11,"):
        ReplayBuffer(Layout(IMAGES, (True,)), 1_000_000, CPU)


@pytest.mark.parametrize(("capacity", "length"), [(50, 1), (20, 4), (80, 4)])
def test_a_saved_buffer_loads_at_any_size_and_goes_on(tmp_path, capacity, length):
    game = Game(ReplayBuffer(LAYOUT, 50, CPU, length))
    for _ in range(5):
        game.play(40)
    files.save(game.buffer, tmp_path / "buffer")
    loaded = ReplayBuffer(LAYOUT, capacity, CPU, length)
    files.load(loaded, tmp_path / "buffer")
    assert sampled(loaded) == expected(game.steps[-min(50, capacity) :], length)
    later = Game(loaded)
    for _ in range(10):
        later.play(30)
    assert sampled(loaded) == expected(later.steps[-capacity:], length)


def test_a_failed_save_leaves_the_earlier_file(tmp_path, monkeypatch):
    buffer, path = ReplayBuffer(LAYOUT, 10, CPU), tmp_path / "buffer"
    path.write_bytes(b"earlier")

    def fill_the_disk(content, file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(torch, "save", fill_the_disk)
    with pytest.raises(UserError, match="No space left"):
        files.save(buffer, path)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"buffer": b"earlier"}


@pytest.mark.skipif(not WINDOWS, reason="only Windows refuses to replace a file that is open")
def test_a_save_waits_for_a_program_that_reads_the_earlier_file(tmp_path, monkeypatch):
    buffer, path = ReplayBuffer(LAYOUT, 10, CPU), tmp_path / "buffer"
    add_one_episode(buffer, 5)
    path.write_bytes(b"earlier")
    with path.open("rb") as virus_scanner:
        monkeypatch.setattr(time, "sleep", lambda _: virus_scanner.close())
        files.save(buffer, path)
        assert virus_scanner.closed
    files.load(loaded := ReplayBuffer(LAYOUT, 10, CPU), path)
    assert len(loaded.ring) == len(buffer.ring)


def test_a_damaged_or_foreign_file_is_named(tmp_path):
    buffer, path = ReplayBuffer(LAYOUT, 10, CPU), tmp_path / "buffer"
    add_one_episode(buffer, 5)
    files.save(buffer, path)
    with pytest.raises(UserError, match="other observations"):
        files.load(ReplayBuffer(Layout(vector_spec((2,), 1), (False,), 1, 1), 10, CPU), path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(UserError, match="damaged"):
        files.load(ReplayBuffer(LAYOUT, 10, CPU), path)
