"""Unity's own message types, from the descriptors in mlagents_envs. Its modules import only under protobuf 3."""

import ast
from importlib import metadata

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto

_pool = descriptor_pool.DescriptorPool()


def _add(proto_file):
    module = metadata.distribution("mlagents-envs").locate_file(proto_file.replace(".proto", "_pb2.py"))
    (value,) = (
        node.value
        for node in ast.walk(ast.parse(module.read_bytes()))
        if isinstance(node, ast.keyword) and node.arg == "serialized_pb"
    )
    file = FileDescriptorProto.FromString(value.args[0].value.encode("latin1"))
    for dependency in file.dependency:
        _add(dependency)
    _pool.Add(file)


_add("mlagents_envs/communicator_objects/unity_message.proto")
UnityMessageProto = message_factory.GetMessageClass(
    _pool.FindMessageTypeByName("communicator_objects.UnityMessageProto")
)
