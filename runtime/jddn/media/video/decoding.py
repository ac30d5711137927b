"""One input's packets and frames, with what is wrong with them."""

import time
from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

import av
from av.stream import Disposition

from jddn.arrays import MAX_PIXELS, check_size
from jddn.errors import JddnError
from jddn.media.video.damage import complaints
from jddn.media.video.inputs import Input, says_truncated
from jddn.media.video.timeline import Packet

# By FFmpeg's name for the demuxer.
_WITHOUT_TIMES = ("mpjpeg", "mjpeg", "jpeg_pipe", "png_pipe", "h264", "hevc")
_WITHOUT_INDEX = ("mpegts", "mpeg", "mpegvideo", *_WITHOUT_TIMES)
_MOST_FAILED_READS = 100


class Decoded(NamedTuple):
    frame: av.VideoFrame
    time: Fraction | None
    duration: Fraction
    damaged: bool


class Reader:
    def __init__(self, opened: Input) -> None:
        self._input, self.container = opened, opened.container
        self.demuxer = self.container.format.name
        self.stream = _main_video(opened)
        if (decoder := self.stream.codec_context) is None:
            raise JddnError("its video codec is not supported")
        check_size(decoder.height, decoder.width)
        if decoder.coded_side_data.get("dovi_conf", b"")[2:3] == b"\5":
            raise JddnError("Dolby Vision profile 5 has no ordinary picture to clean")
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
        decoder.thread_count = 1  # with more, damage is reported late or not patched up
        self.time_base: Fraction = 1 * self.stream.time_base
        self.zero = Fraction(self.container.start_time or 0, av.time_base)
        """The input's own time at its start."""
        # FFmpeg would take these for 25 frames a second, whatever the camera sends.
        self._timed_on_arrival = opened.live and self.demuxer in _WITHOUT_TIMES
        if self._timed_on_arrival:
            self.time_base, self.zero = Fraction(1, 1000), Fraction()
        self._opened_at = time.monotonic()
        self._last_place = self._last_size = 0
        self._cut_short = opened.truncated
        self._ends_badly: dict[int, bool] = {}
        self._last_packet_failed = False
        self._doubtful: set[int | None] = set()
        self._first_dts: int | None = None
        self._delay: int | None = None

    def packets(self) -> Iterator[Packet]:
        """One that follows unreadable data is marked as corrupt."""
        packets, failures = self.container.demux(), 0
        while failures < _MOST_FAILED_READS:
            try:
                with complaints() as found:
                    packet = next(packets, None)
            except (av.FFmpegError, OSError) as error:  # damage can ask for an impossible seek
                if self._input.live or not isinstance(error, av.InvalidDataError):
                    break
                packets, failures = self.container.demux(), failures + 1
                continue
            self._cut_short |= says_truncated(found)
            if packet is None:
                self._cut_short |= failures > 0
                return
            if packet.size:
                skipped = failures or (found and self.demuxer.startswith("matroska"))
                packet.is_corrupt |= bool(skipped)
                if packet.stream and packet.stream.type in ("video", "audio"):
                    self._ends_badly[packet.stream_index] = packet.is_corrupt
                failures = 0
                if packet.pos is not None:
                    self._last_place, self._last_size = packet.pos, packet.size
                if self._timed_on_arrival:
                    packet.time_base, packet.duration = self.time_base, 0
                    packet.pts = packet.dts = round(1000 * (time.monotonic() - self._opened_at))
            yield packet
        self._cut_short = True

    def decode(self, packet: Packet | None) -> list[Decoded] | None:
        """None for a packet that is lost. Without a packet, the frames that are left."""
        if packet is not None and self._first_dts is None:
            self._first_dts = packet.dts
        frames = None
        with complaints() as found:
            try:
                frames = self.stream.codec_context.decode(packet)
            except av.FFmpegError as error:
                if isinstance(error, MemoryError):
                    raise
        if self._input.live and self._delay is None and not frames:
            return []  # a camera is joined between keyframes
        if packet is not None:
            self._last_packet_failed = frames is None or bool(found)
            if found and frames is not None:
                self._doubtful.add(packet.pts)
        return None if frames is None else [self._decoded(frame) for frame in frames]

    def _decoded(self, frame: av.VideoFrame) -> Decoded:
        ticks = frame.best_effort_timestamp
        if self._delay is None:
            # AVI gives only the order of decoding, in which B-frames make every frame look late.
            known = self.demuxer == "avi" and ticks is not None and self._first_dts is not None
            self._delay = (ticks or 0) - (self._first_dts or 0) if known else 0
        # Only some decoders mark the frames that they complained of.
        due = {
            pts for pts in self._doubtful if pts is None or frame.pts is None or pts <= frame.pts
        }
        self._doubtful -= due
        damaged = bool(frame.is_corrupt or frame.decode_error_flags or due)
        moment = None if ticks is None else (ticks - self._delay) * self.time_base
        return Decoded(frame, moment, frame.duration * self.time_base, damaged)

    def is_truncated(self) -> bool:
        """Once all is decoded. FFmpeg ends a truncated file as it would a whole one."""
        ends_in_damage = self._last_packet_failed and self.demuxer in _WITHOUT_INDEX
        if self._cut_short or ends_in_damage or any(self._ends_badly.values()):
            return True
        rest = self._input.size() - self._last_place
        if self.demuxer == "mpegts":
            return bool(rest % 188 and rest % 204) and rest % 192 not in (0, 188)
        return self.demuxer == "yuv4mpegpipe" and rest > self._last_size + len("FRAME\n")


def _main_video(opened: Input) -> av.VideoStream:
    moving = [
        s for s in opened.container.streams.video if Disposition.attached_pic not in s.disposition
    ]
    if not moving:
        raise JddnError("truncated before its video" if opened.truncated else "it has no video")
    return max(moving, key=lambda s: s.codec_context.width if s.codec_context else -1)
