"""Setting one value changes nothing else in a config's text."""

import pytest

from fastagents.commands.tune.editing import with_value

AROUND = "# yaml-language-server: $schema=x\n---\n{}z: [True, null, 5.0e5, { q: 'a' }]  # kept\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("a:\n  b:\n    c: 3e-4   # why\n", "a:\n  b:\n    c: 5.0e-05   # why\n"),
        ("a:\n  b:\n    c: '1'\n    c: 2\n", "a:\n  b:\n    c: '1'\n    c: 5.0e-05\n"),
        ("a:\n  b:\n    d: 1\n\n  # next\n  e: 1\n", "a:\n  b:\n    d: 1\n    c: 5.0e-05\n\n  # next\n  e: 1\n"),
        ("a:\n    l:\n    - 1\n", "a:\n    l:\n    - 1\n    b:\n        c: 5.0e-05\n"),
        ("a:\n  b:  # empty\n", "a:\n  b: {c: 5.0e-05}  # empty\n"),
        ("a: null\n", "a: {b: {c: 5.0e-05}}\n"),
        ("a: {}\n", "a: {b: {c: 5.0e-05}}\n"),
        ("a: &x {b: &y {d: 1}}\n", "a: &x {b: &y {c: 5.0e-05, d: 1}}\n"),
        ('"a": {"b": {"c": 1}}\n', '"a": {"b": {"c": 5.0e-05}}\n'),
        ("r: &r 1\na: {b: {c: *r}}\n", "r: &r 5.0e-05\na: {b: {c: *r}}\n"),
        ("m: &m\n  b: &b\n    d: 1\na:\n  <<: [*m]\n", "m: &m\n  b: &b\n    d: 1\n    c: 5.0e-05\na:\n  <<: [*m]\n"),
    ],
)
def test_only_the_value_changes(before, after):
    assert with_value(AROUND.replace("{}", before), ("a", "b", "c"), 5e-5) == AROUND.replace("{}", after)
