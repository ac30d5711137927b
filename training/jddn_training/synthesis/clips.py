"""Rain over a dry clip, and what a video camera then does to it."""

from collections.abc import Callable, Sequence
from fractions import Fraction

import cv2
import numpy as np

from jddn.arrays import Array, to_bytes
from jddn.cli.common import needs_extra
from jddn_training.synthesis import footage, rain, streaks
from jddn_training.synthesis.footage import Frames
from jddn_training.synthesis.presets import Preset
from jddn_training.synthesis.sampling import Random, log_uniform, pick, smooth_field
from jddn_training.synthesis.scene import Scene

_SHOWERS = 1000
_RENEWED = 0.1
_SHOWER_SIDE = 288


class Showers:
    """Rain is slow to render, so showers are kept a while, and each frame sees another part."""

    def __init__(self, layers: Sequence[Array] = (), real: Sequence[Array] = ()) -> None:
        self._layers, self._real = layers, real
        self._rendered: dict[int, Array] = {}

    def draw(self, rng: Random, side: int, count: int, strength: float) -> Frames:
        """The rain's opacity in each frame."""
        if self._real and rng.random() < 0.15:
            shower, gain = pick(rng, self._real), log_uniform(rng, 1, 3)
        else:
            number, renew = int(rng.integers(_SHOWERS)), rng.random() < _RENEWED
            if renew or number not in self._rendered:
                self._rendered[number] = self._render(rng)
            shower, gain = self._rendered[number], log_uniform(rng, 0.5, 1.2)
        if (margin := 2 * side - min(shower.shape)) > 0:
            shower = cv2.copyMakeBorder(shower, 0, margin, 0, margin, cv2.BORDER_WRAP)
        scale = np.float32(strength * gain / 255)
        corners = rng.integers(np.array(shower.shape) - side, size=(count, 2))
        return [shower[y : y + side, x : x + side] * scale for y, x in corners]

    def _render(self, rng: Random) -> Array:
        size = (_SHOWER_SIDE, _SHOWER_SIDE)
        if rng.random() < 0.6:
            return to_bytes(rain.shower(rng, size, self._layers, 1.0))
        # Separate streaks at many distances, as a video camera's long shutter draws them.
        angle, opacity = rng.normal(0, 0.22), log_uniform(rng, 0.15, 0.55)
        length, cover = log_uniform(rng, 8, 30), log_uniform(rng, 0.02, 0.2)
        total = opacity * streaks.near(rng, size, angle, rng.uniform(3, 8), 4 * length, 3)
        for nearness in (1, 1.5, 2.3):
            layer = streaks.drawn(rng, size, angle, nearness, length * nearness, cover / nearness)
            layer = cv2.GaussianBlur(np.minimum(1.5 * layer, 1), (0, 0), rng.uniform(0.3, 0.8))
            total += layer * opacity * rng.uniform(0.6, 1.3)
        return to_bytes(total)


def furnish(rng: Random, frames: Frames, photo: Callable[[], Array]) -> None:
    """Add movers, a clock, and another exposure."""
    for _ in range(rng.choice(3, p=(0.45, 0.42, 0.13))):
        footage.add_mover(rng, frames, photo())
    gain = log_uniform(rng, 0.35, 1.15) if rng.random() < 0.4 else 1.0
    lift = rng.uniform(0, max(0, 1 - gain)) * (rng.random() < 0.6)
    flicker = log_uniform(rng, 0.003, 0.06) * (rng.random() < 0.2)
    for frame in frames:
        frame *= gain * (1 + rng.normal(0, flicker))
        frame += lift
    if rng.random() < 0.35:
        footage.add_balls(rng, frames)
    if rng.random() < 0.12:
        footage.add_clock(rng, frames)


def frame_order(rng: Random, count: int) -> Array:
    """Some clips show each frame twice, as after a change of frame rate."""
    order = np.arange(count)
    return np.asarray((order + rng.integers(2)) // 2) if rng.random() < 0.3 else order


def rain_on(rng: Random, frames: Frames, showers: Showers, preset: Preset) -> Scene:
    side, raining = len(frames[0]), rng.random() < preset.rain
    views = [frames]
    if raining:
        opacities = showers.draw(rng, side, len(frames), preset.strength)
        covers, light = rng.random() < 0.7, pick(rng, (1.0, rng.uniform(0.65, 1)))
        views.append([f + o * (light - f * covers) for f, o in zip(frames, opacities, strict=True)])
        if rng.random() < 0.55:
            views[1] = list(views[1] + _shimmer(rng, side, len(frames)))
    if rng.random() < 0.2:  # sharpened, which gives streaks dark edges
        radius = log_uniform(rng, 0.6, 2)
        amount = rng.uniform(0.3, 1.2) / radius
        views = [[f + amount * (f - cv2.GaussianBlur(f, (0, 0), radius)) for f in v] for v in views]
    if rng.random() < 0.4:
        noise = rng.standard_normal((len(frames), side, side), np.float32)
        noise *= log_uniform(rng, 0.002, 0.015)
        # Mostly shared, so that it stays. But in rain it cannot be told from distant drops.
        first = int(raining and rng.random() < 0.7)
        views[first:] = [list(view + noise) for view in views[first:]]
    order = frame_order(rng, len(frames))
    clean, rainy = ([to_bytes(view[n]) for n in order] for view in (views[0], views[-1]))
    storage = rng.random()
    if storage < 0.3:
        rainy = _through_h264(rainy, int(rng.integers(16, 31)))
    elif storage < 0.6:  # both, so that blocks with no rain in them are to stay as they are
        quality = int(rng.triangular(60, 92, 98))
        clean, rainy = (_through_jpeg(view, quality) for view in (clean, rainy))
    # In a dry clip the compression is part of what must be left alone.
    return Scene(np.dstack(rainy), np.dstack(clean if raining else rainy))


def _shimmer(rng: Random, side: int, count: int) -> Array:
    """Splashes, ripples and drops too far to see: patchy, and dark as often as bright."""
    grain = log_uniform(rng, 1, 3) * np.array([log_uniform(rng, 0.7, 3), 1])
    coarse = rng.standard_normal((int(side / grain[1]), int(side / grain[0]), count), np.float32)
    coarse *= np.abs(coarse) ** np.float32(rng.uniform(0, 1.5))
    coarse += np.float32(rng.uniform(0, 1)) * np.roll(coarse, 1, 2)  # a ripple outlasts a frame
    coarse *= log_uniform(rng, 0.006, 0.035) / coarse.std()
    patches = np.maximum(1 + 0.7 * smooth_field(rng, (side, side), 3), 0)
    return np.asarray(np.moveaxis(cv2.resize(coarse, (side, side)), 2, 0) * patches)


def _through_jpeg(frames: list[Array], quality: int) -> list[Array]:
    files = (cv2.imencode(".jpg", f, [cv2.IMWRITE_JPEG_QUALITY, quality])[1] for f in frames)
    return [np.asarray(cv2.imdecode(file, cv2.IMREAD_GRAYSCALE)) for file in files]


def _through_h264(frames: list[Array], quantiser: int) -> list[Array]:
    with needs_extra("video"):
        import av
    encoder = av.VideoCodecContext.create("libx264", "w")
    decoder = av.VideoCodecContext.create("h264", "r")
    assert isinstance(encoder, av.VideoCodecContext) and isinstance(decoder, av.VideoCodecContext)
    encoder.height, encoder.width = frames[0].shape
    encoder.pix_fmt, encoder.time_base = "gray", Fraction(1, 25)
    encoder.options = {"preset": "superfast", "qp": str(quantiser)}
    encoder.thread_count = decoder.thread_count = 1
    pictures = [av.VideoFrame.from_ndarray(frame, "gray") for frame in frames]
    packets = [packet for picture in (*pictures, None) for packet in encoder.encode(picture)]
    planes = [frame.planes[0] for packet in (*packets, None) for frame in decoder.decode(packet)]
    return [np.frombuffer(p, np.uint8).reshape(p.height, -1)[:, : p.width] for p in planes]
