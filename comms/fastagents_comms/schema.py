"""ML-Agents' protobuf messages, built at import so that they work with every release of the protobuf library.

Two fields are declared more loosely than Unity declares them, which changes nothing on the wire: an observation's
floats and an agent's mask are `bytes`, so that they reach numpy without a Python object per number.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

SERVICE = "communicator_objects.UnityToExternalProto"
METHOD = "Exchange"
OK, CLOSING = 200, 400
STEP, RESET, QUIT = 0, 1, 2
PNG = 1

CAPABILITIES = (
    "base",
    "concatenated_png",
    "channel_mapping",
    "hybrid_actions",
    "training_analytics",
    "variable_length_observations",
    "groups",
)

# message: {field number: "type name"}; [] marks a repeated field.
_MESSAGES = {
    "UnityMessage": {1: "Header header", 2: "Output output", 3: "Input input"},
    "Header": {1: "int32 status"},
    "Output": {1: "StepOutput step", 2: "Introduction introduction"},
    "Input": {1: "StepInput step", 2: "Welcome welcome"},
    "Introduction": {
        1: "string name",
        2: "string communication_version",
        5: "Brain[] brains",
        7: "string package_version",
        8: "Capabilities capabilities",
    },
    "Welcome": {
        1: "int32 seed",
        2: "string communication_version",
        3: "string package_version",
        4: "Capabilities capabilities",
        5: "int32 num_areas",
    },
    "Capabilities": {number: f"bool {name}" for number, name in enumerate(CAPABILITIES, 1)},
    "StepOutput": {2: "AgentsEntry[] behaviors", 3: "bytes side_channel"},
    "AgentsEntry": {1: "string key", 2: "AgentList value"},
    "AgentList": {1: "AgentInfo[] agents"},
    "StepInput": {1: "ActionsEntry[] behaviors", 4: "int32 command", 5: "bytes side_channel"},
    "ActionsEntry": {1: "string key", 2: "ActionList value"},
    "ActionList": {1: "AgentAction[] actions"},
    "AgentInfo": {
        7: "float reward",
        8: "bool done",
        9: "bool max_step_reached",
        10: "int32 id",
        11: "bytes action_mask",
        13: "Observation[] observations",
        14: "int32 group_id",
        15: "float group_reward",
    },
    "Observation": {
        1: "int32[] shape",
        2: "int32 compression_type",
        3: "bytes compressed_data",
        4: "FloatData float_data",
        5: "int32[] channel_mapping",
        6: "int32[] dimension_properties",
        7: "int32 observation_type",
        8: "string name",
    },
    "FloatData": {1: "bytes data"},
    "AgentAction": {1: "float[] legacy", 6: "float[] continuous", 7: "int32[] discrete"},
    "Brain": {
        3: "int32[] legacy_sizes",
        6: "int32 legacy_is_continuous",
        7: "string name",
        8: "bool is_training",
        9: "ActionSizes actions",
    },
    "ActionSizes": {1: "int32 continuous", 2: "int32 branch_count", 3: "int32[] branches"},
    "DemonstrationMeta": {
        1: "int32 api_version",
        2: "string name",
        3: "int32 steps",
        4: "int32 episodes",
        5: "float mean_reward",
    },
    "DemonstrationPair": {1: "AgentInfo agent", 2: "AgentAction action"},
}


def _build_pool() -> descriptor_pool.DescriptorPool:
    field_proto = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="unity.proto", package="unity", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, declaration in fields.items():
            declared, name = declaration.split()
            kind = declared.removesuffix("[]")
            label = field_proto.LABEL_OPTIONAL if kind == declared else field_proto.LABEL_REPEATED
            if kind in _MESSAGES:
                message.field.add(name=name, number=number, label=label, type="TYPE_MESSAGE", type_name=kind)
            else:
                message.field.add(name=name, number=number, label=label, type=f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return pool


_POOL = _build_pool()


def message_class(name: str) -> Any:
    """Returns the class of a message in `_MESSAGES`."""
    return message_factory.GetMessageClass(_POOL.FindMessageTypeByName(f"unity.{name}"))


UnityMessage = message_class("UnityMessage")
