"""Carrying sound, subtitles and attachments: as they are where possible, else converted."""

import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import OutputContainer
from av.stream import Discard, Disposition

from jddn.errors import JddnError
from jddn.media.video.containers import QUICKTIME
from jddn.media.video.sound import AudioConverter, add_audio
from jddn.media.video.source import Source
from jddn.media.video.timeline import Packet

type Carrier = Callable[[Packet], Iterator[Packet]]

BLU_RAY = "m2ts"
"""Stands for the muxer of transport streams in its Blu-ray mode, which holds other codecs."""
_BLU_RAY_AUDIO = ("ac3", "eac3", "dts", "truehd", "pcm_bluray")
_TRANSPORT_AUDIO = ("aac", "aac_latm", "mp2", "mp3", "opus", "ac3", "eac3", "dts", "truehd")
_HELD = {
    "mpegts": (*_TRANSPORT_AUDIO, "dvb_subtitle", "dvb_teletext"),
    BLU_RAY: (*_BLU_RAY_AUDIO, "hdmv_pgs_subtitle"),
    "vob": ("mp2", "mp3", "ac3", "dts", "dvd_subtitle"),
    "h264": (),
    "hevc": (),
    "yuv4mpegpipe": (),
}
"""For the muxers that would take any track, and make it unplayable. The others are tried."""
_AUDIO_ENCODERS = {
    "mp4": ("flac", "aac"),
    "matroska": ("flac", "pcm_f32le"),
    "mov": ("pcm_s16le", "pcm_s24le"),
    "avi": ("pcm_s16le", "pcm_s24le"),
    "asf": ("pcm_s16le", "pcm_s24le"),
    "vob": ("pcm_dvd", "ac3"),
    BLU_RAY: ("pcm_bluray", "ac3"),
    "webm": ("libopus",),
    **dict.fromkeys(("mpegts", "flv", "3gp", "3g2"), ("aac",)),
}
_SUBTITLE_ENCODERS = {
    **dict.fromkeys(QUICKTIME, "mov_text"),
    "matroska": "ass",
    "webm": "webvtt",
}
_AMR_FRAME = Fraction(1, 50)


class Tracks:
    """A source's tracks other than its video, added to `container`."""

    def __init__(self, container: OutputContainer, muxer: str, source: Source) -> None:
        self._container, self._muxer, self._source = container, muxer, source
        self._carriers: dict[int, Carrier] = {}
        self._converters: list[AudioConverter] = []
        self.awaited: set[int] = set()
        """The tracks whose first packet the header needs."""
        self.damaged = 0
        """How many packets had to be left out."""
        self.notices: list[str] = []
        self.left_out: list[str] = []
        for stream in source.container.streams:
            if stream is not source.stream and not self._add(stream):
                self.left_out.append(_describe(stream))
        heard = any(
            s.codec_context and s.codec_context.rate for s in source.container.streams.audio
        )
        if heard and not container.streams.audio and muxer in _AUDIO_ENCODERS:
            raise JddnError("its sound cannot be kept in this container: try .mkv")

    def carry(self, packet: Packet) -> list[Packet]:
        """What to write for one of the source's packets."""
        carrier = self._carriers.get(packet.stream_index)
        try:
            return list(carrier(packet)) if carrier else []
        except av.FFmpegError:  # one bad packet must not cost the whole video
            self.damaged += 1
            return []

    def finish(self) -> list[Packet]:
        return [packet for converter in self._converters for packet in converter.finish()]

    def _add(self, stream: Any) -> bool:
        is_cover = Disposition.attached_pic in stream.disposition
        if stream.type == "attachment" and self._muxer == "matroska":
            self._container.add_stream_from_template(stream)
            return True
        if stream.type == "data" and stream.discard == Discard.all:
            return True  # QuickTime's chapter titles, which go with the chapters
        if stream.type == "data" and "timecode" in stream.metadata and not self._source.start:
            return self._muxer in ("mov", "mp4", "matroska")  # written anew, from the video's tag
        if stream.codec_context is None or (stream.type == "video" and not is_cover):
            return False
        if is_cover and self._muxer == "matroska":
            self._carriers[stream.index] = self._attach_cover
            return True
        if (not is_cover or self._muxer == "mp4") and self._holds(stream):
            added = self._container.add_stream_from_template(stream, opaque=True)
            carrier = self._copier(stream, added)
        elif stream.type == "audio" and (add := self._audio_adder(stream)):
            added = add(self._container)
            converter = AudioConverter(added, from_zero=self._muxer == "avi")
            self._converters.append(converter)
            carrier = converter.convert
        elif stream.type == "subtitle" and (encoder := self._subtitle_encoder(stream)):
            added = _add_subtitles(self._container, stream, encoder)
            carrier = _subtitle_converter(added)
        else:
            return False
        if _codec(added) != _codec(stream):
            self.notices.append(f"{_describe(stream)} was converted to {_codec(added)}")
        if not self._source.live:
            added.metadata.update(stream.metadata)
        added.disposition = stream.disposition
        self._carriers[stream.index] = carrier
        return True

    def _copier(self, stream: Any, target: Any) -> Carrier:
        codec = _codec(stream)
        if codec.startswith("amr"):
            return _amr_splitter(target)
        is_adts = codec == "aac" and not stream.codec_context.extradata
        if is_adts and self._muxer in (*QUICKTIME, "matroska", "flv"):
            return self._adts_stripper(stream, target)
        return partial(_copy, target)

    def _adts_stripper(self, stream: Any, target: Any) -> Carrier:
        """FFmpeg's own attempt needs to seek back to the header, and fails at any bad packet."""
        stripper = av.BitStreamFilterContext("aac_adtstoasc", stream)
        index = stream.index
        self.awaited.add(index)

        def strip(packet: Packet) -> Iterator[Packet]:
            time_base = packet.time_base
            for stripped in stripper.filter(packet) if packet.size else ():
                if index in self.awaited and stripped.has_sidedata("new_extradata"):
                    target.codec_context.extradata = bytes(stripped.get_sidedata("new_extradata"))
                    self.awaited.discard(index)
                stripped.stream, stripped.time_base = target, time_base
                yield stripped

        return strip

    def _holds(self, stream: Any) -> bool:
        codec, source = _codec(stream), self._source
        if stream.type == "audio" and not stream.codec_context.sample_rate:
            return False  # announced, but never sent
        if self._muxer in _HELD:
            return codec in _HELD[self._muxer]
        if self._muxer == "mp4" and codec.startswith("pcm"):
            return False  # allowed of late, but few players know
        if self._muxer == "avi" and (source.demuxer != "avi" or source.start):
            return False  # its sound has no times, so delays and gaps must become silence
        return _works(self._muxer, lambda trial: trial.add_stream_from_template(stream, True))

    def _audio_adder(self, stream: Any) -> Callable[[OutputContainer], av.AudioStream] | None:
        """Adds the first encoder that works here, with the nearest layout of speakers."""
        decoder = stream.codec_context
        if not decoder.sample_rate:
            return None
        names = _AUDIO_ENCODERS.get(self._muxer, ())
        names = tuple(name for name in names if name != "pcm_s16le" or decoder.format.bits <= 16)
        layouts = [decoder.layout.name] * ("channels" not in decoder.layout.name)
        layouts += [f"{decoder.channels}c", *["5.1(side)"] * (decoder.channels == 6)]
        adders = (partial(add_audio, decoder, *choice) for choice in product(names, layouts))
        return next((add for add in adders if _works(self._muxer, add)), None)

    def _subtitle_encoder(self, stream: Any) -> str | None:
        is_text = av.Codec(stream.codec_context.name).text_sub
        return _SUBTITLE_ENCODERS.get(self._muxer) if is_text else None

    def _attach_cover(self, packet: Packet) -> Iterator[Packet]:
        """It is a video's first packet, so the header is not written yet."""
        if packet.size:
            kind = "png" if bytes(packet).startswith(b"\x89PNG") else "jpeg"
            self._container.add_attachment(f"cover.{kind}", f"image/{kind}", bytes(packet))
        return iter(())


def suits_blu_ray(source: Source) -> bool:
    codecs = {_codec(stream) for stream in source.container.streams.audio}
    return not (codecs & set(_TRANSPORT_AUDIO)) - set(_BLU_RAY_AUDIO)


def open_output(file: Path | BinaryIO, muxer: str, options: dict[str, str]) -> OutputContainer:
    if muxer == BLU_RAY:
        muxer, options = "mpegts", options | {"mpegts_m2ts_mode": "1"}
    return av.open(file, "w", muxer, container_options=options)


def _works(muxer: str, add_track: Callable[[OutputContainer], object]) -> bool:
    with suppress(ValueError, av.FFmpegError), open_output(io.BytesIO(), muxer, {}) as trial:
        add_track(trial)
        trial.start_encoding()
        return True
    return False


def _codec(stream: Any) -> str:
    return str(stream.codec_context.codec.canonical_name) if stream.codec_context else "no decoder"


def _describe(stream: Any) -> str:
    if stream.type in ("data", "unknown"):
        return "its data tracks"
    if stream.type == "attachment" or Disposition.attached_pic in stream.disposition:
        return "its attachments (cover, fonts)"
    return f"{stream.type} track {stream.index} ({_codec(stream)})"


def _copy(target: Any, packet: Packet) -> Iterator[Packet]:
    # PCM that is cut off within a sample does not decode.
    if packet.size and not (packet.is_corrupt and _codec(target).startswith("pcm")):
        packet.stream = target
        yield packet


def _amr_splitter(target: Any) -> Carrier:
    """Phones store several frames in a packet, and FFmpeg writes only one."""

    def split(packet: Packet) -> Iterator[Packet]:
        if not packet.size:
            return
        step = round(_AMR_FRAME / packet.time_base)
        parser = av.CodecContext.create(target.codec_context.name, "r")
        for n, frame in enumerate(parser.parse(bytes(packet)) + parser.parse()):
            frame.stream, frame.time_base, frame.duration = target, packet.time_base, step
            frame.pts = frame.dts = (packet.pts or 0) + n * step
            frame.is_keyframe = True
            yield frame

    return split


def _add_subtitles(container: OutputContainer, stream: Any, name: str) -> Any:
    stream.codec_context.open(strict=False)
    added: Any = container.add_stream(name)
    added.codec_context.subtitle_header = stream.codec_context.subtitle_header
    added.codec_context.time_base = Fraction(1, 1000)
    return added


def _subtitle_converter(target: Any) -> Carrier:
    def convert(packet: Packet) -> Iterator[Packet]:
        stream: Any = packet.stream
        if packet.size and (subtitle := stream.codec_context.decode2(packet)) and len(subtitle):
            converted = target.codec_context.encode_subtitle(subtitle)
            converted.stream, converted.time_base = target, packet.time_base
            converted.pts = converted.dts = packet.pts
            converted.duration = packet.duration
            yield converted

    return convert
