"""A behavior in the words of Unity's inspector. Each line is printable, whatever the game calls things."""

from fastagents.commands.doctor.survey import SeenBehavior
from fastagents.config.hints import counted
from fastagents.config.node import shorten
from fastagents_comms.specs import ActionSpec, ObservationSpec, ObservationType


def describe_behavior(seen: SeenBehavior) -> list[str]:
    teams = ", ".join(f"{team.agents:,} in team {number}" for number, team in sorted(seen.teams.items()))
    groups = f"; groups of up to {seen.largest_group}" if seen.largest_group else ""
    return [
        f"Agents: {teams}{groups}",
        *(f"Observes: {_sensor(sensor)}" for sensor in seen.spec.observation_specs),
        f"Actions: {_actions(seen.spec.action_spec)}",
        f"Random play: {_episodes(seen)}",
    ]


def _sensor(sensor: ObservationSpec) -> str:
    match sensor.shape:
        case (channels, height, width):
            what = f"an image of {width} x {height} with {counted(channels, 'channel')}"
        case (most, size):
            what = f"a variable-length list of up to {most} entries with {counted(size, 'number')} each"
        case _:
            what = counted(sensor.shape[0], "number")
    goal = ", as a goal" if sensor.observation_type == ObservationType.GOAL_SIGNAL else ""
    return what + goal + (f" ({shorten(sensor.name)})" if sensor.name else "")


def _actions(actions: ActionSpec) -> str:
    parts = [f"{actions.continuous_size} continuous"] if actions.continuous_size else []
    if branches := actions.discrete_branches:
        kind = "a discrete branch" if len(branches) == 1 else f"{len(branches)} discrete branches"
        parts.append(f"{kind} of {shorten(', '.join(map(str, branches)))} choices")
    return ", and ".join(parts) or "none"


def _episodes(seen: SeenBehavior) -> str:
    if not seen.episodes:
        return f"no episode ended in {counted(seen.decisions, 'decision')}"
    length, reward = round(seen.total_length / seen.episodes), seen.total_reward / seen.episodes
    return f"an episode lasts about {counted(length, 'decision')} and earns {reward:.2f}"
