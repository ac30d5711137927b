"""Things in photos that look like rain or mist, and that a derainer must not remove."""

import math
import string

import cv2
import numpy as np

from jddn.arrays import Array, to_bytes
from jddn_training.synthesis.sampling import (
    Random,
    Size,
    log_uniform,
    pick,
    slanted,
    smooth_field,
    tint,
)


def add_lookalike(rng: Random, picture: Array, broad: bool) -> Array:
    """Paint in something that looks like rain or (the only kind if `broad`) like mist."""
    size = (picture.shape[0], picture.shape[1])
    if rng.random() < (0.4 if broad else 0.15):
        return _road(rng, picture)
    if not broad and rng.random() < 0.3:
        return _markings(rng, picture)
    if not broad and rng.random() < 0.3:
        return _facade(rng, picture)
    if not broad and rng.random() < 0.35:
        return pick(rng, (_stretched, _stretched, _tiled))(rng, picture)
    painters = (
        (_wall, _sky) if broad else (_wall, _sky, _fence, _grain, _grass, _grass, _text, _poles)
    )
    colour, opacity = pick(rng, painters)(rng, size)
    paint = np.clip(np.broadcast_to(colour * 255, picture.shape), 0, 255).astype(np.uint8)
    return cv2.blendLinear(paint, picture, opacity, 1 - opacity)


def _markings(rng: Random, picture: Array) -> Array:
    """White detail on a strong colour, as on fins, feathers and petals. Only its shape tells."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    if rng.random() < 0.7:
        lines = pick(rng, (_fans, _barbs, _barbs))(rng, (grey.shape[0], grey.shape[1]))
    else:
        reach = np.ones((int(rng.choice((3, 5, 9))),) * 2, np.uint8)
        lines = cv2.morphologyEx(grey, pick(rng, (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT)), reach)
    brightest = np.float32(np.percentile(lines, 99) + 12)
    opacity = np.minimum(lines / brightest, 1) * np.float32(rng.uniform(0.35, 1))
    dye = rng.permutation([rng.uniform(0.8, 1.3), rng.uniform(0.4, 1), rng.uniform(0.2, 0.9)])
    ground = cv2.transform(picture, np.diag(dye))
    return cv2.blendLinear(
        np.full_like(picture, rng.integers(190, 256)), ground, opacity, 1 - opacity
    )


def _fans(rng: Random, size: Size) -> Array:
    """Spines, whiskers or fronds, which spread from a root."""
    lines = np.zeros(size, np.uint8)
    for _ in range(rng.integers(1, 6)):
        radius, gap = log_uniform(rng, 25, 160), log_uniform(rng, 4, 12)
        angles = rng.uniform(0, 7) + np.arange(0, rng.uniform(1, 6), gap / radius)
        reach = np.linspace(rng.uniform(0.1, 0.7), 1, 5) * rng.uniform(0.7, 1, (len(angles), 1))
        turn = angles[:, None] + rng.normal(0, 0.4) * reach
        rays = radius * reach[..., None] * np.dstack([np.cos(turn), np.sin(turn)])
        points = (16 * (rays + rng.random(2) * size[::-1])).astype(np.int32)
        level = (rng.uniform(120, 255),)
        cv2.polylines(lines, list(points), False, level, 1, cv2.LINE_AA, 4)
    return cv2.GaussianBlur(lines, (0, 0), log_uniform(rng, 0.3, 1.2))


def _barbs(rng: Random, size: Size) -> Array:
    """Curved rows of short strokes that bend and taper, as on plumage, scales and flower heads."""
    lines, along = np.zeros((3 * size[0], 3 * size[1]), np.uint8), np.linspace(0, 1, 6)
    for _ in range(math.ceil(size[0] * size[1] / log_uniform(rng, 1500, 8000))):
        middle, heading = rng.random(2) @ (size[1], 1j * size[0]), rng.normal(np.pi / 2, 0.7)
        length, width = log_uniform(rng, 6, 30), log_uniform(rng, 0.8, 3)
        count, rows = rng.integers(4, 20), rng.integers(1, 5)
        across = (np.arange(count) - count / 2) * width * rng.uniform(2, 5)
        across = across + rng.normal(0, 0.6 * width, (rows, count))
        down = (np.arange(rows)[:, None] + rng.normal(-rows / 2, 0.15, across.shape)) * length * 1.3
        radius = log_uniform(rng, 20, 120)
        turn = np.exp(1j * (heading + across / radius)).reshape(-1, 1)
        roots = middle + (radius + down).reshape(-1, 1) * turn - radius * np.exp(1j * heading)
        turn = turn * np.exp(1j * (rng.normal(0, 0.4) + rng.normal(0, 0.1, turn.shape)))
        spine = length * rng.uniform(0.6, 1.1, turn.shape) * along
        spine = spine * np.exp(1j * rng.normal(0, 0.35) * along**2)
        edge = 0.5j * width * np.sin(np.pi * along ** log_uniform(rng, 0.4, 2.5))
        outlines = roots + turn * np.hstack([spine + edge, (spine - edge)[:, ::-1]])
        points = (3 * np.dstack([outlines.real, outlines.imag])).astype(np.int32)
        cv2.fillPoly(lines, list(points), (rng.uniform(120, 255),))
    small = cv2.resize(lines, size[::-1], interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(small, (0, 0), log_uniform(rng, 0.3, 0.8))


def _stretched(rng: Random, picture: Array) -> Array:
    """Drawn out, any texture becomes fibres such as fur, bark or reeds, in natural colours."""
    size = (picture.shape[0], picture.shape[1])
    return slanted(picture, size, rng.normal(0, 0.25), (1, rng.uniform(2, 5)))


def _tiled(rng: Random, picture: Array) -> Array:
    """Shrunk and repeated, a picture becomes a pattern such as a facade, brickwork or cloth."""
    size = (picture.shape[0], picture.shape[1])
    cell = cv2.resize(picture, [round(log_uniform(rng, 2, 24)) for _ in size])
    angle = rng.normal(0, rng.choice((0.05, 0.6)))
    pattern = slanted(cell, size, angle, (rng.uniform(0.9, 1.5), rng.uniform(0.9, 1.5)))
    opacity = _panel(rng, size) * np.float32(rng.uniform(0.5, 1))
    return cv2.blendLinear(pattern, picture, opacity, 1 - opacity)


def _facade(rng: Random, picture: Array) -> Array:
    """A pale wall with ribs, columns or rows of windows: bright with dark gaps, like dense rain."""
    size = (picture.shape[0], picture.shape[1])
    across, storey = int(rng.integers(3, 12)), int(rng.integers(3, 30))
    gaps = np.zeros((storey, across, 1), np.float32)
    gaps[: pick(rng, (storey, storey, rng.integers(2, storey))), : rng.integers(1, across)] = 1
    gaps = np.tile(gaps, (1, 8, 1)) * rng.uniform(0.7, 1, (1, 8 * across, 1)).astype(np.float32)
    zoom = log_uniform(rng, 0.7, 1.6)
    pattern = slanted(gaps, size, rng.normal(0, rng.choice((0.02, 0.15))), (zoom, zoom))
    depth = rng.uniform(0.2, 0.9) * (1 + 0.25 * smooth_field(rng, size, 6))
    shade = (1 - depth * cv2.GaussianBlur(pattern, (0, 0), 0.5)) * (
        1 + 0.07 * smooth_field(rng, size, 5)
    )
    wall = to_bytes(shade[..., None] * _paint(rng, low=0.5) * 1.1)
    opacity = np.maximum(_panel(rng, size), rng.random() < 0.4) * np.float32(rng.uniform(0.75, 1))
    return cv2.blendLinear(wall, picture, opacity, 1 - opacity)


def _road(rng: Random, picture: Array) -> Array:
    """Lanes in perspective, with solid and dashed markings."""
    size = (picture.shape[0], picture.shape[1])
    y, x = np.mgrid[0 : 1 : size[0] * 1j, 0 : 1 : size[1] * 1j].astype(np.float32)
    nearness = np.maximum(y + log_uniform(rng, 0.1, 3) - 0.4, 1e-3)
    nearness /= nearness.max()
    lane = np.float32(log_uniform(rng, 0.2, 1.3)) * nearness
    bend = rng.normal(0, 0.5) * (y - 0.5) + rng.normal(0, 0.2) * (1 - y) ** 3
    across = (x - np.float32(rng.uniform(0.1, 0.9)) - bend) / lane
    edges = -rng.integers(1, 3), rng.integers(0, 3)
    line, dash = (
        np.rint(across),
        log_uniform(rng, 0.8, 8) / nearness / (1 / np.median(nearness) - 0.9),
    )
    solid = (line <= edges[0]) | (line >= edges[1]) & (rng.random() < 0.6)
    drawn = solid | ((dash + rng.random() * line) % 1 < rng.uniform(0.25, 0.7))
    pixels = lane * size[1]
    paint = drawn * np.clip(
        (log_uniform(rng, 0.008, 0.04) - abs(across - line)) * pixels + 0.5, 0, 1
    )
    cover = np.clip((np.minimum(across - edges[0], edges[1] - across) + 0.15) * pixels, 0, 1)
    wear = sum(rng.uniform(0, 0.05) * smooth_field(rng, size, cells) for cells in (3, 12, 48))
    asphalt = rng.uniform(0.15, 0.8) * (1 + wear + rng.normal(0, 0.15) * (y - 0.5))
    level = asphalt + (rng.uniform(0.8, 1.05) - asphalt) * paint * rng.uniform(0.4, 1)
    soft = cv2.GaussianBlur(level.astype(np.float32), (0, 0), log_uniform(rng, 0.3, 1.2))
    cover = (cover * (nearness > 0.03)).astype(np.float32)
    return cv2.blendLinear(to_bytes(soft[..., None] * tint(rng, 0.03)), picture, cover, 1 - cover)


def _poles(rng: Random, size: Size) -> tuple[Array, Array]:
    """Masts, stems and cables: opaque, and longer than a streak of their width."""
    mask = np.zeros(size, np.uint8)
    for _ in range(rng.integers(1, 6)):
        foot = rng.uniform((0, 0.7), (1, 1.2)) * size[::-1]
        top = foot - size[0] * rng.uniform(0.6, 1.4) * np.array([rng.normal(0, 0.25), 1])
        ends = [np.array([foot, top], np.int32)]
        cv2.polylines(mask, ends, False, (255,), round(log_uniform(rng, 1, 9)), cv2.LINE_AA)
    soft = cv2.GaussianBlur(mask / np.float32(255), (0, 0), log_uniform(rng, 0.3, 1.5))
    return _paint(rng, low=0.5), soft


def _paint(rng: Random, low: float = 0.15) -> Array:
    return rng.uniform(low, 0.95) * tint(rng, rng.choice((0.02, 0.15)))


def _panel(rng: Random, size: Size) -> Array:
    mask = np.zeros(size, np.float32)
    top, left = (int(rng.uniform(0, 0.5) * n) for n in size)
    height, width = (math.ceil(rng.uniform(0.35, 0.8) * n) for n in size)
    mask[top : top + height, left : left + width] = 1
    return mask


def _wall(rng: Random, size: Size) -> tuple[Array, Array]:
    """A dull wall that fills the picture, but for a few windows onto the photo."""
    mask = np.ones(size, np.float32)
    for _ in range(rng.integers(1, 5)):
        top, left = (rng.integers(n) for n in size)
        height, width = (math.ceil(log_uniform(rng, 0.05, 0.6) * n) for n in size)
        mask[top : top + height, left : left + width] = 0
    stains = 0.04 * smooth_field(rng, size, 4) + 0.015 * smooth_field(rng, size, 24)
    return (1 + stains)[..., None] * _paint(rng), mask


def _sky(rng: Random, size: Size) -> tuple[Array, Array]:
    height = np.linspace(0, 1, size[0], dtype=np.float32)[:, None]
    skyline = rng.uniform(0.15, 0.8) + 0.06 * smooth_field(rng, (1, size[1]), 12)
    clouds = 1 + rng.uniform(0, 0.08) * smooth_field(rng, size, 5)
    grey = rng.uniform(0.55, 1) * tint(rng, 0.03)
    return clouds[..., None] * grey, np.clip((skyline - height) * size[0], 0, 1)


def _fence(rng: Random, size: Size) -> tuple[Array, Array]:
    period = int(rng.integers(4, 24))
    bars = np.zeros((period, period), np.float32)
    bars[:, : rng.integers(1, period // 3 + 1)] = 1
    angle = rng.normal(0, 0.06)
    if rng.random() < 0.3:  # chain link
        bars, angle = np.maximum(bars, bars.T), rng.uniform(0, 1.5)
    zoom = rng.uniform(0.9, 1.5)
    return _paint(rng), slanted(bars, size, angle, (zoom, zoom)) * _panel(rng, size)


def _grain(rng: Random, size: Size) -> tuple[Array, Array]:
    """Planks: long fibres, darker rather than lighter, that end where the wood ends."""
    fibres = rng.random((12, 256), np.float32) ** 3 * 0.6 + rng.random(256, np.float32) ** 5
    zoom = (rng.uniform(1, 3), rng.uniform(25, 90))
    shade = 1 - rng.uniform(0.15, 0.5) * slanted(fibres, size, rng.normal(0, 0.05), zoom)
    wood = rng.uniform(0.3, 0.9) * np.array([1, 0.75, 0.5], np.float32) ** rng.uniform(0.2, 1.5)
    return shade[..., None] * wood, _panel(rng, size)


def _grass(rng: Random, size: Size) -> tuple[Array, Array]:
    """From a few stalks to a meadow: lit and shaded blades, each leaning its own way."""
    density, length = log_uniform(rng, 0.15, 4), log_uniform(rng, 12, 80)
    count = math.ceil(density * size[0] * size[1] / length)
    roots = rng.uniform((0, rng.uniform(-0.3, 0.3)), (1, 1.3), (count, 1, 2)) * size[::-1]
    reach = np.linspace(0, 1, 4)[None, :, None]
    disorder = log_uniform(rng, 0.06, 0.35)
    lean = rng.normal((rng.normal(0, 0.15), -1), (disorder, 0.3), (count, 1, 2))
    bend = rng.normal(0, disorder, (count, 1, 2))
    blades = (roots + length * (lean * reach + bend * reach**2)).astype(np.int32)
    lighting = np.zeros(size, np.uint8)
    groups = np.split(blades, [round(count * share) for share in (0.4, 0.67, 0.84, 0.94)])
    for group, level in zip(groups, np.linspace(rng.uniform(40, 140), 255, 5), strict=True):
        cv2.polylines(lighting, list(group), False, (level,), int(rng.choice((1, 1, 1, 2))))
    focus = log_uniform(rng, 0.5, 1.8)
    lit = cv2.GaussianBlur(lighting.astype(np.float32) / 255, (0, 0), focus)
    cover = cv2.GaussianBlur((lighting > 0).astype(np.float32), (0, 0), focus)
    # Sunlit blades are paler as well as brighter, which is what makes them look like rain.
    shade = rng.uniform((0.02, 0.12, 0), (0.25, 0.35, 0.08))
    sun = np.array([rng.uniform(0.6, 1.1), 1, rng.uniform(0.3, 0.75)]) * rng.uniform(0.6, 0.95)
    level = lit / (cover + 1e-3)
    if is_meadow := density > 0.5:  # more of it shows between the blades, out of focus
        behind = cv2.GaussianBlur(np.roll(lit, size[1] // 2, 1), (0, 0), rng.uniform(1, 4))
        level = lit + (1 - cover) * (rng.uniform(0, 0.4) + behind * rng.uniform(0.3, 0.8))
    gloss = lit**2 * np.clip(smooth_field(rng, size, 12), 0, 1.5) * rng.uniform(0, 0.6)
    colour = shade + (sun - shade) * level[..., None]
    return colour + (1 - colour) * gloss[..., None], np.maximum(cover, float(is_meadow))


def _text(rng: Random, size: Size) -> tuple[Array, Array]:
    mask = np.zeros(size, np.uint8)
    scale = log_uniform(rng, 0.35, 1.5)
    left, top = (int(rng.uniform(0, 0.6) * n) for n in size[::-1])
    letters = list(string.ascii_letters + string.digits + "Il1/|:  ")
    for line in range(rng.integers(1, 6)):
        words = "".join(rng.choice(letters, rng.integers(4, 24)))
        corner = (left, top + round(32 * scale * line))
        cv2.putText(mask, words, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, (255,), 1, cv2.LINE_AA)
    return _paint(rng, low=0.7), mask.astype(np.float32) / 255
