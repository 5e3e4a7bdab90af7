"""Resolves `environment_parameters`: numbers, samplers and curricula."""

from collections.abc import Collection

from fastagents.config.fields import fields_of
from fastagents.config.hints import did_you_mean, listing
from fastagents.config.node import Node, shorten
from fastagents.config.options import (
    SAMPLERS,
    ConstantSampler,
    Curriculum,
    Lesson,
    MultiRangeSampler,
    Sampler,
    UniformSampler,
)
from fastagents.config.scalars import read_choice
from fastagents.config.sections import build, check_keys, read

_SAMPLER_KEYS = ("sampler_type", "sampler_parameters")


def read_parameters(section: Node) -> dict[str, Curriculum] | None:
    if section.value is None:
        return None
    return {name: _parameter(name, node) for name, node in section.entries().items()}


def warn_of_unlisted_behaviors(parameters: dict[str, Curriculum], section: Node, listed: Collection[str]) -> None:
    """Warns of lessons that watch an unlisted behavior: they never end if that behavior never appears."""
    watchers: dict[str, Node] = {}
    for name, parameter in parameters.items():
        for index, lesson in enumerate(parameter.curriculum[:-1]):
            if lesson.completion_criteria is not None and lesson.completion_criteria.behavior not in listed:
                node = section.at(name, "curriculum").items()[index].at("completion_criteria", "behavior")
                watchers.setdefault(lesson.completion_criteria.behavior, node)
    for behavior, node in watchers.items():
        node.warn(
            f"{node.shown} is not among the behaviors ({listing(listed)}), so the lesson would never end. "
            f"Use the Behavior Name set in Unity.{did_you_mean(behavior, listed)}"
        )


def _parameter(name: str, node: Node) -> Curriculum:
    if isinstance(node.value, dict) and "sampler_type" not in node.value:
        check_keys(node, ("curriculum", *_SAMPLER_KEYS))
    if isinstance(node.value, dict) and "curriculum" in node.value:
        return build(Curriculum, node, curriculum=_lessons)
    return Curriculum((Lesson(_sampler(node), name),))


def _lessons(node: Node) -> tuple[Lesson, ...]:
    items = node.items()
    if not items:
        raise node.error("the curriculum has no lessons. Add one, or give the parameter a number.")
    return tuple(_lesson(item, last=item is items[-1]) for item in items)


def _lesson(node: Node, last: bool) -> Lesson:
    lesson = build(Lesson, node, value=_sampler)
    criteria = lesson.completion_criteria
    if criteria is None:
        if not last:
            raise node.error(
                f"the lesson '{shorten(lesson.name)}' could never end. Give it completion_criteria, or put it last."
            )
        return lesson
    if criteria.measure == "progress" and not 0 <= criteria.threshold <= 1:
        threshold = node.at("completion_criteria", "threshold")
        raise threshold.error(
            f"{threshold.shown} is out of range: progress is the share of max_steps, from 0 to 1. Write 25% as 0.25."
        )
    if last:
        node.at("completion_criteria").warn("the last lesson never ends, so this has no effect. Remove it.")
    return lesson


def _sampler(node: Node) -> Sampler:
    if isinstance(node.value, bool):
        return ConstantSampler(value=node.value)
    if not isinstance(node.value, dict):
        value = read(fields_of(ConstantSampler)["value"], node)
        return ConstantSampler(value=node.value if isinstance(node.value, int) else value)  # printed as written
    if missing := [key for key in _SAMPLER_KEYS if key not in node.value]:
        check_keys(node, _SAMPLER_KEYS)
        raise node.error(f"the key {missing[0]} is missing. Add it, or write a plain number.")
    check_keys(node, _SAMPLER_KEYS, lenient=True)
    parameters = node.at("sampler_parameters")
    sampler: Sampler = build(SAMPLERS[read_choice(node.at("sampler_type"), SAMPLERS)], parameters)
    if isinstance(sampler, UniformSampler) and sampler.min_value > sampler.max_value:
        raise parameters.error(f"min_value {sampler.min_value} is above max_value {sampler.max_value}. Swap them.")
    if isinstance(sampler, MultiRangeSampler):
        if not sampler.intervals:
            raise parameters.at("intervals").error("the list is empty. Give at least one [low, high] pair.")
        for low, high in sampler.intervals:
            if low > high:
                raise parameters.at("intervals").error(f"[{low}, {high}] runs backwards. Put the lower end first.")
    return sampler
