import pytest

from fastagents_comms.brains import action_spec
from fastagents_comms.errors import ProtocolError
from fastagents_comms.schema import message_class

Brain = message_class("Brain")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"actions": {"continuous": 2, "branch_count": 2, "branches": [3, 4]}}, (2, (3, 4))),
        ({"actions": {"continuous": 2}, "legacy_sizes": [9]}, (2, ())),
        ({"legacy_sizes": [5], "legacy_is_continuous": 1}, (5, ())),
        ({"legacy_sizes": [3, 2]}, (0, (3, 2))),
        ({"actions": {}}, (0, ())),
    ],
)
def test_current_and_old_fields(fields, expected):
    assert tuple(action_spec(Brain(**fields))) == expected


@pytest.mark.parametrize(
    "fields",
    [
        {"actions": {"continuous": -1}},
        {"actions": {"continuous": 2**31 - 1}},
        {"actions": {"branch_count": 1, "branches": [0]}},
        {"actions": {"branch_count": 2, "branches": [3]}},
        {"legacy_sizes": [-3]},
    ],
)
def test_nonsense_names_the_behavior(fields):
    with pytest.raises(ProtocolError, match="Walker"):
        action_spec(Brain(name="Walker?team=0", **fields))
