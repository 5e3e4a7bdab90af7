"""A session that a caller on another thread plays through, step by step, against the built-in player."""

import asyncio
import math
import queue
from contextlib import closing

import numpy as np

from fastagents.demo import player_command
from fastagents.demo.account import read_account
from fastagents_comms.builds import player_arguments
from fastagents_comms.lifeline import Lifeline
from fastagents_comms.players import Launch, PlayerProcess
from fastagents_comms.server import serve
from fastagents_comms.session import Driver, GameSettings, Session
from fastagents_comms.side_channels import constant_parameter
from harness import PATIENCE_S, free_ports, player_environment


class Mailbox(Driver):
    def __init__(self):
        self.events = queue.SimpleQueue()

    def connected(self, hello):
        self.events.put(hello)

    def ready(self, begin):
        self.events.put(begin)

    def stepped(self, turn):
        self.events.put(turn)

    def left(self, *, said_goodbye):
        self.events.put(said_goodbye)

    def next(self):
        return self.events.get(timeout=PATIENCE_S)


def test_a_thread_plays_step_by_step_and_the_game_ends_in_good_order(tmp_path):
    port, log, account, mailbox = free_ports(), tmp_path / "log", tmp_path / "account", Mailbox()
    scene = ["--scene", "scenes:Pick", "--account", str(account)]
    launch = Launch([*player_command(), *player_arguments(port, log, scene, graphics=False)], log, player_environment())

    def play(session, on_loop):
        assert mailbox.next().communication_version.startswith("1.")
        begin = mailbox.next()
        on_loop(session.send, constant_parameter("level", 2.0))
        on_loop(begin)
        rewards = []
        while len(rewards) < 100:
            turn = mailbox.next()
            assert session.quiet_since is None  # so a caller may take as long as it likes
            for rows in turn.step.agents:
                rewards += [reward for reward, done in zip(rows.reward, rows.done, strict=True) if done]
                right = rows.obs[0][np.logical_not(rows.done)].argmax(axis=1)[:, None]
                if rows.decisions:
                    turn.act(rows.brain.key, np.empty((rows.decisions, 0), np.float32), right)
            on_loop(session.answer, turn)
        on_loop(session.refuse, mailbox.next())
        return rewards

    async def main(session):
        async with serve(port, session.exchange):
            session.start()
            try:
                return await asyncio.to_thread(play, session, asyncio.get_running_loop().call_soon_threadsafe)
            finally:
                await session.end(0, PATIENCE_S)
                await asyncio.wait_for(session.end(0, math.inf), PATIENCE_S)  # a player that is gone is not waited for

    with closing(Lifeline()) as lifeline:
        assert set(asyncio.run(main(Session(mailbox, GameSettings(), 1, PlayerProcess(launch, lifeline))))) == {1}
    assert mailbox.next() is False
    assert len(read_account(account, "parameter")) == 1
    assert [end["reason"] for end in read_account(account, "end")] == ["stopped"]
