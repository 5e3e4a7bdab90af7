"""Checks Python and the libraries."""

import platform
import re
import sys
from collections.abc import Iterator
from importlib import metadata

from fastagents import __version__
from fastagents.commands.doctor.findings import Finding, failure, ok, skipped, warning
from fastagents.commands.doctor.gpu import check_gpu
from fastagents.commands.doctor.trial import Outcome, try_module
from fastagents_trainers.devices.install import INDEX, find_card, pip_install

_NEWEST_PYTHON = (3, 13)
# distribution: a module that loads its native code, if it has any
LIBRARIES = {
    "numpy": "numpy",
    "grpcio": "grpc",
    "protobuf": "google.protobuf.descriptor_pool",
    "psutil": "psutil",
    "filelock": "filelock",
    "hpack": "hpack",
    "rich": "rich.console",
    "pillow": "PIL.Image",
    **({} if sys.platform == "win32" else {"uvloop": "uvloop"}),
    "onnx": "onnx",
    "onnxruntime": "onnxruntime",
    "tensorboard": "tensorboard.compat.proto.event_pb2",
    "torch": "torch",
}


def check_installation() -> Iterator[Finding]:
    """Checks Python, each library and the GPU. The topic of a library's finding is its key in `LIBRARIES`."""
    yield check_python((sys.version_info.major, sys.version_info.minor), 64 if sys.maxsize > 2**32 else 32)
    yield ok("fastagents", __version__)
    if version := _installed("mlagents"):
        yield warning(
            "mlagents",
            f"{version} is in this environment too. It needs old releases of numpy, protobuf and grpcio, "
            "so one of the two will not work.",
            "Keep this environment for mlagents, and install fastagents in a new one (python -m venv NAME).",
        )
    outcomes = {}
    for name, module in LIBRARIES.items():
        outcomes[name] = try_module(module)
        yield check_library(name, outcomes[name], numpy_works=not outcomes["numpy"].error)
    torch = outcomes["torch"]
    yield skipped("GPU", "torch must work first.") if torch.error else check_gpu(torch.facts, find_card())


def check_python(version: tuple[int, int], bits: int) -> Finding:
    text = f"{platform.python_version()}, {bits}-bit, on {platform.system()} {platform.machine()}: {sys.executable}"
    wanted = "64-bit Python 3.10 to {}.{}".format(*_NEWEST_PYTHON)
    if bits != 64:
        return failure("Python", f"{text}\ntorch has no 32-bit release.", f"Install {wanted}, and fastagents in it.")
    if version > _NEWEST_PYTHON:
        return warning("Python", f"{text}\nThis release is untested.", f"If a library fails, use {wanted}.")
    return ok("Python", text)


def check_library(name: str, outcome: Outcome, *, numpy_works: bool) -> Finding:
    version, oldest = _installed(name), _oldest_allowed(name)
    if version and oldest and _numbers(version) < _numbers(oldest):
        return failure(name, f"{version} is older than {oldest}.", f"Run {pip_install(f'--upgrade {name}')}")
    if not outcome.error:
        return ok(name, version or "It loads.")
    if version is None:
        return failure(name, f"It is not installed ({outcome.error}).", f"Run {pip_install(name)}")
    if name != "numpy" and not numpy_works:
        first = "Repair numpy first. If this still fails, run"
    elif "dll" in outcome.error.lower():
        first = "Install Microsoft's latest Visual C++ Redistributable (x64). If this still fails, run"
    else:
        first = "Run"
    build = re.search(r"\+(cu\d+)$", version)  # without its index, Windows would get torch for the CPU
    index = f" --index-url {INDEX}{build[1]}" if build else ""
    fix = f"{first} {pip_install(f'--force-reinstall {name}{index}')}"
    return failure(name, f"{version} does not load: {outcome.error}", fix)


def _installed(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def _oldest_allowed(name: str) -> str | None:
    """Returns the oldest release that we require, since pip only warns when another package downgrades a library."""
    requirements = (metadata.requires("fastagents") or []) if _installed("fastagents") else []
    return next((found[1] for line in requirements if (found := re.match(rf"{name} *>= *([\d.]+)", line))), None)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
