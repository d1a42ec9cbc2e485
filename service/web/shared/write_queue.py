"""The server's bounded write queue. Writes that arrive during one commit are grouped into the next."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from threading import Thread
from typing import Any

from goldlog.projections.errors import Unavailable
from goldlog.service.application.writer import GroupCommitWriter, WriteRequest
from goldlog.service.common import limits

MAX_GATHER_ITERATIONS = 8
"""The event loop iterations for which a commit waits for more writes. An idle iteration takes microseconds."""

type _WriteBatch = list[tuple[WriteRequest, asyncio.Future[Any]]]


class WriteQueue:
    """Passes queued writes to `writer` on a single thread. Call its methods only from the event loop.

    A client often sends its next write as soon as it has a response. If the next commit started at once, such clients
    would split into two alternating groups, which doubles the commits and makes both threads contend for the GIL. A
    commit therefore waits briefly for as many writes as were in progress when the previous one finished.
    """

    def __init__(self, writer: GroupCommitWriter, max_queued_writes: int = limits.MAX_QUEUED_WRITES) -> None:
        self._max_queued_writes = max_queued_writes
        self._reserved_bytes = 0
        self._writer = writer
        self._queue: _WriteBatch = []
        self._expected_write_count = 0
        self._batches: SimpleQueue[_WriteBatch | None] = SimpleQueue()
        """Hands one batch at a time to the writer thread, at a fraction of the cost of an executor. None stops it."""
        self._thread: Thread | None = None
        self._is_idle = asyncio.Event()
        self._is_idle.set()

    @property
    def queued_count(self) -> int:
        """The number of queued writes, excluding those in the current commit."""
        return len(self._queue)

    @contextmanager
    def reserve_body_bytes(self, byte_count: int) -> Iterator[None]:
        """Reserve `byte_count` of a shared `limits.MAX_BULK_BODY_BYTES` budget, or raise `Unavailable`.

        Hold the reservation from before a large body is read until it is committed, to bound memory use.
        """
        if self._reserved_bytes + byte_count > limits.MAX_BULK_BODY_BYTES:
            raise _create_queue_full_error(f"{limits.MAX_BULK_BODY_BYTES >> 20:,} MiB of request bodies")
        self._reserved_bytes += byte_count
        try:
            yield
        finally:
            self._reserved_bytes -= byte_count

    async def submit_write(self, write_request: WriteRequest) -> Any:
        """Return the response to `write_request` once it is durable. Raise `Unavailable` if the queue is full."""
        if len(self._queue) >= self._max_queued_writes:
            raise _create_queue_full_error(f"{self._max_queued_writes:,} writes")
        future = asyncio.get_running_loop().create_future()
        self._queue.append((write_request, future))
        if self._is_idle.is_set():
            self._is_idle.clear()
            self._start_next_batch()
        if isinstance(result := await future, Exception):
            raise result
        return result

    async def close(self) -> None:
        """Commit every queued write, then stop the writer thread."""
        await self._is_idle.wait()
        if thread := self._thread:
            self._thread = None
            self._batches.put(None)
            thread.join()

    def _start_next_batch(self, remaining_iterations: int = MAX_GATHER_ITERATIONS) -> None:
        if not self._queue:
            self._is_idle.set()
            return
        if remaining_iterations and len(self._queue) < self._expected_write_count:
            asyncio.get_running_loop().call_soon(self._start_next_batch, remaining_iterations - 1)
            return
        if self._thread is None:
            self._thread = Thread(target=self._commit_batches, name="writer", daemon=True)
            self._thread.start()
        self._batches.put(self._queue)
        self._queue = []

    def _commit_batches(self) -> None:
        """Run in the writer thread, and pass the results of each batch to the event loop."""
        while batch := self._batches.get():
            try:
                results = self._writer.commit_writes([write_request for write_request, _ in batch])
            except Exception as error:
                results = [error] * len(batch)
            batch[0][1].get_loop().call_soon_threadsafe(self._finish_batch, batch, results)
            del batch, results  # A large request must not stay in memory until the next write.

    def _finish_batch(self, batch: _WriteBatch, results: list[Any]) -> None:
        for (_, future), result in zip(batch, results, strict=True):
            if not future.done():
                future.set_result(result)
        self._expected_write_count = len(batch) + len(self._queue)
        self._start_next_batch()


def _create_queue_full_error(limit_description: str) -> Unavailable:
    return Unavailable("queue_full", f"The write queue is full (limit: {limit_description}). Retry after 1 second.")
