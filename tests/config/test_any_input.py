"""Whatever the file holds, loading gives options that can be saved and read again, or a UserError."""

import copy
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fastagents.config import CommandLine, load, to_document
from fastagents_comms.errors import UserError

SOURCE = Path(__file__).with_name("everything.yaml")
TEXT = SOURCE.read_bytes()
DOCUMENT = to_document(load(CommandLine(str(SOURCE))).options)


def places(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


PLACES = list(places(DOCUMENT))
WORDS = st.sampled_from(sorted({str(path[-1]) for path in PLACES} | {"trainer", "default", "sac", "<<", "1e999", ""}))
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.dates() | st.text(max_size=5) | WORDS
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3), max_leaves=6
)
SYNTAX = st.sampled_from(
    [word.encode() for word in ["\t", "\n", "&a ", "*a", "<<: ", "!!int ", "!!bool ", "? ", "- ", '"\\', "%", "|", "="]]
)


@pytest.fixture(scope="module")
def attempt(tmp_path_factory):
    path = tmp_path_factory.mktemp("any") / "game.yaml"

    def run(content):
        path.write_bytes(content)
        try:
            document = to_document(load(CommandLine(str(path))).options)
        except UserError as error:
            assert "game.yaml" in str(error)
            return
        path.write_text(json.dumps(document, allow_nan=False), encoding="utf-8")
        assert to_document(load(CommandLine(str(path))).options) == document

    return run


@given(st.binary(max_size=40) | VALUES.map(lambda value: yaml.safe_dump(value).encode()))
@example(b"debug: !!int ''")
@example(b"debug: 0x_")
@example(b"\xff\xfe\x00")
def test_any_bytes(attempt, content):
    attempt(content)


@settings(max_examples=100)
@given(st.integers(0, len(TEXT)), st.integers(0, 12), SYNTAX | st.binary(max_size=3))
def test_any_slip_in_a_good_file(attempt, start, removed, inserted):
    attempt(TEXT[:start] + inserted + TEXT[start + removed :])


@settings(max_examples=100)
@given(st.sampled_from(PLACES), VALUES)
def test_any_value_under_any_key(attempt, path, value):
    section = document = copy.deepcopy(DOCUMENT)
    for key in path[:-1]:
        section = section[key]
    section[path[-1]] = value
    attempt(yaml.safe_dump(document).encode())
