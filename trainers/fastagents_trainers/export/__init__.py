"""Writes an actor as ONNX: the file for Unity, and the graph that collectors act with."""

from fastagents_trainers.export.acting import act, acting_model
from fastagents_trainers.export.packages import has_buffer_sensor, package_notice
from fastagents_trainers.export.steadying import steady
from fastagents_trainers.export.unity import unity_model

__all__ = ["act", "acting_model", "has_buffer_sensor", "package_notice", "steady", "unity_model"]
