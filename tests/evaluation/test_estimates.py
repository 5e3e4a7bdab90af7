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


@pytest.mark.parametrize(("value", "margin"), [(1, 0.03), (-200, 6), (0, 0.03)])
def test_equal_episodes_leave_room_for_three_failures_in_a_hundred(value, margin):
    low, high = estimate([value * (1 + 1e-9 * at) for at in range(100)], range(100), copies=25).interval
    assert (value - low, high - value) == pytest.approx((margin, margin), rel=0.02)


def test_a_few_equal_episodes_prove_no_difference():
    assert not estimate([0] * 3, "abc").is_below(estimate([1] * 3, "abc"))
    assert estimate([0] * 8, "abcdefgh").is_below(estimate([1] * 8, "abcdefgh"))


def test_one_episode_has_no_interval_and_differs_from_nothing():
    assert estimate([1], "a").interval == (None, None)
    assert not estimate([1], "a").is_below(Estimate(100, 1, 99))


@pytest.mark.parametrize(("mean", "error", "is_real"), [(2.7, 1, False), (2.9, 1, True), (0, 0, False), (1, 0, True)])
def test_a_difference_is_real_beyond_about_two_of_its_errors(mean, error, is_real):
    assert Estimate(0, error, 99).is_below(Estimate(mean, error, 99)) == is_real
