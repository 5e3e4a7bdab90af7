"""Writes a behavior's records and brain parameters the way a given package does."""

import io
from typing import Any

import numpy as np

from fastagents_comms.schema import PNG, message_class

from .package import Package
from .scene import Array, Behavior, Records, Sensor

_AgentInfo = message_class("AgentInfo")


class BehaviorWriter:
    def __init__(self, behavior: Behavior, package: Package) -> None:
        self.behavior = behavior
        self._package = package
        self._template = _AgentInfo()
        for sensor in behavior.sensors:
            self._describe(sensor, self._template.observations.add())

    def write_brain(self, brain: Any) -> None:
        behavior = self.behavior
        brain.name = behavior.key
        if not self._package.legacy_actions:
            brain.actions.continuous = behavior.continuous
            brain.actions.branch_count = len(behavior.branches)
            brain.actions.branches.extend(behavior.branches)
        if "hybrid_actions" not in self._package.capabilities:
            brain.legacy_is_continuous = int(behavior.continuous > 0)
            brain.legacy_sizes.extend(behavior.branches or [behavior.continuous])

    def write_records(self, agent_list: Any, records: Records) -> None:
        """Appends records to a repeated `AgentInfo` field."""
        agents = []
        for agent_id, reward in zip(records.ids.tolist(), records.reward.tolist(), strict=True):
            agent = agent_list.add()
            agent.CopyFrom(self._template)
            agent.id, agent.reward, agent.done = agent_id, reward or 0.0, records.done  # C# omits -0 too
            agents.append(agent)

        columns = {"max_step_reached": records.interrupted}
        if self._package.version >= (1, 9):
            columns |= {"group_id": records.group, "group_reward": records.group_reward}
        for field, column in columns.items():
            if column is not None:
                for agent, value in zip(agents, column.tolist(), strict=True):
                    setattr(agent, field, value)
        if records.forbidden is not None:
            for agent, mask in zip(agents, records.forbidden, strict=True):
                if mask.any():  # so that lists mix agents with and without a mask, as Unity's do
                    agent.action_mask = mask.tobytes()

        for index, (sensor, values) in enumerate(zip(self.behavior.sensors, records.obs, strict=True)):
            if self._compresses(sensor):
                for agent, image in zip(agents, values, strict=True):
                    agent.observations[index].compressed_data = _encode_png(image, sensor.stack)
                continue
            if values.ndim == 4 and self._package.version < (4, 0, 1):
                values = values.transpose(0, 2, 3, 1)
            for agent, row in zip(agents, np.ascontiguousarray(values, "<f4"), strict=True):
                agent.observations[index].float_data.data = row.tobytes()

    def _compresses(self, sensor: Sensor) -> bool:
        capabilities = self._package.capabilities
        return (
            sensor.png
            and (sensor.shape[0] <= 3 or "concatenated_png" in capabilities)
            and (sensor.stack == 1 or "channel_mapping" in capabilities)
        )

    def _describe(self, sensor: Sensor, observation: Any) -> None:
        version = self._package.version
        shape, properties = sensor.shape, [(1,), (4, 1), (1, 2, 2)][len(sensor.shape) - 1]
        if len(shape) == 3 and version < (3, 0):
            shape, properties = shape[1:] + shape[:1], (2, 2, 1)
        observation.shape.extend(shape)
        if version >= (2, 0) or len(shape) == 2:
            observation.dimension_properties.extend(properties)
        if version >= (1, 9):
            observation.name = sensor.name
        observation.observation_type = int(sensor.goal)
        if self._compresses(sensor):
            observation.compression_type = PNG
            if sensor.stack > 1:
                observation.channel_mapping.extend(_stack_mapping(sensor.shape[0] // sensor.stack, sensor.stack))


def _stack_mapping(channels: int, stack: int) -> list[int]:
    if channels == 1:
        return [frame for frame in range(stack) for _ in "RGB"]
    spare = [-1] * (-channels % 3)
    return [entry for frame in range(stack) for entry in [*range(frame * channels, (frame + 1) * channels), *spare]]


def _encode_png(image: Array, stack: int) -> bytes:
    """Encodes RGB files back to back. A grey frame fills all three planes, and any other is padded with black."""
    from PIL import Image  # only scenes with a camera pay for the import

    files = io.BytesIO()
    for frame in np.split(np.rint(image.clip(0, 1) * 255).astype(np.uint8), stack):
        planes = frame.repeat(3, axis=0) if len(frame) == 1 else np.pad(frame, [(0, -len(frame) % 3), (0, 0), (0, 0)])
        for start in range(0, len(planes), 3):
            Image.fromarray(planes[start : start + 3].transpose(1, 2, 0)).save(files, "PNG", compress_level=1)
    return files.getvalue()
