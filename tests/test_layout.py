"""What a fresh interpreter loads. Which folder may import which is checked by import-linter, from pyproject.toml."""

import subprocess
import sys
from pathlib import Path

import pytest

from fastagents import cli

ROOT = Path(__file__).resolve().parents[1]


def packages(names):
    return {name.partition(".")[0] for name in names}


def loaded_by(*modules):
    """The packages in a fresh interpreter that has imported these modules."""
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return packages(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )


def test_a_collector_never_loads_torch():
    """It also imports the command's module, as every spawned process does."""
    modules = [f"fastagents.collection.{path.stem}" for path in (ROOT / "fastagents" / "collection").glob("[!_]*.py")]
    loaded = loaded_by("fastagents.cli", *modules)
    assert "onnxruntime" in loaded
    assert "torch" not in loaded


def test_reading_a_config_loads_neither_torch_nor_onnx():
    assert not loaded_by("fastagents.config.loading", "fastagents.config.schema") & {"torch", "onnx"}


def test_players_can_be_started_before_torch_is_loaded():
    assert "torch" not in loaded_by("fastagents.training.run", "fastagents.demo.cli")


@pytest.mark.parametrize("command", cli._SUBCOMMANDS)
def test_help_waits_for_no_large_library(command):
    module = cli._SUBCOMMANDS[command][0].partition(":")[0]
    assert not loaded_by("fastagents.cli", module) & {"numpy", "torch", "onnxruntime", "grpc", "ray"}
