"""Converts a trainer's modules and optimisers to and from the state dicts of an ML-Agents checkpoint."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn
from torch.optim import Adam

from fastagents_trainers.networks import restore_adam

Modules = Mapping[str, nn.Module | Adam]

# The options of torch 2.2's Adam, which mlagents-learn takes from the file. That release has no fused CPU kernel.
_PORTABLE_ADAM: dict[str, bool | None] = {"amsgrad": False, "maximize": False, "foreach": None}
_PORTABLE_ADAM |= {"capturable": False, "differentiable": False, "fused": None}


def save(modules: Modules) -> dict[str, Any]:
    return {key: on_cpu(_adam_state(m) if isinstance(m, Adam) else m.state_dict()) for key, m in modules.items()}


def on_cpu(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: on_cpu(item) for key, item in value.items()}
    if isinstance(value, list):
        return [on_cpu(item) for item in value]
    return value.detach().cpu() if isinstance(value, Tensor) else value


def missed_steps(modules: Modules) -> dict[str, dict[str, Tensor]]:
    """Returns the counts of the normalisers that have gained columns. Laid over what `save` returns, they load."""
    return {
        key: {name: on_cpu(counts) for name, counts in _missed_steps(module).items() if counts.any()}
        for key, module in modules.items()
        if isinstance(module, nn.Module)
    }


def differences(modules: Modules, saved: Mapping[str, Any]) -> list[str]:
    """Returns the keys of the networks that differ from the saved ones. Reward signals may come and go."""
    return [
        key
        for key, module in modules.items()
        if not (isinstance(module, Adam) or key.startswith("Module:"))
        and (key not in saved or _shapes(module.state_dict()) != _shapes(saved[key]))
    ]


def load(modules: Modules, saved: Mapping[str, Any]) -> list[str]:
    """Takes every tensor that fits. Returns the keys of the modules that were not filled completely."""
    incomplete = []
    for key, module in modules.items():
        if key not in saved:
            incomplete.append(key)
        elif isinstance(module, Adam):
            restore_adam(module, saved[key])
        else:
            ours = module.state_dict()
            frozen = {name for name, parameter in module.named_parameters() if not parameter.requires_grad}
            fitting = {n: t for n, t in saved[key].items() if n in ours and t.shape == ours[n].shape}
            module.load_state_dict(
                {n: t for n, t in fitting.items() if key != "Policy" or n not in frozen}, strict=False
            )
            for name, counts in _missed_steps(module).items():
                if name in saved[key] and saved[key][name].shape == counts.shape:
                    counts.copy_(saved[key][name])
            if len(fitting) < len(ours):
                incomplete.append(key)
    return incomplete


def _missed_steps(module: nn.Module) -> dict[str, Tensor]:
    return {name: buffer for name, buffer in module.named_buffers() if name.endswith("missed_steps")}


def _adam_state(optimizer: Adam) -> dict[str, Any]:
    state = optimizer.state_dict()
    groups = [
        {"lr": float(g["lr"]), "betas": g["betas"], "eps": g["eps"], "weight_decay": g["weight_decay"]}
        | _PORTABLE_ADAM
        | {"params": g["params"]}
        for g in state["param_groups"]
    ]
    return {"state": state["state"], "param_groups": groups}


def _shapes(state: Mapping[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in state.items() if "value_heads" not in name}
