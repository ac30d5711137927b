"""Encoding timed frames into a container, beside the source's other tracks."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO, Self

import av
from av.filter import Graph

from jddn.arrays import Array
from jddn.errors import JddnError
from jddn.media.video import encoders, metadata
from jddn.media.video.containers import CONTAINERS, QUICKTIME
from jddn.media.video.encoders import Encoding
from jddn.media.video.frames import OutputFormat, is_transparent
from jddn.media.video.source import Source, TimedFrame
from jddn.media.video.timeline import Packet, seconds, shift
from jddn.media.video.tracks import BLU_RAY, Tracks, open_output, suits_blu_ray

_EVENLY_TIMED = ("avi", "h264", "hevc", "yuv4mpegpipe")
_PACK_SIZE = 2048
_LONGEST_WAIT = 30
"""In seconds of video, for a track's first packet."""
_TOP_FIELD_FIRST, _BOTTOM_FIELD_FIRST = 2, 3


class Sink:
    """`write` and `carry` may run on different threads.

    With `whole`, the output gets the source's other tracks and its transparency.
    """

    def __init__(
        self, file: Path | BinaryIO, suffix: str, source: Source, encoding: Encoding, whole: bool
    ) -> None:
        self._file, self._source, self._streaming = file, source, encoding.streaming
        muxer = self._muxer = CONTAINERS[suffix]
        codec = self._codec = encoders.choose_codec(encoding, muxer, source)
        self._tags = metadata.tags_of(source)
        kind = BLU_RAY if suffix in (".m2ts", ".mts") and suits_blu_ray(source) else muxer
        self._container = open_output(file, kind, self._muxer_options())
        options = encoders.encoder_options(codec, encoding, muxer, source)
        stream: Any = self._container.add_stream(encoders.ENCODERS[codec], source.rate, options)
        self._stream: av.VideoStream = stream
        even = muxer in _EVENLY_TIMED and not source.demuxer == muxer == "avi"
        self._time_base = 1 / source.rate if even else source.time_base
        self._stream.time_base = self._stream.codec_context.time_base = self._time_base
        if aspect := source.stream.sample_aspect_ratio:
            self._stream.codec_context.sample_aspect_ratio = aspect
        if codec == "hevc" and muxer in QUICKTIME:
            self._stream.codec_context.codec_tag = "hvc1"  # Apple's players want this one
        metadata.copy(source, self._container, self._stream)
        self._has_chapters = bool(self._container.chapters())
        self._tracks = Tracks(self._container, kind, source) if whole else None
        self._left_out = metadata.left_out(source, codec) if whole else []
        self._has_alpha = whole and any(c.is_alpha for c in source.first.format.components)
        self._keeps_alpha = self._has_alpha and codec in encoders.WITH_ALPHA
        # A broadcast's clock starts anywhere, which only its own kind of container takes well.
        same = muxer in source.demuxer.split(",") and not (source.start or source.live)
        self._zero = source.zero if same else Fraction()
        self._format: OutputFormat | None = None
        self._deinterlacer: Graph | None = None
        self._waiting: list[Packet] | None = []
        self._durations: dict[int | None, int] = {}
        self._last_pts: int | None = None
        self._lock = threading.Lock()
        self._closed = False
        self._notices: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """Even after an error, all that was written is left playable."""
        with self._lock, suppress(*[Exception] if kind else []), self._container:
            self._closed = True
            if self._format:
                self._mux([*self._encode(None), *(self._tracks.finish() if self._tracks else ())])
                self._start()
        if self._tracks and self._format and isinstance(self._file, Path) and not kind:
            self._left_out += metadata.missing_from(self._file, self._tags, self._has_chapters)

    @property
    def notices(self) -> list[str]:
        lines, lacks = [*self._notices], [*self._left_out]
        if tracks := self._tracks:
            lines += tracks.notices
            lacks += tracks.left_out
            lacks += [f"{tracks.damaged} damaged packets of sound or subtitles"] * bool(
                tracks.damaged
            )
        return lines + [f"the output lacks {what}" for what in dict.fromkeys(lacks)]

    def carry(self, packet: Packet) -> None:
        with self._lock:
            if self._tracks and not self._closed:
                self._mux(self._tracks.carry(packet))

    def write(self, images: Sequence[Array], original: TimedFrame) -> None:
        """`images` are like those that the source's format gave for `original`."""
        if self._has_alpha and not self._keeps_alpha and is_transparent(original.stored):
            self._left_out.append("its transparency, which ProRes and FFV1 keep")
            self._has_alpha = False
        format = self._format or self._begin(images[0])
        frame = format.frame(images, original.stored)
        pts = round(original.time / self._time_base)
        pts = self._last_pts = pts if self._last_pts is None else max(pts, self._last_pts + 1)
        frame.pts, frame.time_base = pts, self._time_base
        frame.duration = self._durations[pts] = round(original.duration / self._time_base)
        packets = list(self._encode(frame))
        with self._lock:
            self._mux(packets)
            if not (self._tracks and self._tracks.awaited) or original.time > _LONGEST_WAIT:
                self._start()

    def _start(self) -> None:
        """The header waits for the first frame's size, and for some tracks' first packets."""
        if (waiting := self._waiting) is not None:
            self._waiting = None
            self._container.start_encoding()
            self._mux(sorted(waiting, key=lambda packet: seconds(packet, packet.dts) or 0))

    def _muxer_options(self) -> dict[str, str]:
        flags = "+use_metadata_tags" * metadata.needs_quicktime_keys(self._tags)
        options = {}
        if self._streaming:
            # In fragments of a second, which become an ordinary file when it is closed.
            flags += "+hybrid_fragmented+delay_moov"
            options = {"flush_packets": "1", "max_interleave_delta": "2000000"}
            if self._muxer in QUICKTIME:
                options["frag_duration"] = "1000000"
            elif self._muxer in ("matroska", "webm"):
                options["cluster_time_limit"] = "200"
        if self._muxer == "yuv4mpegpipe":
            options["strict"] = "unofficial"  # for more than 8 bits
        return options | ({"movflags": flags} if flags and self._muxer in QUICKTIME else {})

    def _begin(self, first: Array) -> OutputFormat:
        stored, encoder = self._source.format, self._stream.codec_context
        offered = encoders.pixel_formats(self._codec)
        format = self._format = OutputFormat(stored, first, offered, self._keeps_alpha)
        format.describe(self._stream)
        if format.bits < stored.bits:
            self._notices.append(f"its {stored.bits} bits were stored as {format.bits}")
        if stored.interlaced and self._codec in encoders.WITH_FIELDS:
            encoder.field_order = _BOTTOM_FIELD_FIRST if stored.bottom_first else _TOP_FIELD_FIRST
        elif stored.interlaced:
            self._notices.append(f"it was deinterlaced, as {self._codec} cannot keep fields")
            graph = self._deinterlacer = Graph()
            size = {"width": format.width, "height": format.height}
            graph.link_nodes(
                graph.add_buffer(format=format.name, time_base=self._time_base, **size),
                graph.add("bwdif", "mode=send_frame"),
                graph.add("buffersink"),
            ).configure()
        try:
            encoder.open()
        except av.FFmpegError as error:
            self._format = None
            raise JddnError(
                f"{self._codec} cannot encode {format.width}×{format.height}"
            ) from error
        return format

    def _encode(self, frame: av.VideoFrame | None) -> Iterator[Packet]:
        """Without a frame, what the encoder still holds."""
        frames = [frame]
        if self._deinterlacer:
            self._deinterlacer.vpush(frame)
            frames = []
            with suppress(av.BlockingIOError, av.EOFError):
                while True:
                    frames.append(self._deinterlacer.vpull())
            frames += [None] * (frame is None)
        for each in frames:
            for packet in self._stream.encode(each):
                packet.duration = self._durations.pop(packet.pts, 0)
                yield _filling_a_pack(packet) if self._muxer == "vob" else packet

    def _mux(self, packets: list[Packet]) -> None:
        if self._waiting is not None:
            self._waiting += packets
            return
        for packet in packets:
            if self._zero:
                shift(packet, self._zero)
            is_video = packet.stream is self._stream
            try:
                self._container.mux(packet)
            except av.InvalidDataError, av.ArgumentError:
                if is_video or not self._tracks:
                    raise
                self._tracks.damaged += 1
        if not isinstance(self._file, Path):
            self._file.flush()


def _filling_a_pack(packet: Packet) -> Packet:
    """A program stream gives one time for each pack, so frames that share one lose theirs."""
    padded: Packet = av.Packet(bytes(packet).ljust(_PACK_SIZE, b"\0"))
    for name in ("stream", "time_base", "pts", "dts", "duration", "is_keyframe"):
        setattr(padded, name, getattr(packet, name))
    return padded
