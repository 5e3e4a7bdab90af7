"""Ports, and the gRPC server on them."""

import asyncio
import random
import socket
import struct
import sys
import threading

import grpc
import pytest

from fastagents_comms import grpcio_server, server
from fastagents_comms.errors import UserError
from fastagents_comms.ports import free_loopback_addresses, port_taken
from harness import free_ports

EXCHANGE = "/communicator_objects.UnityToExternalProto/Exchange"


@pytest.fixture(params=[server, grpcio_server], ids=["own", "grpcio"])
def serve(request):
    return request.param.serve


def length(request, respond):
    respond(str(len(request)).encode())


def call(address, request, method=EXCHANGE):
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        return channel.unary_unary(method)(request, timeout=60)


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


def test_every_loopback_family_takes_large_messages_and_the_port_is_free_at_once_afterwards(serve):
    port = free_ports()
    addresses = free_loopback_addresses(port)

    async def main():
        async with serve(port, length):
            return [await asyncio.to_thread(call, address, bytes(20 << 20)) for address in addresses]

    assert f"127.0.0.1:{port}" in addresses
    assert asyncio.run(main()) == [b"20971520"] * len(addresses)
    assert free_loopback_addresses(port) == addresses


def test_two_servers_never_share_a_port(serve):
    async def main(port):
        async with serve(port, length), serve(port, length):
            pass

    with pytest.raises(UserError, match="is taken"):
        asyncio.run(main(free_ports()))


def served(serve, handler, client):
    """What `client(address)` returns, from a thread."""
    port = free_ports()

    async def main():
        async with serve(port, handler):
            return await asyncio.to_thread(client, f"127.0.0.1:{port}")

    return asyncio.run(main())


def echo(request, respond):
    respond(request)


def test_one_channel_carries_many_calls_of_any_size_both_ways(serve):
    rng = random.Random(1)
    requests = [rng.randbytes(size) for size in [0, 1, 16379, 16380, 65531, 3 << 20, *[70_000] * 300, 3 << 20]]

    def client(address):
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            return [channel.unary_unary(EXCHANGE)(request, timeout=60) for request in requests]

    assert served(serve, echo, client) == requests


def test_a_client_of_another_service_never_reaches_the_handler(serve):
    seen = []

    def note(request, respond):
        seen.append(request)
        respond(b"")

    def client(address):
        with pytest.raises(grpc.RpcError) as refusal:
            call(address, b"x", "/grpc.health.v1.Health/Check")
        call(address, b"ours")
        return refusal.value.code()

    assert served(serve, note, client) == grpc.StatusCode.UNIMPLEMENTED
    assert seen == [b"ours"]


def test_answering_a_client_that_has_gone_harms_nobody(serve, caplog):
    held, arrived = [], threading.Event()

    def hold_the_first(request, respond):
        held.append(respond)
        arrived.set()
        if request == b"second":
            for each in held:
                each(request)

    def client(address):
        with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
            pending = channel.unary_unary(EXCHANGE).future(b"first")
            assert arrived.wait(60)
            assert not pending.done()
        return call(address, b"second")

    assert served(serve, hold_the_first, client) == b"second"
    assert not caplog.records


def test_connections_that_are_aborted_before_they_are_accepted_leave_the_port_open(caplog):
    async def main(port):
        async with server.serve(port, echo):
            for _ in range(3):
                with socket.create_connection(("127.0.0.1", port)) as client:
                    no_lingering = struct.pack("HH" if sys.platform == "win32" else "ii", 1, 0)
                    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, no_lingering)
            return await asyncio.to_thread(call, f"127.0.0.1:{port}", b"again")

    assert asyncio.run(main(free_ports())) == b"again"
    assert not caplog.records


def test_a_reset_connection_prints_nothing_and_other_errors_do(caplog):
    async def main(port):
        def fail(error):
            raise error

        async with server.serve(port, echo):
            for error in (ConnectionResetError(), KeyError()):
                asyncio.get_running_loop().call_soon(fail, error)

    asyncio.run(main(free_ports()))
    assert [type(record.exc_info[1]) for record in caplog.records] == [KeyError]
