import pytest

from fastagents.evaluation.estimates import Estimate, estimate, student


@pytest.mark.parametrize(("freedom", "alpha", "size"), [(1, 0.05, 12.706), (9, 0.05, 2.262), (99, 0.01, 2.626)])
def test_students_t_is_that_of_the_tables(freedom, alpha, size):
    assert student(freedom, alpha) == pytest.approx(size, abs=1e-3)


def test_copies_of_an_observation_do_not_narrow_the_interval():
    """1, 2 and 3 have a deviation of 1, and t is 4.303 with two degrees of freedom."""
    expected = pytest.approx((2 - 4.303 / 3**0.5, 2 + 4.303 / 3**0.5), abs=1e-3)
    assert estimate([1, 2, 3], "abc").interval == expected
    assert estimate([1, 2, 3] * 2, "abcabc").interval == expected
    assert estimate([1, 2, 3] * 2, "abcdef", copies=2).interval == expected


def test_one_episode_has_no_interval_and_differs_from_nothing():
    assert estimate([1], "a").interval == (None, None)
    assert not estimate([1], "a").is_below(Estimate(100, 1, 99))


@pytest.mark.parametrize(("mean", "error", "is_real"), [(2.7, 1, False), (2.9, 1, True), (0, 0, False), (1, 0, True)])
def test_a_difference_is_real_beyond_about_two_of_its_errors(mean, error, is_real):
    assert Estimate(0, error, 99).is_below(Estimate(mean, error, 99)) == is_real
