"""Says when the game's version of the ML-Agents package would not play a model as it was trained."""

from fastagents.evaluation.models import Model
from fastagents_comms.specs import parse_version


def in_barracuda(package: str) -> bool:
    return _major(package) < 3


def package_warning(model: Model, package: str) -> str | None:
    fix = f"Write it again with `fastagents export RUN --package {package}`."
    if model.signature.version == 3 and _major(package) < 2:
        return f"The game has ML-Agents package {package}, which cannot load {model.label}. {fix}"
    buffers = {name for name, shape in model.signature.inputs.items() if name.startswith("obs_") and len(shape) == 2}
    if buffers:
        import onnx

        nodes = onnx.load_from_string(model.data).graph.node
        if any(node.op_type == "Transpose" and node.input[0] in buffers for node in nodes) != in_barracuda(package):
            return (
                f"ML-Agents package {package} hands a buffer sensor over in another order than {model.label} "
                f"expects, so the model plays badly in Unity, and here too. {fix}"
            )
    return None


def _major(package: str) -> int:
    return (parse_version(package) or (3,))[0]
