"""Single layers of rain: float32 maps, 0 where dry and about 1 on a full-strength streak."""

import math

import cv2
import numpy as np

from jddn.arrays import Array
from jddn_training.synthesis.sampling import Random, Size, log_uniform, slanted


def drawn(
    rng: Random, size: Size, angle: float, width: float, length: float, cover: float
) -> Array:
    """Separate drops, each with its own length, slant, brightness and glints."""
    # Wide streaks are drawn thin on a small canvas, so the cost does not grow with width.
    zoom = max(1.0, width / 1.5)
    rows, columns = (math.ceil(side / zoom) + 2 for side in size)
    span = max(2, round(length / zoom))
    count = rng.poisson(cover * rows * columns / (span * 1.5))

    def per_drop(low: float, high: float) -> Array:
        return rng.uniform(low, high, (count, 1)).astype(np.float32)

    step = np.arange(span, dtype=np.float32)
    along = np.minimum((step + 0.5) / (span * per_drop(rng.uniform(0.3, 0.9), 1)), 1)
    weight = np.minimum(along * (1 - along) * log_uniform(rng, 4, 30), 1)
    weight *= 1 + rng.uniform(0, 0.6) * np.sin(step * per_drop(0.1, 1.2) + per_drop(0, 7))
    weight *= per_drop(0.3, 1) ** rng.uniform(0.3, 2.5)
    spread = log_uniform(rng, 0.005, 0.15)
    x = per_drop(0, columns) + step * np.tan(angle + per_drop(-spread, spread))
    y = (per_drop(0, rows) + step).astype(np.int32) % rows
    layer = splat((rows, columns), y, x, weight)
    if zoom > 1:
        layer = cv2.resize(layer, size[::-1], interpolation=cv2.INTER_CUBIC)
        if rng.random() < 0.5:  # in focus: a flat top and hard edges
            layer = np.minimum(layer * 2 - 0.15, rng.uniform(0.7, 1.2))
    return np.maximum(layer[: size[0], : size[1]], 0)


def near(rng: Random, size: Size, angle: float, width: float, length: float, count: int) -> Array:
    """A few drops close to the lens: even bars with blunt ends, each with its own focus."""
    layer = np.zeros(size, np.float32)
    for _ in range(count):
        closeness = log_uniform(rng, 0.5, 1.4)
        lean = angle + rng.normal(0, 0.04)
        middle = rng.uniform(-0.1, 1.1, 2) * size[::-1]
        reach = np.array([math.sin(lean), math.cos(lean)]) * closeness * length / 2
        ends = np.array([middle - reach, middle + reach]) * 16  # in sixteenths of a pixel
        bar = np.zeros(size, np.uint8)
        thickness = max(1, round(closeness * width) - 1)
        cv2.polylines(bar, [ends.astype(np.int32)], False, (255,), thickness, cv2.LINE_AA, 4)
        bar_light = cv2.GaussianBlur(bar, (0, 0), log_uniform(rng, 0.4, 0.7 + thickness / 4))
        layer += bar_light * np.float32(rng.uniform(0.3, 1) / 255)
    return layer


def bars(rng: Random, size: Size, angle: float, width: float, length: float, cover: float) -> Array:
    """Many drops at about one distance: even bars with blunt ends."""
    zoom = max(1.0, width / 4)  # wide ones are drawn on a small canvas
    rows, columns = (math.ceil(side / zoom) for side in size)
    width, length = width / zoom, length / zoom
    count = rng.poisson(cover * rows * (columns + length) / (width * length) * (1 + length / rows))
    middles = rng.uniform(-length / 2, (columns + length / 2, rows + length / 2), (count, 2))
    leans = angle + rng.normal(0, log_uniform(rng, 0.01, 0.1), count)
    reach = np.column_stack([np.sin(leans), np.cos(leans)]) * rng.uniform(0.3, 0.7, (count, 1))
    ends = 16 * np.stack([middles - length * reach, middles + length * reach], 1)
    canvas = np.zeros((rows, columns), np.uint8)
    levels = np.linspace(rng.uniform(60, 200), 255, 4)
    for group, level in zip(np.array_split(ends.astype(np.int32), 4), levels, strict=True):
        thickness = max(1, round(width * rng.uniform(0.7, 1.2) - 0.5))
        cv2.polylines(canvas, list(group), False, (level,), thickness, cv2.LINE_AA, 4)
    layer = cv2.GaussianBlur(
        canvas / np.float32(255), (0, 0), log_uniform(rng, 0.25, 0.4 + width / 4)
    )
    return cv2.resize(layer, size[::-1])


def splat(size: Size, y: Array, x: Array, weight: Array) -> Array:
    """Sum weighted points onto a map, each shared between the two columns beside it."""
    left = np.floor(x)
    right_share = (x - left) * weight
    total = np.zeros(size[0] * size[1], np.float32)
    for column, share in ((left, weight - right_share), (left + 1, right_share)):
        index = y * size[1] + column.astype(np.int32) % size[1]
        np.add.at(total, index.ravel(), share.astype(np.float32).ravel())
    return total.reshape(size)


def curtain(rng: Random, size: Size, angle: float, width: float, length: float) -> Array:
    """Rain too dense to tell drop from drop: noise, smeared along its fall."""
    taps = min(int(length), int(rng.integers(5, 14)))
    zoom = (width, length / taps)
    diagonal = math.hypot(*size)
    noise = rng.random((int(diagonal / zoom[1]) + taps, int(diagonal / zoom[0]) + 2), np.float32)
    density = log_uniform(rng, 0.08, 6) / taps
    drops = np.maximum(noise - (1 - density), 0) / density
    layer: Array = cv2.blur(drops, (1, taps))
    if rng.random() < 0.5:
        layer = cv2.blur(layer, (1, int(rng.integers(2, taps + 1))))
    # Raising the black level leaves the bright cores, as photo editors' rain has them.
    layer = np.maximum(layer - float(layer.mean()) * rng.uniform(0, 1.3), 0)
    layer /= float(layer.mean() + 3.5 * layer.std()) + 1e-6
    return slanted(layer, size, angle, zoom)


def borrowed(rng: Random, size: Size, angle: float, scale: float, layer: Array) -> Array:
    """A ready-made uint8 layer, moved, turned and resized."""
    moved = np.roll(layer, (rng.integers(layer.shape[0]), rng.integers(layer.shape[1])), (0, 1))
    zoom = (scale * rng.choice((-1, 1)), scale * log_uniform(rng, 0.6, 1.6))
    return slanted(moved, size, angle, zoom).astype(np.float32) / 160


def by_area(rng: Random, size: Size, angle: float, low: int, high: int) -> Array:
    """Streaks that each cover more than `low` and at most `high` pixels (SMRNet, section 5.1)."""
    layer = np.zeros(size, np.float32)
    cover = rng.uniform(0.02, 0.09)
    for _ in range(max(1, round(cover * layer.size / ((low + high) / 2)))):
        streak = streak_of_area(rng, low, high)
        rows = np.arange(len(streak))
        y = rng.integers(-len(rows), size[0]) + rows
        x = (rng.uniform(0, size[1]) + rows * math.tan(angle)).astype(int)[:, None]
        x = x + np.arange(streak.shape[1])
        inside = (y >= 0) & (y < size[0])
        layer[y[inside, None], x[inside] % size[1]] += streak[inside]
    return layer


def streak_of_area(rng: Random, low: int, high: int) -> Array:
    """Upright. Slanting shifts whole rows, which keeps the area."""
    width = int(rng.integers(1, 3)) + round(math.sqrt(low) / 7)
    length = rng.integers(max(low // width + 1, 6), high // width + 1)
    profile = np.outer(np.hanning(length + 2)[1:-1] ** 0.4, np.hanning(width + 2)[1:-1])
    return profile * rng.uniform(0.15, 0.55)
