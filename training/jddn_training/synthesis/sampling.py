"""Random quantities that several parts of the renderer draw."""

import math
from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np

from jddn.arrays import Array

T = TypeVar("T")
Random = np.random.Generator
Size = tuple[int, int]
"""Height and width."""


def pick[T](rng: Random, items: Sequence[T]) -> T:
    return items[int(rng.integers(len(items)))]


def log_uniform(rng: Random, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def smooth_field(rng: Random, size: Size, cells: int) -> Array:
    """Noise of about unit strength with `cells` bumps along each side."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    rounded = cv2.resize(coarse, (8 * cells, 8 * cells), interpolation=cv2.INTER_CUBIC)
    return cv2.resize(rounded, size[::-1])


def tint(rng: Random, spread: float) -> Array:
    """RGB gains near 1, mostly along the warm-to-cold axis of daylight."""
    warmth = rng.normal(0, spread) * np.array([1, 0, -1])
    return np.asarray(1 + warmth + rng.normal(0, spread / 3, 3), np.float32)


def slanted(canvas: Array, size: Size, angle: float, zoom: tuple[float, float]) -> Array:
    """A view of the middle of `canvas`, enlarged by `zoom` (across, along) and then turned."""
    cos, sin = math.cos(angle), math.sin(angle)
    linear = np.array([[cos, -sin], [sin, cos]]) / np.array(zoom)[:, None]
    offset = np.array(canvas.shape[1::-1]) / 2 - linear @ (np.array(size[::-1]) / 2)
    return cv2.warpAffine(
        canvas,
        np.column_stack([linear, offset]),
        size[::-1],
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_WRAP,
    )
