"""Which old value each new one continues, what is said about it, and when it cannot be told."""

import pytest

from changed_games import game
from fastagents_comms.errors import UserError
from fastagents_trainers.algorithms.transfer.matching import GameChanges
from fastagents_trainers.settings.hints import parse_hints


def changes(before, now, hints=""):
    return GameChanges(*(game(one) if isinstance(one, dict) else one for one in (before, now)), parse_hints(hints))


def nameless(*sizes):
    spec = game({str(at): (size,) for at, size in enumerate(sizes)})
    return spec._replace(observation_specs=[sensor._replace(name="") for sensor in spec.observation_specs])


def branches(*sizes):
    return game({"V": (1,)}, 1, sizes)


def test_changes_are_told_in_the_terms_of_the_game():
    before = game({"Compass": (2,), "Eyes": (4,), "Rays": (80,), "VectorSensor_size8": (8,)}, 2, (3, 3))
    now = game({"Map": (3, 5, 5), "Rays": (81,), "Sight": (4,), "VectorSensor_size6": (6,)}, 4, (3, 4, 2))
    found = changes(before, now)
    assert found.kept == ["Sight was called Eyes", "the sensors are in another order"]
    assert found.added == [
        "Map (3x5x5) is new",
        "Rays grew from 80 to 81 (new: 80)",
        "Continuous Actions grew from 2 to 4 (new: 2..3)",
        "Branch 1 grew from 3 to 4 (new: 3)",
        "Branch 2 is new, with 2 choices",
    ]
    assert found.lost == ["Compass (2) is gone", "VectorSensor shrank from 8 to 6 (gone: 6..7)"]
    assert not changes(now, now)


@pytest.mark.parametrize(
    ("before", "now", "hints", "sources"),
    [
        ({"V": (3,)}, {"V": (5,)}, "V: +0 +2", (-1, 0, -1, 1, 2)),
        ({"V": (3,)}, {"V": (3,)}, "v: -0, +2", (1, 2, -1)),
        ({"V": (4,)}, {"V": (2,)}, "V: -1..2", (0, 3)),
        ({"A": (2,)}, {"B": (3,)}, "B: was A; B: +0", (-1, 0, 1)),
        ({"Rays": (6,)}, {"Rays": (9,)}, "Rays: +0/3", (-1, 0, 1, -1, 2, 3, -1, 4, 5)),
        ({"Rays": (6,)}, {"Rays": (9,)}, "Rays: end", (0, 1, 2, 3, 4, 5, -1, -1, -1)),
        (
            {"StackingSensor_size2_VectorSensor_size2": (4,)},
            {"StackingSensor_size2_VectorSensor_size3": (6,)},
            "",
            (0, 1, -1, 2, 3, -1),
        ),
        ({"VectorSensor_size2": (2,)}, {"StackingSensor_size2_VectorSensor_size2": (4,)}, "", (-1, -1, 0, 1)),
        ({"StackingSensor_size3_V": (3,)}, {"StackingSensor_size2_V": (4,)}, "V: +0", (-1, 1, -1, 2)),
        (nameless(4), {"StackingSensor_size2_V": (6,)}, "", (0, 1, -1, 2, 3, -1)),
        (nameless(2), {"StackingSensor_size2_V": (4,)}, "V: had 1 frame", (-1, -1, 0, 1)),
    ],
)
def test_values_are_matched(before, now, hints, sources):
    ((_, axis),) = changes(before, now, hints).sensors
    assert axis.sources == sources


@pytest.mark.parametrize(
    ("before", "now", "hints", "sources"),
    [
        (nameless(5, 3), {"A": (5,), "B": (4,)}, "", [0, 1]),
        (nameless(5, 3), {"A": (3,), "B": (5,)}, "", [1, 0]),
        (nameless(5, 3), {"A": (5,), "B": (2,), "C": (3,)}, "", [0, None, 1]),
        (nameless(5, 2, 3), {"A": (5,), "C": (3,)}, "", [0, 2]),
        (nameless(3), {"A": (3,), "B": (3,)}, "A: new", [None, 0]),
        (nameless(3, 3), {"A": (3,)}, "sensor 0: gone", [1]),
        ({"A": (2,), "B": (2,)}, {"B": (2,), "A": (2,)}, "", [1, 0]),
        ({"A": (2,)}, {"A": (3, 2)}, "", [None]),
        ({"A": (3, 20, 20)}, {"A": (3, 24, 24)}, "", [None]),
        (branches(3), branches(3, 3), "", [0, None]),
        (branches(3, 3), branches(2, 3, 3), "", [None, 0, 1]),
        (branches(3, 2), branches(2, 3), "Branch 0: was Branch 1", [1, 0]),
    ],
)
def test_sensors_and_branches_are_paired(before, now, hints, sources):
    found = changes(before, now, hints)
    parts = found.branches if found.now.action_spec.continuous_size else found.sensors
    assert [source for source, _ in parts] == sources


@pytest.mark.parametrize(
    ("before", "now", "hints", "text"),
    [
        ({"A": (2,)}, {"B": (3,)}, "", "A (2) where the game has B (3), and which is which cannot be told. Say so"),
        (nameless(3), {"A": (3,), "B": (3,)}, "", '"A: was sensor 0"'),
        (nameless(5, 3), {"A": (3,), "B": (6,)}, "", "cannot be told"),
        (nameless(2), {"StackingSensor_size2_V": (4,)}, "", '"V: had 1 frame"'),
        (branches(3, 2), branches(2, 3), "", "Branch 0 (3), Branch 1 (2) where"),
        ({"RayPerceptionSensor": (35,)}, {"RayPerceptionSensor": (42,)}, "", '"RayPerceptionSensor: +3/6" for 7 rays'),
        ({"Rays": (42,)}, {"Rays": (35,)}, "", '"Rays: -3/6" for 7 rays'),
        ({"V": (3,)}, {"V": (5,)}, "V: +0", "V went from 3 to 5, which the positions in --changes do not explain"),
        ({"V": (3,)}, {"V": (3,)}, "V: +7", "do not explain"),
        ({"V": (3,)}, {"V": (4,)}, "W: +0", "--changes names W, which is not among V, Branch 0"),
        ({"V": (3,)}, {"W": (4,)}, "W: was X", "that is not among V (3)"),
        ({"V": (3,)}, {"V": (4,)}, "V +0", "'V +0' cannot be read"),
        ({"V": (3,)}, {"V": (4,)}, "V: 0", "cannot be read"),
    ],
)
def test_an_unclear_change_is_refused(before, now, hints, text):
    with pytest.raises(UserError) as error:
        changes(before, now, hints)
    assert text in str(error.value)
