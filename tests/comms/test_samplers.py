"""Values that are drawn on our side, read back as a player reads them."""

import numpy as np
import pytest

from fastagents.demo.channels import parameter_setting, split_frames
from fastagents_comms.samplers import SamplerDraws, lacks_samplers
from fastagents_comms.side_channels import Distribution, constant_parameter, sampled_parameter


def values(frames):
    return {setting["name"]: setting["value"] for setting in (parameter_setting(p) for _, p in split_frames(frames))}


def drawn(distribution, numbers, seed=3, player=(0,)):
    draws = SamplerDraws(player)
    draws.adopt(sampled_parameter("mass", seed, distribution, numbers))
    return np.array([values(draws.fresh())["mass"] for _ in range(2000)])


def test_only_the_first_two_packages_lack_samplers():
    versions = ["1.0.0-preview", "1.0.8", "1.1.0-preview", "1.2.0-preview", "1.10.0", "4.0.0", ""]
    assert list(map(lacks_samplers, versions)) == [True] * 3 + [False] * 4


def test_each_distribution_has_its_shape():
    uniform = drawn(Distribution.UNIFORM, (2, 4))
    assert np.quantile(uniform, [0, 0.5, 1]) == pytest.approx([2, 3, 4], abs=0.1)
    gaussian = drawn(Distribution.GAUSSIAN, (10, 2))
    assert (gaussian.mean(), gaussian.std()) == pytest.approx((10, 2), abs=0.2)
    counts, _ = np.histogram(drawn(Distribution.MULTI_RANGE, (0, 1, 5, 8)), [0, 1, 5, 8])
    assert counts / 2000 == pytest.approx([0.25, 0, 0.75], abs=0.04)
    assert set(drawn(Distribution.MULTI_RANGE, (1, 1, 2, 2))) == {1, 2}
    assert np.isfinite(drawn(Distribution.GAUSSIAN, (3e38, 3e38))).all()


def test_the_values_follow_from_the_seed_and_the_player():
    first, again, *others = (
        drawn(Distribution.UNIFORM, (0, 1), seed, (player,))[0] for seed, player in [(1, 0), (1, 0), (2, 0), (1, 1)]
    )
    assert first == again
    assert first not in others


def test_constants_pass_once_and_a_lesson_with_a_constant_ends_the_draws():
    draws = SamplerDraws((0,))
    first = draws.adopt(constant_parameter("a", 7) + sampled_parameter("b", 0, Distribution.UNIFORM, (2, 2)))
    assert values(first) == {"a": 7, "b": 2}
    assert values(draws.fresh()) == {"b": 2}
    assert values(draws.adopt(constant_parameter("b", 1))) == {"b": 1}
    assert draws.fresh() == b""
