"""Reserves Ray's capacity for players. Each has its own placement group, which Ray moves when its node is lost."""

from collections.abc import Iterable
from typing import Any

import ray

from fastagents.config.cluster import PLAYER_RESOURCE
from fastagents_comms.errors import UserError


class Capacity:
    """The placement groups of a run's players. Ray releases them when the driver ends, however it does."""

    def __init__(self) -> None:
        self._total = ray.cluster_resources()
        self._resource = PLAYER_RESOURCE if self._total.get(PLAYER_RESOURCE) else "CPU"
        self._groups: dict[int, Any] = {}  # by worker
        self._excluded: set[str] = set()

    def reserve(self, players: int | None) -> range:
        """Reserves capacity for `players`, or all that is free for None, and returns the worker numbers."""
        total = int(self._total.get(self._resource, 0))
        if players is None:
            players = max(1, self.free())
        if players > total:
            raise self.too_small(players, total, "")
        for worker in range(players):
            self._reserve(worker)
        return range(players)

    def free(self) -> int:
        return int(ray.available_resources().get(self._resource, 0))

    def too_small(self, players: int, capacity: int, why: str) -> UserError:
        rule = "each node's --players" if self._resource == PLAYER_RESOURCE else "one player for each of Ray's CPUs"
        return UserError(
            f"The cluster can run {capacity} of {players} players ({rule}){why}. Lower --num-envs, add a node, or "
            "start nodes with 'fastagents cluster' and a higher --players."
        )

    def nodes_of(self, workers: Iterable[int]) -> dict[int, str]:
        """Maps each of these workers that Ray has placed to the id of its node."""
        tables = {worker: ray.util.placement_group_table(self._groups[worker]) for worker in workers}
        return {w: table["bundles_to_node_id"][0] for w, table in tables.items() if table.get("state") == "CREATED"}

    def exclude(self, node: str) -> None:
        self._excluded.add(node)

    def is_excluded(self, node: str) -> bool:
        return node in self._excluded

    def move(self, worker: int) -> None:
        """Asks Ray to place a worker again, away from the excluded nodes."""
        ray.util.remove_placement_group(self._groups[worker])
        self._reserve(worker)

    def _reserve(self, worker: int) -> None:
        elsewhere = [{"ray.io/node-id": f"!in({','.join(self._excluded)})"}] if self._excluded else None
        self._groups[worker] = ray.util.placement_group([{self._resource: 1}], bundle_label_selector=elsewhere)


def node_name(node: str) -> str:
    """Returns the name that a node was started with, or its address, with part of its id if it has a namesake."""
    names = {found["NodeID"]: found["NodeName"] for found in ray.nodes() if found["Alive"] or found["NodeID"] == node}
    name = names.get(node, "")
    return name if name and list(names.values()).count(name) == 1 else f"{name}#{node[:4]}"


def is_alive(node: str) -> bool:
    return any(found["NodeID"] == node and found["Alive"] for found in ray.nodes())
