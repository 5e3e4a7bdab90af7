"""The player's loop: the handshake, then one exchange for each step in which an agent has something to say."""

import logging
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from fastagents_comms.schema import CAPABILITIES, RESET, UnityMessage

from . import channels, replies
from .account import Account
from .connection import Connection, Stopped
from .errors import Refusal, SetupError
from .package import Package
from .scene import Actions, Records, Scene
from .writer import BehaviorWriter

FAULTS = ("crash", "quit", "hang", "nan")
RETURN_STAT = "Player/Episode Return"
CRASH_STATUS = 70
HANG_SECONDS = 600  # after which a hung player that nobody has killed crashes

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Options:
    scene: type[Scene]
    package: Package
    agents: int | None = None  # for each training area
    step_ms: float = 0.0
    hide_reward: bool = False
    greet: bool = False
    fault: str | None = None
    fault_at: int = 0  # the number of messages with agents that are sent before the fault
    fault_once: Path | None = None  # the fault happens only in the player that creates this file


class Player:
    def __init__(self, options: Options, connection: Connection, account: Account) -> None:
        for behavior in options.scene.behaviors:
            if feature := options.package.lacks(behavior):
                raise SetupError(f"Package {options.package.text} has no {feature}, which '{behavior.name}' needs.")
        self.connected = False
        self.step = 0  # messages with agents so far
        self.decisions = 0
        self._options = options
        self._connection = connection
        self._account = account
        self._parameters = channels.Parameters()
        self._writers: list[BehaviorWriter] = []
        self._announced: set[str] = set()
        self._returns: dict[int, float] = {}
        self._group_returns: dict[int, float] = {}
        self._outgoing = [channels.frame(channels.GAME, b"hello")] if options.greet else []

    def run(self) -> NoReturn:
        """Plays until `Stopped` or `Refusal` is raised."""
        scene = self._shake_hands()
        scene.reset()
        while True:
            report = [records for records in scene.report() if len(records.ids)]
            actions = self._exchange(report) if report else {}
            if actions is None:
                self._account.note("reset", step=self.step)
                self._returns.clear()
                self._group_returns.clear()
                scene.reset()
            else:
                scene.act(actions)

    def _shake_hands(self) -> Scene:
        options, package = self._options, self._options.package
        introduction = {
            "name": "AcademySingleton",
            "communication_version": package.api,
            "package_version": package.text,
            "capabilities": dict.fromkeys(package.capabilities, True),
        }
        reply = self._connection.exchange(UnityMessage(output={"introduction": introduction}))
        welcome = replies.read_welcome(reply, package)
        offered = [name for name in CAPABILITIES if getattr(welcome.capabilities, name)]
        self._account.note("handshake", seed=welcome.seed, num_areas=welcome.num_areas, capabilities=offered)
        self._receive_side_channels(replies.read_step(self._connection.exchange(UnityMessage())).side_channel)
        self.connected = True
        log.info("Connected as package %s, with seed %d.", package.text, welcome.seed)

        agreed = replace(package, capabilities=package.capabilities.intersection(offered))
        for behavior in options.scene.behaviors:
            if feature := agreed.lacks(behavior):
                raise Refusal(f"The trainer does not offer {feature}, which '{behavior.name}' needs.")
            self._writers.append(BehaviorWriter(behavior, agreed))
        areas = max(welcome.num_areas, 1) if package.version >= (2, 2, 1) else 1
        agents = (options.agents or options.scene.default_agents) * areas
        return options.scene(agents, np.random.default_rng(welcome.seed % 2**32), self._parameters)

    def _exchange(self, report: list[Records]) -> dict[int, Actions] | None:
        """Sends a report, and returns the actions that answer it, or None if the trainer asks for a reset."""
        if self._options.step_ms:
            time.sleep(self._options.step_ms / 1000)
        if self._options.fault and self.step == self._options.fault_at:
            report = self._inject_fault(report)
        for records in report:
            self._count_rewards(records)
        if self._options.hide_reward:
            report = [replace(records, reward=np.zeros(len(records.ids)), group_reward=None) for records in report]
        reply = replies.read_step(self._connection.exchange(self._write(report)))
        self.step += 1
        self._receive_side_channels(reply.side_channel)
        return None if reply.command == RESET else self._read_actions(reply, report)

    def _write(self, report: list[Records]) -> Any:
        message = UnityMessage()
        for index, writer in enumerate(self._writers):
            entry = message.output.step.behaviors.add(key=writer.behavior.key)
            entry.value.SetInParent()
            for records in report:
                if records.behavior == index:
                    writer.write_records(entry.value.agents, records)
            if entry.value.agents and entry.key not in self._announced:
                self._announced.add(entry.key)
                writer.write_brain(message.output.introduction.brains.add(is_training=True))
        message.output.step.side_channel = b"".join(self._outgoing)
        self._outgoing.clear()
        return message

    def _read_actions(self, reply: Any, report: list[Records]) -> dict[int, Actions]:
        answers = {entry.key: entry.value.actions for entry in reply.behaviors}
        if unknown := answers.keys() - self._announced:
            raise Refusal(f"The reply names '{unknown.pop()}', which has never sent a record.")
        actions = {}
        for index, writer in enumerate(self._writers):
            asked = [records for records in report if records.behavior == index and not records.done]
            entries = answers.get(writer.behavior.key, ())
            if asked or entries:
                actions[index] = replies.read_actions(entries, writer.behavior, asked, self._options.package)
                self.decisions += len(entries)
            if asked and not entries:
                self._account.note("unanswered", step=self.step, behavior=writer.behavior.key)
        return actions

    def _receive_side_channels(self, data: bytes) -> None:
        for channel, payload in channels.split_frames(data):
            if channel == channels.ENGINE:
                self._account.note("engine", step=self.step, settings=channels.engine_settings(payload))
            elif channel == channels.GAME:
                self._outgoing.append(channels.frame(channel, payload))
            elif channel == channels.PARAMETERS:
                setting = channels.parameter_setting(payload)
                if "sampler" in setting and self._options.package.version < (1, 2):
                    log.warning("Packages before 1.2 have no samplers, so '%s' is dropped.", setting["name"])
                    continue
                self._parameters.set(setting)
                self._account.note("parameter", step=self.step, **setting)

    def _count_rewards(self, records: Records) -> None:
        ids = records.ids.tolist()
        for totals, rewards in ((self._returns, records.reward), (self._group_returns, records.group_reward)):
            if rewards is not None:
                for agent, reward in zip(ids, rewards.tolist(), strict=True):
                    totals[agent] = totals.get(agent, 0.0) + reward
        if records.done:
            returns = [self._returns.pop(agent) for agent in ids]
            self._outgoing += [channels.stat_frame(RETURN_STAT, value) for value in returns]
            self._account.note(
                "episodes",
                step=self.step,
                behavior=self._writers[records.behavior].behavior.key,
                returns=returns,
                group_returns=[self._group_returns.pop(agent, 0.0) for agent in ids],
            )

    def _inject_fault(self, report: list[Records]) -> list[Records]:
        fault = self._options.fault
        if self._options.fault_once is not None:
            try:
                self._options.fault_once.touch(exist_ok=False)
            except FileExistsError:
                return report
        self._account.note("fault", step=self.step, kind=fault)
        log.error("Fault '%s' at step %d, as asked.", fault, self.step)
        if fault == "nan":
            return [*report[:-1], self._with_nan(report[-1])]
        if fault == "quit":
            raise Stopped("quit" if self._connection.say_goodbye() else "gone")
        if fault == "hang":
            time.sleep(HANG_SECONDS)
        os._exit(CRASH_STATUS)

    def _with_nan(self, records: Records) -> Records:
        """Puts NaN in the first agent's first uncompressed value, or in its reward if it has only cameras."""
        for index, sensor in enumerate(self._writers[records.behavior].behavior.sensors):
            if not sensor.png and records.obs[index].size:
                obs = [values.astype(np.float32) for values in records.obs]
                obs[index].flat[0] = np.nan
                return replace(records, obs=obs)
        return replace(records, reward=np.concatenate([[np.nan], records.reward[1:]]))
