"""Requests' bodies, read into a bounded share of memory."""

import asyncio
import io
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.exceptions import HTTPException
from starlette.requests import Request

from edge_cl.budget.memory_model import MB
from edge_cl.live.errors import TryAgainError
from edge_cl.live.sharing import Share
from edge_cl.system.units import format_size

LEAST_BYTES, MOST_BYTES = 8 * MB, 128 * MB  # Of all bodies together.
LARGEST_IMAGE, LARGEST_JSON = 32 * MB, 64_000
WAITING_SECONDS, SENDING_SECONDS = 10, 30


class Bodies:
    """Use it on the event loop alone."""

    def __init__(self) -> None:
        self.memory = Share(LEAST_BYTES, MOST_BYTES)
        self._in_use, self._freed = 0, asyncio.Condition()

    @asynccontextmanager
    async def holding(self, request: Request, most: int) -> AsyncIterator[bytes]:
        most = min(most, self.memory.size)
        is_chunked = "transfer-encoding" in request.headers
        size = most if is_chunked else int(request.headers.get("content-length", 0))
        if size > most:
            raise _too_large(most)
        if self._in_use + size > self.memory.size:
            try:
                await asyncio.wait_for(self._wait_for_room(size), WAITING_SECONDS)
            except asyncio.TimeoutError:
                raise TryAgainError("Too many images are on their way. Send this again.") from None
        else:
            self._in_use += size
        try:
            try:
                content = await asyncio.wait_for(_read(request, most), SENDING_SECONDS)
            except asyncio.TimeoutError:
                raise HTTPException(408, f"A body must arrive in {SENDING_SECONDS} s.") from None
            yield content
        finally:
            self._in_use -= size
            async with self._freed:
                self._freed.notify_all()

    async def _wait_for_room(self, size: int) -> None:
        async with self._freed:
            await self._freed.wait_for(lambda: self._in_use + size <= self.memory.size)
            self._in_use += size


async def _read(request: Request, most: int) -> bytes:
    content = io.BytesIO()  # Whose value, unlike that of joined chunks, is no second copy.
    async for chunk in request.stream():
        if content.tell() + len(chunk) > most:
            raise _too_large(most)
        content.write(chunk)
    return content.getvalue()


def _too_large(most: int) -> HTTPException:
    return HTTPException(413, f"The body may have {format_size(most)} at most. Send a smaller one.")
