"""Tiny videos whose picture and sound show what became of them."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from jddn.media.video.encoders import Encoding
from jddn.media.video.pipeline import Pipeline
from jddn.media.video.sink import Sink
from jddn.media.video.source import Source

RATE, COUNT, FLASH = 25, 25, 15
"""A clip lasts a second, and a beep starts with its one bright frame."""


def picture(n, size=(48, 64)):
    if n % COUNT == FLASH:
        return np.full((*size, 3), 250, np.uint8)
    return np.random.default_rng(n).integers(20, 120, (*size, 1), np.uint8).repeat(3, 2)


def write_clip(
    target,
    codec="libx264",
    audio=None,
    *,
    rate=48000,
    format=None,
    muxer_options=None,
    options=None,
    pictures=None,
    offset=0,
    tags=None,
    **encoder,
):
    pictures = pictures or [picture(n) for n in range(COUNT)]
    with av.open(target, "w", format, container_options=muxer_options) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec, RATE, options)
        height, width, channels = pictures[0].shape
        usual = {"pix_fmt": "yuv420p", "width": width, "height": height}
        for key, value in (usual | encoder).items():
            setattr(stream.codec_context, key, value)
        sound = audio and container.add_stream(audio, rate, layout="mono")
        if audio == "wmav2":
            sound.codec_context.bit_rate = 64000
        for n, pixels in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(pixels, "rgba" if channels == 4 else "rgb24")
            frame.pts, frame.time_base = n + round(offset * RATE), Fraction(1, RATE)
            container.mux(stream.encode(frame))
            if sound:
                tone = np.sin(np.arange(rate // RATE, dtype=np.float32) * 6283 / rate) * 0.8
                loud = FLASH <= n % COUNT < FLASH + 3
                samples = av.AudioFrame.from_ndarray(tone[None] * loud, "flt", "mono")
                samples.sample_rate, samples.time_base = rate, Fraction(1, rate)
                samples.pts = frame.pts * rate // RATE
                container.mux(sound.encode(samples))
        container.mux([*stream.encode(), *(sound.encode() if sound else ())])
    return target


def transcode(source, target, process=lambda image: image, start=0, duration=None, **encoding):
    """Through the pipeline, with no model. Gives the source and all notices."""
    source = Source(Path(source) if isinstance(source, str) else source, start, duration)
    target = Path(target)
    with Sink(target, target.suffix, source, Encoding(**encoding), whole=True) as sink:
        pipeline = Pipeline(source, lambda images: ({"": process(i)} for i in images), {"": sink})
        pipeline.run(lambda: None)
    return source, "\n".join(source.notices + sink.notices)


def frames_of(path):
    with av.open(path, container_options={"fflags": "-genpts"}) as container:
        return list(container.decode(video=0))


def times_of(path):
    return [float(f.best_effort_timestamp * f.time_base) for f in frames_of(path)]


def codecs_of(path):
    with av.open(path) as container:
        return [stream.codec_context.codec.canonical_name for stream in container.streams]


def sound_of(path):
    """Each sample's time, and its level from -1 to 1."""
    times, levels = [], []
    with av.open(path) as container:
        resampler = av.AudioResampler("flt", "mono")
        for frame in container.decode(audio=0):
            start = times[-1][-1] if frame.time is None else frame.time
            times.append(start + np.arange(frame.samples) / frame.rate)
            levels += [part.to_ndarray()[0] for part in resampler.resample(frame)]
    return np.concatenate(times), np.concatenate(levels)


def sound_delays(path, count=None):
    """In seconds, from each flash to its beep. A stopped recording may end between the two."""
    bright = [frame.to_ndarray(format="gray").mean() > 200 for frame in frames_of(path)]
    times, levels = sound_of(path)
    loud = times[np.abs(levels) > 0.3]
    beeps, flashes = loud[np.diff(loud, prepend=-1) > 0.3], np.array(times_of(path))[bright]
    return list(beeps[:count] - flashes[:count])
