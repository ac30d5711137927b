"""Which requests are let in, and when each is worked on."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager

from fastapi import HTTPException

from jddn.jobs.local import MEMORY_IN_FLIGHT, memory_for


class Scheduler:
    """First come, first served, within the cores and one budget of memory."""

    def __init__(self, queue: int) -> None:
        self.length, self._queue = 0, queue
        self._cores = os.process_cpu_count() or 1
        self._workers = self._cores + 1  # so that no core idles between pictures
        self._pool = ThreadPoolExecutor(self._workers)
        self._free = MEMORY_IN_FLIGHT
        self._next_in_line = asyncio.Lock()
        self._freed = asyncio.Event()

    @contextmanager
    def place(self) -> Iterator[None]:
        if self.length >= self._queue:
            detail = f"the queue is full, with {self._queue} pictures: try again"
            raise HTTPException(503, detail, {"Retry-After": "1"})
        self.length += 1
        try:
            yield
        finally:
            self.length -= 1

    @asynccontextmanager
    async def turn(self, pixels: int) -> AsyncIterator[bool]:
        """Gives whether there are pictures enough for a core each.

        A picture that needs more than the whole budget is cleaned alone.
        """
        share = min(max(memory_for(pixels), MEMORY_IN_FLIGHT // self._workers), MEMORY_IN_FLIGHT)
        async with self._next_in_line:
            while self._free < share:
                self._freed.clear()
                await self._freed.wait()
            self._free -= share
        try:
            yield min(self.length, MEMORY_IN_FLIGHT // share) >= self._cores
        finally:
            self._free += share
            self._freed.set()

    async def run[T, *Ts](self, work: Callable[[*Ts], T], *arguments: *Ts) -> T:
        return await asyncio.wrap_future(self._pool.submit(work, *arguments))
