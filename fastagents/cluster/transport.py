"""The learner's end of a cluster: the `Transport` whose collectors are on Ray's nodes. It does not import Ray."""

import pickle
import queue
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from fastagents.cluster.driver import CLOSING_S, drive
from fastagents.cluster.messages import CommandBatch, HostChanged, Job, PackedEvents
from fastagents.collection.messages import CollectorPlan, Command, Ended, Event, SampleBatch, SetPolicy, Stop
from fastagents.collection.transport import LOSS_DELAY_S, ONE_THREAD
from fastagents.monitoring.nodes import NodeLoad, NodeStats
from fastagents.system.children import Child


class ClusterCollectors:
    """Runs collectors through a driver. The first event, notices aside, is `Assigned` with every player, or `Ended`."""

    def __init__(self, job: Job, deliver: Callable[[Event], None]) -> None:
        self.acting_pipes: queue.SimpleQueue[Any] = queue.SimpleQueue()  # stays empty: no step crosses the network
        self._deliver = deliver
        self._lock = threading.Lock()
        self._nodes: dict[int, NodeStats] = {}  # by host
        self._hosts: dict[int, int] = {}  # by collector
        self._stopped = False
        self._driver = Child(drive, job, ONE_THREAD)
        threading.Thread(target=self._read, daemon=True).start()

    def start(self, plan: CollectorPlan) -> None:
        self._hosts[plan.index] = plan.host
        self._driver.send(plan)

    def send(self, commands: Sequence[Command], collectors: Sequence[int]) -> None:
        self._stopped |= any(isinstance(command, Stop) and command.ends_run for command in commands)
        if size := sum(len(c.model) for c in commands if isinstance(c, SetPolicy) and isinstance(c.model, bytes)):
            with self._lock:
                for host in {self._hosts[collector] for collector in collectors}:
                    self._nodes[host].weights_bytes += size
        self._driver.send(CommandBatch(commands, list(collectors), time.monotonic()))

    def nodes(self) -> list[NodeStats]:
        with self._lock:
            return [replace(node) for _, node in sorted(self._nodes.items())]

    def close(self) -> None:
        self._driver.send(None)
        self._driver.end(CLOSING_S + 5)

    def _read(self) -> None:
        try:
            while True:
                self._take(self._driver.receive())
        except (EOFError, OSError):
            time.sleep(LOSS_DELAY_S)
            reason = "The cluster's head, or this machine's own node, is gone. Start it again, and go on with --resume."
        except Exception as error:
            self._driver.process.kill()
            reason = f"What a node sent cannot be read ({error!r}). Check its memory and this machine's."
        self._deliver(Ended(reason))

    def _take(self, message: PackedEvents | HostChanged | Event) -> None:
        if isinstance(message, HostChanged):
            with self._lock:
                node = self._nodes.setdefault(message.host, NodeStats(message.name))
                node.players, node.lost = message.players, message.lost
        elif isinstance(message, PackedEvents):
            self._unpack(message)
        else:
            self._deliver(message)

    def _unpack(self, packed: PackedEvents) -> None:
        events: list[Event | NodeLoad] = pickle.loads(packed.events)
        with self._lock:
            if (node := self._nodes.get(packed.host)) and not self._stopped:
                node.records_bytes += len(packed.events)
                node.steps += sum(e.decisions for e in events if isinstance(e, SampleBatch))
                node.load = next((event for event in events if isinstance(event, NodeLoad)), node.load)
        for event in events:
            if not isinstance(event, NodeLoad):
                self._deliver(event)
