"""The gRPC client: one blocking call at a time, with no deadline and no retry."""

from typing import Any

import grpc
from google.protobuf.message import DecodeError

from fastagents_comms.schema import CLOSING, METHOD, OK, QUIT, SERVICE, UnityMessage

from .errors import Refusal


class Stopped(Exception):
    """The trainer ended the session, or is gone."""


class Connection:
    def __init__(self, port: int, wait: float = 0.0) -> None:
        """`wait` is how many seconds the trainer may take to start listening. Unity itself allows none."""
        options = [("grpc.enable_http_proxy", 0), ("grpc.initial_reconnect_backoff_ms", 100)]
        self._channel = grpc.insecure_channel(f"localhost:{port}", options)
        self._call: Any = self._channel.unary_unary(f"/{SERVICE}/{METHOD}")
        self._wait = wait

    def exchange(self, message: Any) -> Any:
        """Sends a `UnityMessage` with status 200, and returns a reply that lets the game go on."""
        message.header.status = OK
        try:
            if self._wait:
                grpc.channel_ready_future(self._channel).result(self._wait)
                self._wait = 0.0
            reply = UnityMessage.FromString(self._call(message.SerializeToString()))
        except grpc.FutureTimeoutError:
            raise Stopped("gone") from None
        except grpc.RpcError as error:
            if error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED:
                raise Refusal(f"A message is too large for one side: {error.details()}") from None
            raise Stopped("gone") from None
        except DecodeError:
            raise Refusal("A reply is not a UnityMessage.") from None
        if reply.header.status != OK or reply.input.step.command == QUIT:
            raise Stopped("stopped")
        return reply

    def say_goodbye(self) -> bool:
        """Sends the status of a game that quits, and blocks until the trainer answers or is gone. True if answered."""
        try:
            self._call(UnityMessage(header={"status": CLOSING}).SerializeToString())
        except grpc.RpcError:
            return False
        return True

    def close(self) -> None:
        self._channel.close()
