"""Environment parameters: samplers and curricula."""

import pytest


def wind(value):
    return f"behaviors: {{Kart: {{}}}}\nenvironment_parameters:\n  wind: {value}\n"


def sampler(kind, parameters):
    return f"{{sampler_type: {kind}, sampler_parameters: {{{parameters}}}}}"


def lessons(first, last=""):
    return f"{{curriculum: [{{name: calm, value: 1, {first}}}, {{name: storm, value: 9, {last}}}]}}"


@pytest.mark.parametrize(
    ("value", "printed"),
    [
        ("1", "Float: value=1"),
        ("1e-3", "Float: value=0.001"),
        (sampler("constant", "value: 1"), "Float: value=1.0"),
        (sampler("Uniform", "min_value: 1, max_value: 2"), "Uniform sampler: min=1.0, max=2.0"),
        (sampler("gaussian", "mean: 3"), "Gaussian sampler: mean=3.0, stddev=1.0"),
        (sampler("multirangeuniform", "intervals: [[1, 2]]"), "MultiRangeUniform sampler: intervals=[(1.0, 2.0)]"),
    ],
)
def test_a_sampler_is_one_lesson_and_prints_as_in_mlagents(config, value, printed):
    [lesson] = config(wind(value)).options.environment_parameters["wind"].curriculum
    assert (lesson.name, str(lesson.value), lesson.value.seed) == ("wind", printed, -1)


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ("strong", "not a number"),
        ("1e39", "out of range"),
        ("{sampler_type: uniform}", "sampler_parameters is missing"),
        ("{sampler_type: uniform, min_value: 1}", "under sampler_parameters"),
        ("{curiculum: []}", "Did you mean curriculum?"),
        ("{curriculum: []}", "no lessons"),
        ("{curriculum: [{value: 1}]}", "name is missing"),
        (sampler("normal", ""), "gaussian"),
        (sampler("uniform", "min_value: 2"), "above max_value"),
        (sampler("multirangeuniform", "intervals: [[2, 1]]"), "backwards"),
        (sampler("multirangeuniform", "intervals: [[1, 2, 3]]"), "exactly 2"),
        (sampler("multirangeuniform", "intervals: []"), "empty"),
        (lessons(""), "'calm' could never end"),
        (lessons("completion_criteria: {threshold: 1}"), "behavior is missing"),
        (lessons("completion_criteria: {behavior: Kart, measure: progress, threshold: 40}"), "from 0 to 1"),
    ],
)
def test_refusals_name_the_parameter(refusal, value, words):
    message = refusal(wind(value))
    assert message.startswith("game.yaml, line 3: environment_parameters.wind") and words in message


def test_criteria_that_can_have_no_effect_warn(config):
    watching = "completion_criteria: {behavior: %s}"
    assert config(wind(lessons(watching % "Kart"))).warnings == ()
    [wrong_name] = config(wind(lessons(watching % "Karts"))).warnings
    [on_the_last] = config(wind(lessons(watching % "Kart", watching % "Kart"))).warnings
    assert "Did you mean Kart?" in wrong_name and "last lesson" in on_the_last
