"""A shower: several layers of streaks, laid over a picture."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from jddn.arrays import Array
from jddn_training.synthesis import streaks
from jddn_training.synthesis.sampling import Random, Size, log_uniform, pick, smooth_field, tint


def shower(
    rng: Random, size: Size, layers: Sequence[Array], strength: float, widest: float = math.inf
) -> Array:
    """The opacity of layers that fall in about one direction, with drops up to `widest` pixels."""
    wind = float(np.clip(rng.normal(0, 0.3), -0.9, 0.9))
    # Most rain is a pixel or two wide; a large photo magnifies all of it.
    scale = log_uniform(rng, 1.5, 6) if rng.random() < (0.6 if min(size) > 1000 else 0.15) else 1.0
    scale = min(scale, max(1, widest / 4))
    kind = rng.random()
    if kind < 0.23:
        total: Array = strength * _receding(rng, size, wind, scale, widest)
    elif kind < 0.55:
        total = strength * _approaching(rng, size, wind, scale, widest)
    else:
        total = _assorted(rng, size, wind, scale, widest, layers, strength)
    if rng.random() < 0.25:
        width = min(scale**0.5 * log_uniform(rng, 2.5, 9), widest)
        length, count = width * log_uniform(rng, 1, 18), round(log_uniform(rng, 1, 8))
        layer = streaks.near(rng, size, wind, width, length, count)
        total = cv2.scaleAdd(layer, strength * log_uniform(rng, 0.2, 0.9), total)
    if rng.random() < 0.35:  # gusts, and shelter
        total *= np.maximum(1 + 0.5 * smooth_field(rng, size, 3), 0)
    return np.minimum(total, 1)


def _receding(rng: Random, size: Size, angle: float, scale: float, widest: float) -> Array:
    """Rain at every distance under one shutter: farther drops are shorter, fainter and denser."""
    length = scale * log_uniform(rng, 2.5, 30)
    opacity, cover = log_uniform(rng, 0.08, 0.45), log_uniform(rng, 0.15, 1.5)
    width = scale * log_uniform(rng, 0.7, 1.3)
    total: Array = 0.8 * opacity * streaks.curtain(rng, size, angle, width, max(length, 5))
    for _ in range(rng.integers(2, 5)):
        layer = streaks.drawn(rng, size, angle + rng.normal(0, 0.03), width, length, cover)
        if width > 2 and rng.random() < 0.6:
            layer = cv2.GaussianBlur(layer, (0, 0), width * rng.uniform(0.15, 0.4))
        total = cv2.scaleAdd(layer, opacity, total)
        closer = rng.uniform(1.4, 2)
        width, length, cover = width * closer, length * closer, cover / closer**2
        opacity *= rng.uniform(0.8, 1.5)
        if width > widest:
            break
    return total


def _approaching(rng: Random, size: Size, angle: float, scale: float, widest: float) -> Array:
    """Distinct drops right up to the lens, where they are wide, faint and out of focus."""
    width = scale**0.5 * log_uniform(rng, 1, 3)
    length = width * log_uniform(rng, 4, 30)
    opacity, cover = log_uniform(rng, 0.15, 0.8), log_uniform(rng, 0.01, 0.2)
    total: Array = np.zeros(size, np.float32)
    for _ in range(rng.integers(2, 6)):
        total = cv2.scaleAdd(streaks.bars(rng, size, angle, width, length, cover), opacity, total)
        closer = rng.uniform(1.5, 2.2)
        width, length = width * closer, length * closer**0.7
        opacity, cover = opacity * rng.uniform(0.65, 1.05), cover * rng.uniform(0.4, 1)
        if width > min(32, widest):
            break
    return total


def _assorted(
    rng: Random,
    size: Size,
    angle: float,
    scale: float,
    widest: float,
    layers: Sequence[Array],
    strength: float,
) -> Array:
    """One to three layers, each of its own kind."""
    total: Array = np.zeros(size, np.float32)
    for _ in range(rng.choice((1, 2, 3), p=(0.45, 0.4, 0.15))):
        layer = _layer(rng, size, angle + rng.normal(0, 0.05), scale, widest, layers)
        if rng.random() < 0.4:  # out of focus
            layer = cv2.GaussianBlur(layer, (0, 0), log_uniform(rng, 0.4, 1.3) * scale**0.5)
        total = cv2.scaleAdd(layer, strength * log_uniform(rng, 0.12, 0.8), total)
    return total


def _layer(
    rng: Random, size: Size, angle: float, scale: float, widest: float, layers: Sequence[Array]
) -> Array:
    kind = rng.random()
    if kind < 0.2 and layers:
        layer = pick(rng, layers)
        return streaks.borrowed(rng, size, angle / 2, scale * log_uniform(rng, 0.6, 1.5), layer)
    if kind < 0.58:
        width = scale * log_uniform(rng, 0.8, 2.6)
        return 0.8 * streaks.curtain(rng, size, angle, width, scale * log_uniform(rng, 7, 70))
    if kind < 0.65:  # frozen by a fast shutter
        width = min(scale**0.5 * log_uniform(rng, 1.3, 6), widest)
        length = width * rng.uniform(1.2, 2.5)
        return 1.4 * streaks.drawn(rng, size, angle, width, length, log_uniform(rng, 0.002, 0.1))
    if kind < 0.87:
        width, length = scale * log_uniform(rng, 1, 3), scale * log_uniform(rng, 5, 100)
        return streaks.drawn(rng, size, angle, width, length, log_uniform(rng, 0.01, 0.3))
    width = min(scale**0.5 * log_uniform(rng, 2, 9), widest)  # fat drops near the lens
    length = width * log_uniform(rng, 1.5, 16)
    return 1.4 * streaks.drawn(rng, size, angle, width, length, log_uniform(rng, 0.004, 0.16))


def lay_over(rng: Random, picture: Array, opacity: Array) -> Array:
    """Add the rain's light to a float picture, or let the drops cover it."""
    colour = tint(rng, rng.choice((0.0, 0.03, 0.12), p=(0.4, 0.5, 0.1)))
    light = cv2.merge([opacity * gain for gain in colour])
    if rng.random() < 0.42:
        return cv2.scaleAdd(light, 0.8, picture)
    # A drop shows the average of its surroundings, so against a bright sky it can be dark.
    brightness = 1.0 if rng.random() < 0.6 else rng.uniform(0.65, 1)
    return cv2.scaleAdd(light, brightness, picture * cv2.merge([1 - opacity] * 3))
