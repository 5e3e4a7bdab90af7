"""Says in which precision a device multiplies matrices fastest."""

import torch


def has_fast_bfloat16(device: torch.device) -> bool:
    """Tells by the processor's instructions and not by timing, so that a seeded run repeats."""
    capabilities: dict[str, object] = getattr(torch.cpu, "get_capabilities", dict)()  # older torch cannot tell
    return device.type == "cpu" and any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
