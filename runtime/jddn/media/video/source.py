"""Decoding a video into timed frames, however damaged it is."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
from av.container import InputContainer

from jddn.errors import JddnError
from jddn.media.video.damage import Places, clock, listen_to_ffmpeg
from jddn.media.video.decoding import Reader
from jddn.media.video.frames import FrameFormat
from jddn.media.video.inputs import Input, Inputs, from_file, from_pipe
from jddn.media.video.piped import Pipe
from jddn.media.video.timeline import Packet, Timeline, length, shown_at

_JOINABLE = ("mpegts", "mpeg", "flv")


@dataclass(frozen=True)
class TimedFrame:
    stored: av.VideoFrame
    time: Fraction
    """In seconds from the start of the part that is read. It never falls."""
    duration: Fraction


class Source:
    """Reads as far as the first frame at once, so that the format is known.

    Look at `container` and `stream` only before `frames` runs, which closes them in the end.
    """

    format: FrameFormat

    def __init__(
        self, origin: Path | Pipe | Inputs, start: float = 0, duration: float | None = None
    ) -> None:
        inputs = from_file(origin) if isinstance(origin, Path) else origin
        inputs = from_pipe(inputs) if isinstance(inputs, Pipe) else inputs
        self.start: Fraction = Fraction(start).limit_denominator()
        self.duration: Fraction | float = (
            Fraction(duration).limit_denominator() if duration else math.inf
        )
        listen_to_ffmpeg()
        opened = next(inputs)
        reader = Reader(opened)
        self.container, self.stream, self.demuxer = reader.container, reader.stream, reader.demuxer
        self.zero, self.time_base, self.live = reader.zero, reader.time_base, opened.live
        self.may_jump = self.live or self.demuxer in _JOINABLE
        self.rate: Fraction = 1 * self.stream.guessed_rate or Fraction(25)
        whole = Fraction(self.container.duration or 0, av.time_base)
        self.expected = round(max(0, min(whole - self.start, self.duration)) * self.rate)
        """Roughly how many frames there are, or 0."""
        self.truncated = False
        self._codecs = _codecs(self.container)
        self.count = 0
        """Of the frames given so far."""
        self._time: Fraction | None = None
        self._next_time = -self.start
        self._damaged, self._gaps, self._joins = Places(), Places(), Places()
        self._changes: set[str] = set()
        self._items = self._read(reader, inputs)
        self._head: list[TimedFrame | Packet] = []
        for item in self._items:
            self._head.append(item)
            if isinstance(item, TimedFrame):
                self.first = item.stored
                return
        if self._time is not None and not self.truncated:
            raise JddnError(f"it has no frame in the part from {clock(self.start)}")
        raise JddnError("truncated or damaged: no frame can be read")

    def frames(self, carry: Callable[[Packet], None] = lambda _: None) -> Generator[TimedFrame]:
        """The other tracks' packets go to `carry`."""
        with closing(self._items):
            for item in chain(self._head, self._items):
                if isinstance(item, TimedFrame):
                    yield item
                else:
                    carry(item)

    @property
    def notices(self) -> list[str]:
        lines = sorted(self._changes)
        if self._joins and not self.live:
            lines.append(f"its times jump at {self._joins}, and now run on")
        if self._gaps:
            lines.append(f"data is missing or damaged near {self._gaps}, which may leave a gap")
        if self._damaged:
            lines.append(f"damaged frame{'s' * (self._damaged.count > 1)} {self._damaged}")
        if self.truncated:
            lines.append(f"truncated: it was cleaned as far as frame {self.count}")
        return lines

    def _read(self, reader: Reader, inputs: Inputs) -> Generator[TimedFrame | Packet]:
        timeline = Timeline(self.zero + self.start, self.may_jump, self._on_join)
        with closing(inputs):
            while True:
                yield from self._decode(reader, timeline)
                if self._next_time >= self.duration:
                    return
                self.truncated = not self.live and reader.is_truncated()
                opened: Input | None = next(inputs, None) if self._time is not None else None
                if opened is None:
                    self.truncated |= self.live  # it never came back
                    return
                reader = Reader(opened)

    def _decode(self, reader: Reader, timeline: Timeline) -> Iterator[TimedFrame | Packet]:
        video = reader.stream.index
        audio = {stream.index for stream in reader.container.streams.audio}
        # A camera may come back with other tracks.
        known = {index for index, _ in _codecs(reader.container) & self._codecs}
        packets = timeline.follow(reader.packets(), video, audio)
        unfinished = {video, *audio}
        # A track that has fallen silent must not keep an endless stream going.
        limit = self.duration + (2 if self.may_jump else 60)
        for packet in _from_keyframe(packets, video):
            track, time = packet.stream_index, shown_at(packet)
            if packet.is_corrupt:
                self._on_gap(time)
            if track == video:
                if video in unfinished and packet.size:
                    yield from self._timed(reader, packet)
                if self._time is not None and self._time >= self.duration:
                    unfinished.discard(video)
            elif time is not None and time >= self.duration:
                unfinished.discard(track)
            elif track in known and (time is None or not self.start or time + length(packet) > 0):
                yield packet
            if video not in unfinished and (not unfinished or time is None or time > limit):
                return
        yield from self._timed(reader, None)

    def _timed(self, reader: Reader, packet: Packet | None) -> Iterator[TimedFrame]:
        if (frames := reader.decode(packet)) is None:
            self._on_gap(None if packet is None else shown_at(packet))
        for frame, time, duration, damaged in frames or ():
            if time is None or (self._time is not None and time < self._time - 1):
                time = self._next_time
            time = self._time = time if self._time is None else max(time, self._time)
            duration = duration or 1 / self.rate
            self._next_time = time + duration
            if time >= self.duration or (self.start and time < 0):
                continue
            if not self.count:
                self.format = FrameFormat(frame)
            self.count += 1
            if damaged:
                self._damaged.add_frame(self.count, time + self.start)
            if (frame.width, frame.height) != self.format.size:
                width, height = self.format.size
                self._changes.add(f"its frame size changes, so all were scaled to {width}×{height}")
            if frame.interlaced_frame and not self.format.interlaced:
                self._changes.add("some frames are interlaced, and were cleaned as whole pictures")
            yield TimedFrame(frame, time, duration)

    def _on_gap(self, time: Fraction | None) -> None:
        time = self._next_time if time is None else time
        if time < self.duration and (time >= 0 or not self.start):
            self._gaps.add(time + self.start)

    def _on_join(self, time: Fraction) -> None:
        self._gaps.forget_near(time + self.start)  # a join looks like lost packets
        if 0 <= time < self.duration:
            self._joins.add(time + self.start)


def _from_keyframe(packets: Iterator[Packet], video: int) -> Iterator[Packet]:
    """Spares the decoder what lies well before time 0. Seeking would miss joins, and pipes."""
    waiting: list[Packet] = []
    for packet in packets:
        if packet.stream_index != video:
            yield packet
            continue
        early = (time := shown_at(packet)) is not None and time < -1
        if early and packet.is_keyframe:
            waiting.clear()
        waiting.append(packet)
        if not early:
            break
    yield from waiting
    yield from packets


def _codecs(container: InputContainer) -> set[tuple[int, str | None]]:
    return {(s.index, s.codec_context.name if s.codec_context else None) for s in container.streams}
