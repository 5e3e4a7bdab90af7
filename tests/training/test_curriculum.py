import pytest

from fastagents.config.options import CompletionCriteria, ConstantSampler, Curriculum, Lesson
from fastagents.results.status import Status
from fastagents.training.curriculum import Curricula, LessonChange
from fastagents_comms.side_channels import constant_parameter


@pytest.fixture
def status(tmp_path):
    return Status(tmp_path, resume=False)


def lessons(behavior="A", **criteria):
    """Three lessons with the values 0, 1 and 2, and the same criteria."""
    criteria = CompletionCriteria(behavior, **{"signal_smoothing": False, "threshold": 0.5} | criteria)
    return Curriculum(tuple(Lesson(ConstantSampler(value=n), f"L{n}", criteria) for n in range(3)))


def test_reward_needs_enough_recent_episodes_with_a_mean_above_the_threshold(status):
    curricula = Curricula({"p": lessons(min_lesson_length=4)}, 0, status)
    assert curricula.advance("A", [1, 1], 0, 1) is None
    assert curricula.remarks("A") == [
        "Curriculum 'p': lesson 'L0' (1 of 3), reward 1.000, threshold 0.5, 2 of 4 episodes."
    ]
    assert curricula.advance("A", [0, 0], 0, 1) is None  # equal is not above
    assert curricula.advance("A", [1, 1], 0, 1) is None  # the oldest two are gone
    assert curricula.advance("A", [1], 0, 1) == LessonChange(require_reset=False)
    assert curricula.frames() == constant_parameter("p", 1)
    assert status.get("p", "lesson_num") == 1


def test_progress_moves_one_lesson_a_check_and_the_last_lesson_never_ends(status):
    curricula = Curricula({"p": lessons(measure="progress", require_reset=True)}, 0, status)
    changes = [curricula.advance("A", [], progress, 1) for progress in (0.5, 0.9, 0.9, 0.9)]
    assert changes == [None, LessonChange(True), LessonChange(True), None]
    assert curricula.lesson_numbers() == {"p": 2}


@pytest.mark.parametrize(("messages", "lesson"), [(1, 0), (2, 1)])
def test_smoothing_fades_with_each_message(status, messages, lesson):
    """A mean of 1 is smoothed to 0.75 after one message, and to 0.9375 after two."""
    curricula = Curricula({"p": lessons(signal_smoothing=True, threshold=0.9)}, 0, status)
    curricula.advance("A", [1], 0, messages)
    assert curricula.lesson_numbers() == {"p": lesson}


def test_only_the_named_behavior_counts_and_a_change_empties_everyones_returns(status):
    curricula = Curricula({"p": lessons("A"), "q": lessons("B", min_lesson_length=2)}, 0, status)
    for behavior in ("C", "B", "A", "B"):
        curricula.advance(behavior, [1], 0, 1)
    assert curricula.lesson_numbers() == {"p": 1, "q": 0}
    assert curricula.remarks("C") == []


def test_a_resumed_lesson_beyond_a_shortened_curriculum_is_its_last(status):
    status.set("p", "lesson_num", 7)
    assert Curricula({"p": lessons()}, 0, status).lesson_numbers() == {"p": 2}
