"""Source → processor → sinks, with decoding and encoding on threads of their own."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import batched
from queue import Empty, Full, Queue, ShutDown
from typing import Self

from jddn.arrays import Array
from jddn.media.video.sink import Sink
from jddn.media.video.source import Source, TimedFrame
from jddn.media.video.timeline import Packet

type Processor = Callable[[Iterator[Array]], Iterator[Mapping[str, Array]]]
"""Gives, for each upright RGB image in turn, a result for each sink. It may read ahead."""

_IN_FLIGHT = 3
"""Frames that wait before the processor, and after it."""
_BACKLOG_SECONDS = 2
_BACKLOG_PIXELS = 60_000_000


class Pipeline:
    """Only a live source loses frames, when the processor falls too far behind."""

    def __init__(self, source: Source, process: Processor, sinks: Mapping[str, Sink]) -> None:
        self._source, self._process, self._sinks = source, process, sinks
        self.written = 0

    def run(self, on_frame: Callable[[], None]) -> None:
        """The processor runs on the caller's thread, where Ctrl-C arrives."""
        format = self._source.format
        originals: deque[TimedFrame] = deque()
        writes: deque[Future[None]] = deque()
        with ExitStack() as stack:
            writer = stack.enter_context(ThreadPoolExecutor(1))
            frames = self._source.frames(self._carry)
            if self._source.live:
                frames = stack.enter_context(_Backlog(frames, self._backlog_size())).fresh()
            converted = ((frame, format.images(frame.stored)) for frame in frames)
            ready = stack.enter_context(_Ahead(converted, _IN_FLIGHT))

            def images() -> Iterator[Array]:
                for frame, its_images in ready:
                    originals.append(frame)
                    yield from its_images

            for results in batched(self._process(images()), len(format.rows), strict=True):
                writes.append(writer.submit(self._write, results, originals.popleft()))
                while writes and (len(writes) > _IN_FLIGHT or writes[0].done()):
                    writes.popleft().result()
                on_frame()
            for write in writes:
                write.result()

    def _backlog_size(self) -> int:
        width, height = self._source.format.size
        most = _BACKLOG_PIXELS // (width * height)
        return max(2, min(round(_BACKLOG_SECONDS * min(float(self._source.rate), 60)), most))

    def _carry(self, packet: Packet) -> None:
        for sink in self._sinks.values():
            sink.carry(packet)

    def _write(self, results: tuple[Mapping[str, Array], ...], original: TimedFrame) -> None:
        for name, sink in self._sinks.items():
            sink.write([result[name] for result in results], original)
        self.written += 1


class _Ahead[T]:
    """Runs a generator on another thread, at most `size` items ahead of its reader."""

    def __init__(self, items: Generator[T], size: int) -> None:
        self._queue: Queue[T] = Queue(size)
        self._error: Exception | None = None
        # A daemon, as nothing can wake it from a pipe that has stalled.
        self._thread = threading.Thread(target=self._fill, args=[items], daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._queue.shutdown(immediate=True)
        self._thread.join(0.3)

    def __iter__(self) -> Generator[T]:
        with suppress(ShutDown):
            while True:
                yield self._queue.get()
        if self._error:
            raise self._error

    def _fill(self, items: Generator[T]) -> None:
        try:
            with suppress(ShutDown), closing(items):
                for item in items:
                    self._put(item)
        except Exception as error:
            self._error = error
        finally:
            self._queue.shutdown()

    def _put(self, item: T) -> None:
        self._queue.put(item)


class _Backlog(_Ahead[tuple[TimedFrame, float]]):
    """Keeps reading a live source, and drops the frames that have waited too long."""

    def __init__(self, frames: Generator[TimedFrame], size: int) -> None:
        started = time.monotonic()
        # Each with the moment that it is due. One that comes early is from a buffer, and can wait.
        due = ((frame, max(time.monotonic(), started + frame.time - 1)) for frame in frames)
        super().__init__(due, size)

    def fresh(self) -> Generator[TimedFrame]:
        for frame, due in self:
            if time.monotonic() < due + _BACKLOG_SECONDS or self._queue.empty():
                yield frame

    def _put(self, item: tuple[TimedFrame, float]) -> None:
        try:
            self._queue.put(item, timeout=max(0, item[1] - time.monotonic()))
        except Full:
            with suppress(Empty):
                self._queue.get_nowait()
            self._queue.put(item)
