"""Says where the CPU may multiply matrices in bfloat16."""

from typing import Literal

import torch

_chosen: Literal["auto", "float32"] = "auto"


def set_precision(choice: Literal["auto", "float32"]) -> None:
    """Holds for the whole process, as torch's own switches of precision do."""
    global _chosen
    _chosen = choice


def uses_bfloat16(device: torch.device) -> bool:
    """Tells by the processor's instructions and not by timing, so that a seeded run repeats."""
    return _chosen == "auto" and device.type == "cpu" and _has_fast_bfloat16()


def _has_fast_bfloat16() -> bool:
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()  # older torch cannot tell
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
