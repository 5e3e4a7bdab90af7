"""Checks the GPU and its driver. Training falls back on the CPU, so nothing here is a failure."""

import shutil
from collections.abc import Mapping
from typing import Any

from fastagents.commands.doctor.findings import Finding, ok, warning
from fastagents_trainers.devices.install import Card, how_to_use


def check_gpu(torch: Mapping[str, Any], card: Card | None) -> Finding:
    """Checks the GPU. `torch` holds the facts from its trial import, and `card` is what the driver reports."""
    if torch["device"] == "cuda":
        driver = f", driver {card.driver}" if card else ""
        return ok("GPU", f"{torch['name']}, {torch['memory'] / 2**30:.0f} GB{driver}, CUDA {torch['cuda']}")
    if torch["device"] == "mps":
        return ok("GPU", "Apple's GPU, through MPS")
    if card is not None:
        built = f" This torch is built for CUDA {torch['cuda']}." if torch["cuda"] else ""
        text = f"{card.name}, driver {card.driver}, is not used: {torch['reason']}.{built}"
        return warning("GPU", text, how_to_use(card.driver, card.capability))
    if torch["advice"]:
        return warning("GPU", f"{torch['reason']}.", torch["advice"])
    if shutil.which("nvidia-smi"):
        return warning(
            "GPU",
            "An NVIDIA driver is installed, but it is too old or reports no card. Training runs on the CPU.",
            "If this machine has an NVIDIA card, update its driver and restart.",
        )
    return ok("GPU", "None that torch can use. Training runs on the CPU, which suits most games without cameras.")
