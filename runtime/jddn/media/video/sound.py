"""Converting sound that a container cannot hold as it is."""

from collections.abc import Iterator
from fractions import Fraction

import av
from av.container import OutputContainer

from jddn.media.video.timeline import Packet

_LOSSY_BITS_A_SAMPLE = 2.5
_LONGEST_SILENCE = 120
"""In seconds. A longer gap is not filled, since it is likely to be a damaged time."""


def add_audio(
    decoder: av.AudioCodecContext, name: str, layout: str, container: OutputContainer
) -> av.AudioStream:
    codec = av.Codec(name, "w")
    rates = sorted(codec.audio_rates or [decoder.sample_rate])
    rate = next((rate for rate in rates if rate >= decoder.sample_rate), rates[-1])
    added = container.add_stream(name, rate)
    assert isinstance(added, av.AudioStream) and decoder.format
    encoder = added.codec_context
    formats = sorted(codec.audio_formats or (), key=lambda format: format.bits)
    encoder.format = next((f for f in formats if f.bits >= decoder.format.bits), formats[-1])
    encoder.layout = layout
    if not codec.lossless:
        encoder.bit_rate = round(_LOSSY_BITS_A_SAMPLE * rate) * decoder.channels
    return added


class AudioConverter:
    """Gaps become silence, which keeps the sound in step. `from_zero` counts a late start too."""

    def __init__(self, target: av.AudioStream, from_zero: bool) -> None:
        self._target, self._from_zero = target, from_zero
        self._resampler: av.AudioResampler | None = None
        self._kind: object = None
        self._end = Fraction()

    def convert(self, packet: av.Packet[av.AudioStream]) -> Iterator[Packet]:
        for frame in packet.decode():
            if frame.pts is None:  # what a decoder held back
                frame.pts, frame.time_base = round(self._end * frame.rate), Fraction(1, frame.rate)
            time = frame.pts * frame.time_base
            too_far = time > self._end + _LONGEST_SILENCE
            self._end = time + Fraction(frame.samples, frame.rate)
            if (
                kind := (frame.format.name, frame.layout.name, frame.rate)
            ) != self._kind or too_far:
                yield from self._encode(None)
                options = {"async": "1", "min_hard_comp": "0.02"}
                if self._from_zero and not (self._kind or too_far):
                    options["first_pts"] = "0"
                encoder, self._kind = self._target.codec_context, kind
                self._resampler = av.AudioResampler(
                    encoder.format, encoder.layout, encoder.rate, options=options, threads=1
                )
            yield from self._encode(frame)

    def finish(self) -> list[Packet]:
        return [*self._encode(None), *self._target.encode(None)]

    def _encode(self, frame: av.AudioFrame | None) -> Iterator[Packet]:
        for resampled in self._resampler.resample(frame) if self._resampler else ():
            yield from self._target.encode(resampled)
