"""This module reads where a run's time went, from `bottleneck.json` or from the timers of mlagents-learn."""

from dataclasses import dataclass, field
from typing import Any

from fastagents.commands.report.run_files import mapping_at, non_negative

_MLAGENTS_CAVEAT = "From the timers of mlagents-learn, where the players' share includes its own worker processes."
_THREADED_CAVEAT = "With threaded: true, learning ran while the players did, so the shares overlap in time."
_NODE_FACTS = {
    "steps_per_s": "{:,.0f} steps/s",
    "network_share": "network {:.0%}",
    "records_mb": "{:,.1f} MB of records",
    "weights_mb": "{:,.1f} MB of weights",
    "peak_memory_mb": "peak memory {:,.0f} MB",
}


@dataclass(frozen=True, slots=True)
class NodeFacts:
    """What the page says of one machine of a cluster."""

    name: str
    lost: bool
    facts: list[str]


@dataclass(frozen=True, slots=True)
class Bottleneck:
    shares: dict[str, float]  # they add up to 1
    advice: str = ""
    facts: list[str] = field(default_factory=list)
    nodes: list[NodeFacts] = field(default_factory=list)


def from_bottleneck_file(document: dict[Any, Any]) -> Bottleneck | None:
    """Reads the contents of `bottleneck.json`, in which every key but `shares` is optional."""
    shares = _normalized(
        {str(name): non_negative(share) or 0.0 for name, share in mapping_at(document, "shares").items()}
    )
    if not shares:
        return None
    advice, listed = document.get("advice"), document.get("nodes")
    nodes = [_node(node) for node in listed if isinstance(node, dict)] if isinstance(listed, list) else []
    return Bottleneck(shares, advice if isinstance(advice, str) else "", _facts(document), nodes)


def from_mlagents_timers(timers: dict[Any, Any]) -> Bottleneck | None:
    """Divides the main loop of mlagents-learn into waiting for its workers, acting for their agents, and training."""
    run = _timer(timers, "TrainerController.start_learning")
    loop = _timer(run, "TrainerController.advance")
    stepping = _seconds(loop, "env_step")
    acting = min(stepping, _seconds(loop, "env_step", "SubprocessEnvManager._take_step"))
    # A trainer's thread is timed while it waits for trajectories too, so only its updates count.
    threads = _timer(run, "trainer_threads", "thread_root", "trainer_advance")
    learning = _seconds(loop, "trainer_advance") + _seconds(threads, "_update_policy")
    shares = _normalized({"players": stepping - acting, "collection": acting, "learning": learning})
    return (
        Bottleneck(shares, facts=[_MLAGENTS_CAVEAT, _THREADED_CAVEAT] if threads else [_MLAGENTS_CAVEAT])
        if shares
        else None
    )


def _timer(node: dict[Any, Any], *names: str) -> dict[Any, Any]:
    return mapping_at(node, *(key for name in names for key in ("children", name)))


def _seconds(node: dict[Any, Any], *names: str) -> float:
    return non_negative(_timer(node, *names).get("total")) or 0.0


def _normalized(parts: dict[str, float]) -> dict[str, float]:
    total = sum(parts.values())
    return {name: part / total for name, part in parts.items()} if total else {}


def _node(document: dict[Any, Any]) -> NodeFacts:
    facts = _facts(document)
    for key, layout in _NODE_FACTS.items():
        if (value := non_negative(document.get(key))) is not None:
            facts.append(layout.format(value))
    return NodeFacts(str(document.get("name", "")), document.get("lost") is True, facts)


def _facts(document: dict[Any, Any]) -> list[str]:
    number = {key: found for key, value in document.items() if (found := non_negative(value)) is not None}
    facts = [_counted(number[f"{noun}s"], noun) for noun in ("player", "collector") if f"{noun}s" in number]
    if document.get("editor") is True:
        facts.append("in the editor")
    if isinstance(device := document.get("device"), str):
        facts.append(f"learning on {device}{', overlapped' if document.get('overlap') is True else ''}")
    if "cpu_share" in number and number.get("cores"):
        facts.append(f"CPU {number['cpu_share']:.0%} of {_counted(number['cores'], 'core')}")
    if "gpu_percent" in number:
        memory = f", {number['gpu_memory_mb']:,.0f} MB" if "gpu_memory_mb" in number else ""
        facts.append(f"GPU {number['gpu_percent']:.0f}% busy{memory}")
    peaks = mapping_at(document, "peak_memory_mb").items()
    if listed := [f"{name} {mb:,.0f} MB" for name, mb in peaks if non_negative(mb) is not None]:
        facts.append(f"peak memory: {', '.join(listed)}")
    return facts


def _counted(count: float, noun: str) -> str:
    return f"{count:g} {noun}{'' if count == 1 else 's'}"
