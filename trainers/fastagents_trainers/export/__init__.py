"""An actor as ONNX: the file for Unity, and the graph that collectors act with."""

from fastagents_trainers.export.acting import acting_model
from fastagents_trainers.export.unity import package_notice, unity_model

__all__ = ["acting_model", "package_notice", "unity_model"]
