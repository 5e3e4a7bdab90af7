"""Tries a library in a process of its own, because a broken native one can end the process that imports it."""

import importlib
import json
import subprocess
import sys
from dataclasses import dataclass, field
from typing import Any

_PATIENCE_S = 180  # a virus scanner can hold torch's first import for a minute
_MARK = "fastagents-trial:"  # libraries print too
_START = (
    "import sys; sys.path[:] = sys.argv[2:]; from fastagents.commands.doctor.trial import attempt; attempt(sys.argv[1])"
)


@dataclass(frozen=True, slots=True)
class Outcome:
    error: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)


def try_module(module: str) -> Outcome:
    """Imports a module in a child process. For torch, the facts describe the device that a run would choose."""
    command = [sys.executable, "-c", _START, module, *sys.path]
    try:
        child = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PATIENCE_S)
    except subprocess.TimeoutExpired:
        return Outcome(f"it did not load within {_PATIENCE_S} s")
    _, marked, answer = child.stdout.decode(errors="replace").rpartition(_MARK)
    if marked:
        return Outcome(**json.JSONDecoder().raw_decode(answer)[0])
    code = f"0x{child.returncode:08X}" if child.returncode > 255 else child.returncode  # as Windows names them
    last_line = child.stderr.decode(errors="replace").strip().splitlines()[-1:]
    return Outcome(": ".join([f"it ended Python with code {code}", *last_line]))


def attempt(module: str) -> None:
    """Runs in the child process: imports the module and prints the outcome as JSON."""
    try:
        importlib.import_module(module)
        answer: dict[str, Any] = {"facts": _use_torch() if module == "torch" else {}}
    except Exception as error:
        answer = {"error": f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"}
    print(_MARK + json.dumps(answer), flush=True)


def _use_torch() -> dict[str, Any]:
    import torch

    from fastagents_trainers.devices.choice import choose_device

    (torch.ones(4, 4) @ torch.ones(4, 4)).numpy()  # fails if torch was built for another major release of numpy
    device, reason, advice = choose_device(None)
    facts = {"device": device.type, "reason": reason, "advice": advice, "cuda": torch.version.cuda}
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        return facts | {"name": card.name, "memory": card.total_memory}
    return facts
