"""Checks what random play showed of a game."""

from collections.abc import Iterator

from fastagents.commands.doctor.findings import Finding, failure, ok, warning
from fastagents.commands.doctor.survey import SeenBehavior, Survey
from fastagents.commands.doctor.target import Target
from fastagents.commands.doctor.wording import describe_behavior
from fastagents.config.node import shorten
from fastagents_comms.specs import describe


def check_game(survey: Survey, target: Target) -> Iterator[Finding]:
    if hello := survey.hello:
        versions = shorten(hello.package_version), shorten(hello.communication_version)
        yield ok("Package", "com.unity.ml-agents {}, communication version {}".format(*versions))
    for seen in survey.behaviors.values():
        yield ok("Behavior", "\n".join([shorten(seen.name), *describe_behavior(seen)]))
        yield from _check_shapes(seen)
        yield from _check_values(seen, target)
    if survey.fault:
        yield failure("Game", survey.fault)
    elif survey.quit_early and not target.options.uses_editor:
        text = f"It quit by itself after {survey.played_s:.1f} s, and training would have to restart it each time."
        yield warning("Game", text, "Call EndEpisode when a round is over, and not Application.Quit.")
    elif survey.played_s:
        rate = sum(seen.decisions for seen in survey.behaviors.values()) / survey.played_s
        yield ok("Game", f"{rate:,.0f} decisions a second. To find behaviors that appear later, raise --watch.")


def _check_shapes(seen: SeenBehavior) -> Iterator[Finding]:
    name, actions = shorten(seen.name), seen.spec.action_spec
    if not any(all(sensor.shape) for sensor in seen.spec.observation_specs):
        fix = "Add a sensor, or raise the Space Size of the Vector Observation in its Behavior Parameters."
        yield failure("Observations", f"{name} observes nothing.", fix)
    for sensor in seen.spec.observation_specs:
        if len(sensor.shape) > 1 and not all(sensor.shape):
            text = f"The sensor '{shorten(sensor.name)}' of {name} has a size of 0."
            yield failure("Observations", text, "Give it a size in Unity, or remove it.")
    if not actions.continuous_size and not actions.discrete_branches:
        yield failure("Actions", f"{name} has no actions.", "Give it at least one in its Behavior Parameters.")
    first, *others = (team.brain for team in seen.teams.values())
    for brain in others:
        if describe(brain.spec) != describe(first.spec) or brain.byte_images != first.byte_images:
            yield failure(
                "Teams",
                f"Team {first.team} of {name} has {describe(first.spec)}.\n"
                f"Team {brain.team} has {describe(brain.spec)}.",
                "Give agents that differ in their sensors, image compression or actions different Behavior Names.",
            )


def _check_values(seen: SeenBehavior, target: Target) -> Iterator[Finding]:
    name = shorten(seen.name)
    if bad := seen.bad_value:
        yield failure("Values", f"In {name}, {bad.what} is {bad.problem}. {bad.consequence}", bad.fix)
    if seen.decisions <= seen.agents:  # one decision for each agent says too little
        return
    for index, sensor in enumerate(seen.spec.observation_specs):
        if all(sensor.shape) and not seen.peaks[index]:
            if len(sensor.shape) == 3 and target.options.engine_settings.no_graphics:
                fix = "If it is a camera, leave out --no-graphics: it cannot render."
            else:
                fix = "If it should have seen something, check CollectObservations or the sensor's settings."
            yield warning("Observations", f"The sensor '{shorten(sensor.name)}' of {name} sent only zeros.", fix)
    if not seen.rewarded:
        yield warning(
            "Rewards",
            f"{name} got no reward in {seen.decisions:,} random decisions.",
            "Check that it calls AddReward. If rewards are just rare, add some for progress, or use curiosity.",
        )
