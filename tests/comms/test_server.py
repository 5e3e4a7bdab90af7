"""Ports, and the gRPC server on them."""

import asyncio
import socket

import grpc
import pytest

from fastagents_comms.errors import UserError
from fastagents_comms.ports import free_loopback_addresses, port_taken
from fastagents_comms.server import serve
from harness import free_ports

EXCHANGE = "/communicator_objects.UnityToExternalProto/Exchange"


async def length(request):
    return str(len(request)).encode()


def call(address, request):
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        return channel.unary_unary(EXCHANGE)(request)


@pytest.mark.parametrize(("family", "host"), [(socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")])
def test_a_listener_on_either_loopback_family_takes_the_port(family, host):
    port = free_ports()
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError:
        pytest.skip(f"this machine has no {host}")
    with listener, pytest.raises(UserError, match=f"Port {port} is taken.*--base-port"):
        free_loopback_addresses(port)


def test_base_port_is_not_offered_as_a_fix_for_the_editors_port():
    assert "--base-port" not in str(port_taken(5004))


def test_every_loopback_family_takes_large_messages_and_the_port_is_free_at_once_afterwards():
    port = free_ports()
    addresses = free_loopback_addresses(port)

    async def main():
        async with serve(port, length):
            return [await asyncio.to_thread(call, address, bytes(20 << 20)) for address in addresses]

    assert f"127.0.0.1:{port}" in addresses
    assert asyncio.run(main()) == [b"20971520"] * len(addresses)
    assert free_loopback_addresses(port) == addresses


def test_two_servers_never_share_a_port():
    async def main(port):
        async with serve(port, length), serve(port, length):
            pass

    with pytest.raises(UserError, match="is taken"):
        asyncio.run(main(free_ports()))
