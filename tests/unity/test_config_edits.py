"""The window's config editing, judged by what the trainer reads afterwards."""

import os
import re
import shutil
from pathlib import Path

import pytest

from fastagents.config import load, parse_flags, to_document
from fastagents_comms.errors import UserError
from shared_data import SHARED, needs_shared

ROOT = Path(__file__).resolve().parents[2]


def settings(path):
    """Each value that a run would use, by its keys. None if the trainer refuses the file."""
    try:
        return dict(leaves(to_document(load(parse_flags([str(path)])).options)))
    except UserError:
        return None


def leaves(node, keys=()):
    if isinstance(node, dict):
        for key, child in node.items():
            yield from leaves(child, (*keys, key))
    else:
        yield keys, node


def edit_everything(probe, originals, folder):
    """Returns the names of the files that the trainer takes but the window does not edit."""
    copies = {Path(shutil.copyfile(path, folder / f"{n}-{path.name}")): path for n, path in enumerate(originals)}
    assert copies
    refused = []
    for name, outcome in probe("edit", *copies).items():
        copy, original = Path(name), copies[Path(name)]
        before = settings(original)
        if "refused" in outcome:
            assert copy.read_bytes() == original.read_bytes()
            refused += [original.name] if before else []
        elif before:
            typed = {tuple(edit["path"]): edit["typed"].lower() for edit in outcome["edits"]}
            after = {keys: str(value).lower() for keys, value in settings(copy).items()}
            wanted = {keys: str(value).lower() for keys, value in before.items()} | typed
            for keys in typed:
                if keys[-1].endswith(("_path", "_dir")):  # the trainer reads a backslash as the system's separator
                    wanted[keys] = typed[keys].replace("\\", os.sep)
                if keys[-1] == "even_checkpoints" and typed[keys] == "true":  # it overrules the interval
                    after.pop((*keys[:-1], "checkpoint_interval"))
                    wanted.pop((*keys[:-1], "checkpoint_interval"))
            assert after == wanted, original.name
            assert comments(copy) == comments(original), original.name
    return refused


def comments(path):
    return re.findall(rb"#(?!\0?1\0?')[^\r\n]*", path.read_bytes())  # the typed path ends in #1


def test_every_row_of_every_example_changes_its_key_and_no_other(probe, tmp_path):
    examples = [*(ROOT / "config").glob("*.yaml"), ROOT / "unity_sample_project/config/roller.yaml"]
    assert edit_everything(probe, examples, tmp_path) == []


@needs_shared
@pytest.mark.parametrize(("folder", "refused"), [("config-cases", ["12-release1-flat.yaml"]), ("golden", [])])
def test_configs_as_users_save_them(probe, tmp_path, folder, refused):
    assert edit_everything(probe, sorted((SHARED / folder).rglob("*.yaml")), tmp_path) == refused
