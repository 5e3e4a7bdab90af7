"""How a server hands over a call. A callback costs less than a task and a future for each of a player's steps."""

import asyncio
from collections.abc import Callable

Respond = Callable[[bytes], None]  # called once, at any time; it does nothing if the client has gone
Handler = Callable[[bytes, Respond], None]


async def reply_of(handler: Handler, request: bytes) -> bytes:
    reply: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()

    def respond(answer: bytes) -> None:
        if not reply.cancelled():
            reply.set_result(answer)

    handler(request, respond)
    return await reply
