import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2] / "unity_tests"
_QUIET = {"DOTNET_NOLOGO": "1", "DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false"}


def _run(*command):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", env=os.environ | _QUIET)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def csharp(tmp_path_factory):
    """Builds unity_tests, and runs it with the given arguments."""
    dotnet = shutil.which("dotnet")
    sdks = _run(dotnet, "--list-sdks").splitlines() if dotnet else []
    if not any(int(line.partition(".")[0]) >= 8 for line in sdks):
        pytest.skip("the C# needs the .NET SDK, 8 or later, with dotnet on the PATH")
    output = tmp_path_factory.mktemp("csharp")
    _run(dotnet, "build", PROJECT, "--output", output, "--disable-build-servers")
    return lambda *arguments: _run(dotnet, output / "UnityTests.dll", *arguments)


@pytest.fixture(scope="session")
def probe(csharp):
    """What a class in unity_tests/Probes reports."""
    return lambda *arguments: json.loads(csharp(*arguments))
