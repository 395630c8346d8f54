"""Requests whose body is read on a thread as it arrives, and whose work stops when the caller goes away."""

import asyncio
from collections.abc import Callable
from io import RawIOBase
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from evalog.schemas.errors import InvalidInputError
from evalog.server.http.routes import AnyRequest

Result = TypeVar("Result")

_CHUNKS_AHEAD = 32
_LONGEST_SILENCE_SECONDS = 300


class Upload(RawIOBase):
    """A request's body as a file. Reading one that was cut short raises an error, and never gives an early end."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._room = asyncio.Semaphore(_CHUNKS_AHEAD)
        # An empty chunk comes last.
        self._chunks: SimpleQueue[bytes] = SimpleQueue()
        self._unread = memoryview(b"")
        self._is_read = False
        self._failure: Exception | None = None

    def require_caller(self) -> None:
        """Raises an error if the connection has ended. Long work calls this often."""
        if self._failure:
            raise self._failure

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not (self._unread or self._is_read):
            try:
                self._unread = memoryview(self._chunks.get(timeout=_LONGEST_SILENCE_SECONDS))
            except Empty:
                raise InvalidInputError(
                    f"nothing more of the request came for {_LONGEST_SILENCE_SECONDS} seconds"
                ) from None
            self.require_caller()
            self._is_read = not self._unread
            self._loop.call_soon_threadsafe(self._room.release)
        size = min(len(buffer), len(self._unread))
        buffer[:size], self._unread = self._unread[:size], self._unread[size:]
        return size

    async def receive(self, request: AnyRequest) -> None:
        """Passes the body on, and then waits for the connection to end."""
        failure: Exception = InvalidInputError("the connection ended before the request was done")
        try:
            async for chunk in request.stream():
                if chunk:
                    await self._room.acquire()
                    self._chunks.put(chunk)
            self._chunks.put(b"")
            while (await request.receive())["type"] != "http.disconnect":
                pass
        except Exception as error:
            failure = error
        finally:
            self._failure = failure
            self._chunks.put(b"")


async def with_upload(request: AnyRequest, work: Callable[[Upload], Result]) -> Result:
    """Runs `work` on a thread while the request's body arrives."""
    upload = Upload()
    receiving = asyncio.create_task(upload.receive(request))
    try:
        return await asyncio.to_thread(work, upload)
    finally:
        receiving.cancel()
