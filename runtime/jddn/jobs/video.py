"""Cleaning one video file, a frame at a time, while its other streams are copied."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition

from jddn.arrays import Array, check_size
from jddn.derainer import Derainer
from jddn.errors import JddnError, first_line
from jddn.jobs.options import Options
from jddn.jobs.views import views_of
from jddn.media.video.frames import FrameFormat
from jddn.models.contract import CLEAN

# A playlist under a video's name would make FFmpeg open other files and URLs.
_DEMUXERS = {"format_whitelist": "mov,matroska,avi,mpegts,mpeg,flv,asf,h264,hevc"}
_ENCODERS = {
    "libx264": {"crf": "16", "preset": "veryfast"},
    "libvpx-vp9": {"crf": "18", "b": "0", "deadline": "good", "cpu-used": "5", "row-mt": "1"},
}


def clean_video(
    source: Path,
    targets: dict[str, Path],
    container_format: str,
    derainer: Derainer,
    options: Options,
    on_frame: Callable[[int], None],
) -> str:
    """Write each view to its target, and give the name of whatever they lack.

    `on_frame` is told the number of frames expected, 0 if the file does not say.
    """
    with _reading(source) as reader, ExitStack() as stack:
        writers = {}
        for view, path in targets.items():
            container = av.open(str(path.absolute()), "w", container_format)
            writers[view] = _Writer(stack.enter_context(container), reader, view)
        _transcode(reader, writers, derainer, options, on_frame)
        return writers[CLEAN].left_out


def read_frames(source: Path) -> Iterator[Callable[[], Array]]:
    """For each frame, a function that gives it as upright RGB."""
    with _reading(source) as reader:
        for frame in reader.frames(copy=lambda _: None):
            yield partial(reader.format.to_rgb, frame)


@contextmanager
def _reading(source: Path) -> Iterator[_Reader]:
    if not source.stat().st_size:
        raise JddnError("the file is empty")
    try:
        with (
            source.open("rb") as file,
            av.open(file, "r", container_options=_DEMUXERS) as container,
        ):
            yield _Reader(container)
    except av.FFmpegError as error:
        if isinstance(error, OSError):
            raise
        raise JddnError(
            f"damaged, or not a video that can be kept ({first_line(error)})"
        ) from error


def _transcode(
    reader: _Reader,
    writers: dict[str, _Writer],
    derainer: Derainer,
    options: Options,
    on_frame: Callable[[int], None],
) -> None:
    def copy(packet: av.Packet[Any]) -> None:
        writers[CLEAN].copy(packet)

    originals: deque[av.VideoFrame] = deque()
    images = (reader.format.to_rgb(frame) for frame in remembering(reader.frames(copy), originals))
    for views in views_of(images, derainer, options):
        original = originals.popleft()
        for name, writer in writers.items():
            writer.write(views[name], original)
        on_frame(reader.stream.frames)
    for writer in writers.values():
        writer.finish()


class _Reader:
    def __init__(self, container: InputContainer) -> None:
        self.container = container
        moving = [
            s for s in container.streams.video if Disposition.attached_pic not in s.disposition
        ]
        if len(moving) != 1:
            raise JddnError(f"it has {len(moving)} video streams, and exactly one is needed")
        self.stream = moving[0]
        if (decoder := self.stream.codec_context) is None:
            raise JddnError("its video codec is not supported")
        check_size(decoder.height, decoder.width)
        decoder.thread_type = "AUTO"
        self.format: FrameFormat

    def frames(self, copy: Callable[[av.Packet[Any]], None]) -> Iterator[av.VideoFrame]:
        """Packets of the other streams go to `copy`."""
        packets = count = 0
        seconds = 0.0
        for packet in self.container.demux():
            if packet.pts is not None:
                seconds = max(
                    seconds, float((packet.pts + (packet.duration or 0)) * packet.time_base)
                )
            if packet.stream is not self.stream:
                copy(packet)
                continue
            if packet.is_corrupt:
                raise JddnError(f"damaged or truncated after frame {count}")
            packets += packet.size > 0
            for frame in self.stream.decode(packet):
                if not count:
                    self.format = FrameFormat(frame)
                count += 1
                yield frame
        if not count or self._promises_more_than(packets, seconds):
            raise JddnError(f"damaged or truncated after frame {count}")

    def _promises_more_than(self, packets: int, seconds: float) -> bool:
        """FFmpeg ends a truncated file quietly. These two formats state what they should hold."""
        if "matroska" in self.container.format.name:
            slack = 2 / (self.stream.guessed_rate or 1)
            return (self.container.duration or 0) / av.time_base > seconds + slack
        return "mov" in self.container.format.name and len(self.stream.index_entries) > packets


class _Writer:
    def __init__(self, container: OutputContainer, reader: _Reader, view: str) -> None:
        self._container, self._reader = container, reader
        source = reader.stream
        codec = "libvpx-vp9" if container.format.name == "webm" else "libx264"
        self._stream: Any = container.add_stream(codec, source.guessed_rate, _ENCODERS[codec])
        self._stream.metadata.update(source.metadata)
        container.metadata.update(reader.container.metadata)
        container.set_chapters(reader.container.chapters())
        self._copies: dict[int, Any] = {}
        self._early_packets: list[av.Packet[Any]] | None = []
        self._durations: dict[int, int] = {}
        self._next_time: int | None = None
        self.left_out = ""
        for stream in reader.container.streams if view == CLEAN else ():
            if stream is not source:
                self._add_copy(stream)

    def _add_copy(self, stream: Any) -> None:
        if stream.type in ("data", "unknown"):
            self.left_out = "its data tracks (timecode, sensors)"
            return
        try:
            copy = self._container.add_stream_from_template(stream, opaque=True)
        except ValueError as error:
            raise JddnError(f"its {stream.type} cannot be kept: {first_line(error)}") from error
        copy.metadata.update(stream.metadata)
        copy.disposition = stream.disposition
        self._copies[stream.index] = copy

    def copy(self, packet: av.Packet[Any]) -> None:
        if packet.size and packet.stream_index in self._copies:
            packet.stream = self._copies[packet.stream_index]
            if self._early_packets is None:
                self._container.mux(packet)
            else:  # the header waits for the first frame's size and colour
                self._early_packets.append(packet)

    def write(self, image: Array, original: av.VideoFrame) -> None:
        source, stream = self._reader.stream, self._stream
        frame = self._reader.format.from_rgb(image)
        if self._early_packets is not None:
            self._reader.format.describe(stream, frame)
            stream.time_base = stream.codec_context.time_base = source.time_base
            if aspect := source.sample_aspect_ratio:
                stream.codec_context.sample_aspect_ratio = aspect
            self._container.mux(self._early_packets)
            self._early_packets = None
        # Raw streams and AVI files can lack time stamps, or have them out of order.
        time = original.pts
        if time is None or (self._next_time is not None and time <= self._last_time):
            time = self._next_time or 0
        self._last_time: int = time
        self._next_time = time + (original.duration or 1)
        self._durations[time] = original.duration
        frame.pts, frame.time_base = time, source.time_base
        self._encode(frame)

    def finish(self) -> None:
        self._encode(None)

    def _encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._durations.pop(packet.pts, 0)
            self._container.mux(packet)


def remembering[T](items: Iterator[T], memory: deque[T]) -> Iterator[T]:
    for item in items:
        memory.append(item)
        yield item
