"""Which package may import what."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from fastagents import cli

ROOT = Path(__file__).resolve().parents[1]


def imports(folder):
    """Every absolute import under `folder`, those inside functions too, as dotted names."""
    names = set()
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.update(f"{node.module}.{alias.name}" for alias in node.names)
    assert names
    return names


def packages(names):
    return {name.partition(".")[0] for name in names}


def loaded_by(*modules):
    """The packages in a fresh interpreter that has imported these modules."""
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return packages(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )


def test_comms_imports_neither_other_package_nor_torch():
    assert not packages(imports("comms")) & {"fastagents", "fastagents_trainers", "torch"}


def test_trainers_take_only_specs_and_errors_from_comms():
    names = imports("trainers")
    assert {name.split(".")[1] for name in names if name.startswith("fastagents_comms.")} == {"specs", "errors"}
    assert not packages(names) & {"fastagents", "grpc"}


def test_a_collector_never_loads_torch():
    """It also imports the command's module, as every spawned process does."""
    modules = [f"fastagents.collection.{path.stem}" for path in (ROOT / "fastagents" / "collection").glob("[!_]*.py")]
    loaded = loaded_by("fastagents.cli", *modules)
    assert "onnxruntime" in loaded
    assert "torch" not in loaded | packages(imports("fastagents/collection"))


def test_players_can_be_started_before_torch_is_loaded():
    assert "torch" not in loaded_by("fastagents.training.run", "fastagents.demo.cli")


@pytest.mark.parametrize("command", cli._SUBCOMMANDS)
def test_help_waits_for_no_large_library(command):
    module = cli._SUBCOMMANDS[command][0].partition(":")[0]
    assert not loaded_by("fastagents.cli", module) & {"numpy", "torch", "onnxruntime", "grpc", "ray"}
