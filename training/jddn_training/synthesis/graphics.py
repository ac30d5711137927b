"""Dry pictures that are not ordinary photos: pages, screens, night skies, plain surfaces.

Each painter takes a uint8 picture, for its size and its colours, and gives a new one.
"""

import string

import cv2
import numpy as np

from jddn.arrays import Array, to_bytes
from jddn_training.synthesis.sampling import Random, log_uniform, pick, slanted, smooth_field, tint

_LETTERS = list(3 * string.ascii_lowercase + string.printable[:94] + "Il1|/" + 18 * " ")


def _colour(rng: Random, low: float = 0, high: float = 1) -> tuple[float, ...]:
    spread = rng.choice((0, 0.04, 0.3))
    return tuple(map(float, np.clip(255 * rng.uniform(low, high) * tint(rng, spread), 0, 255)))


def _filled(picture: Array, colour: tuple[float, ...]) -> Array:
    return np.full(picture.shape, colour, np.uint8)


def _paper_and_ink(rng: Random) -> tuple[tuple[float, ...], tuple[float, ...]]:
    light, dark = _colour(rng, 0.65, 1.25), _colour(rng, -0.15, 0.5)
    return (light, dark) if rng.random() < 0.6 else (dark, light)


def write(rng: Random, canvas: Array, ink: tuple[float, ...], lines: int, size: int = 0) -> None:
    height, width = canvas.shape[:2]
    size = size or round(log_uniform(rng, 6, 56))
    font, weight = cv2.FontFace(pick(rng, ("sans", "sans", "italic"))), int(rng.integers(200, 800))
    left, top = (int(rng.uniform(-0.4, 0.5) * n) for n in (width, height))
    step = round(size * rng.uniform(1, 1.8))
    for y in range(max(top, 0) + size // 2, height + size, step)[:lines]:
        words = "".join(rng.choice(_LETTERS, 1 + int(rng.uniform(1, 3) * width / size)))
        cv2.putText(canvas, words, (left, y), ink, font, size, weight)


def page(rng: Random, picture: Array) -> Array:
    paper, ink = _paper_and_ink(rng)
    canvas = _filled(picture, paper)
    write(rng, canvas, ink, lines=99)
    size = (canvas.shape[0], canvas.shape[1])
    if rng.random() < 0.5:  # photographed, or in a narrower face
        angle = rng.normal(0, 0.1) + np.pi / 2 * (rng.random() < 0.15)
        canvas = slanted(canvas, size, angle, (rng.uniform(0.7, 1.1), 1))
        shade = 1 + rng.uniform(0, 0.1) * smooth_field(rng, size, 2)
        canvas = to_bytes(canvas * shade[..., None] / 255)
    return canvas


def screen(rng: Random, picture: Array) -> Array:
    """Panels, rules, charts and labels."""
    paper, ink = _paper_and_ink(rng)
    canvas = _filled(picture, paper)
    extent = np.array(canvas.shape[1::-1])
    for _ in range(rng.integers(2, 14)):
        a, b = (tuple(map(int, rng.uniform(-0.2, 1.2, 2) * extent)) for _ in range(2))
        colour, thickness = pick(rng, (ink, _colour(rng))), int(rng.choice((1, 1, 2, 3)))
        match rng.integers(6):
            case 0:
                cv2.rectangle(canvas, a, b, _colour(rng), cv2.FILLED)
            case 1:
                cv2.rectangle(canvas, a, b, colour, thickness)
            case 2:
                cv2.circle(canvas, a, int(log_uniform(rng, 2, 60)), colour, thickness, cv2.LINE_AA)
            case 3:
                xs = np.arange(0, extent[0] + 40, log_uniform(rng, 2, 40))
                ys = a[1] + rng.normal(0, log_uniform(rng, 2, 30), len(xs))
                curve = np.column_stack([xs, ys]).astype(np.int32)
                cv2.polylines(canvas, [curve], False, colour, thickness, cv2.LINE_AA)
            case 4:
                step = int(rng.integers(6, 60))
                canvas[:, a[0] % step :: step] = canvas[a[1] % step :: step] = colour
            case _:
                write(rng, canvas, colour, lines=int(rng.integers(1, 5)))
    return canvas


def panels(rng: Random, picture: Array) -> Array:
    """Windows, cards and sheets in quiet colours, each with its own text."""
    paper, ink = _paper_and_ink(rng)
    canvas = _filled(picture, paper)
    for _ in range(rng.integers(2, 12)):
        top, left = (int(rng.uniform(0, 0.7) * n) for n in canvas.shape[:2])
        height, width = (1 + int(log_uniform(rng, 0.15, 1) * n) for n in canvas.shape[:2])
        place = canvas[top : top + height, left : left + width]
        card = _filled(place, tuple(np.clip(rng.normal(paper, 9) + rng.normal(-8, 16), 0, 255)))
        faded = tuple(map(float, np.add(ink, rng.uniform(0, 0.6) * np.subtract(paper, ink))))
        write(rng, card, faded, lines=int(rng.integers(12)), size=round(log_uniform(rng, 7, 32)))
        cv2.rectangle(card, (0, 0), card.shape[1::-1], faded, int(rng.integers(1, 4)))
        place[:] = card
    return canvas


def still_life(rng: Random, picture: Array) -> Array:
    """Smooth things of nearly one colour, each shaded, on a studio backdrop."""
    y, x = np.mgrid[-1 : 1 : picture.shape[0] * 1j, -1 : 1 : picture.shape[1] * 1j].astype("f4")
    shade = 1 + rng.normal(0, 0.08) * y + rng.normal(0, 0.04) * x
    sun = rng.normal((0, 0.12), 0.12)
    for _ in range(rng.integers(1, 7)):
        u, v = ((axis - rng.uniform(-0.9, 0.9)) / rng.uniform(0.15, 0.8) for axis in (x, y))
        squareness = pick(rng, (2, 2, 3, 8))
        outline = np.abs(u) ** squareness + np.abs(v) ** squareness
        shade *= 1 - rng.uniform(0, 0.4) / (1 + (u - 2 * sun[0]) ** 4 + (v - 0.5) ** 4)
        lit = rng.uniform(0.7, 1.15) - sun[0] * u - sun[1] * v - rng.uniform(0, 0.25) * outline
        shade = np.where(outline < 1, lit, shade)
    return to_bytes((shade[..., None] * _colour(rng, 0.5, 1) / 255).astype(np.float32))


def stripes(rng: Random, picture: Array) -> Array:
    """Blinds, railings, corrugated iron and bar codes, over the picture or alone."""
    size = (picture.shape[0], picture.shape[1])
    period = log_uniform(rng, 4, 40)
    phase = np.arange(2 * max(size)) / period
    if rng.random() < 0.3:
        wave = rng.random(int(3 * phase[-1]) + 1)[(3 * phase).astype(int)]
    else:
        wave = pick(rng, (phase % 1, 0.5 + 0.5 * np.sin(2 * np.pi * phase)))
    wave = np.clip((wave - rng.uniform(0.2, 0.85)) * log_uniform(rng, 1, 20) + 0.3, 0, 1)
    angle = rng.normal(0, pick(rng, (0, 0.1, 0.1, 0.6)))
    # Level bars cut what is behind them into short, upright dashes.
    turns = pick(rng, ([0.0], [np.pi / 2], [0.0, np.pi / 2]))
    opacity = np.maximum.reduce(
        [slanted(wave[None].astype(np.float32), size, angle + turn, (1, 1)) for turn in turns]
    )
    behind = picture if rng.random() < 0.7 else _filled(picture, _colour(rng))
    paint = _colour(rng, pick(rng, (0.1, 0.75)), 1.15)
    return cv2.blendLinear(_filled(picture, paint), behind, opacity, 1 - opacity)


def light_shafts(rng: Random, picture: Array) -> Array:
    """Sunlit strips of a facade, or reflections: as sheer as a streak, but much wider."""
    size = (picture.shape[0], picture.shape[1])
    places, profile = np.linspace(-1, 1, 2 * size[1]), np.zeros(2 * size[1])
    for _ in range(rng.integers(1, 3)):
        inside = 1 - np.abs(places - rng.uniform(-0.4, 0.4)) / log_uniform(rng, 0.08, 0.2)
        profile = np.maximum(profile, np.clip(inside * log_uniform(rng, 1.5, 20), 0, 1))
    cover = slanted(profile[None].astype(np.float32), size, rng.normal(0, 0.08), (1, 1))
    lit = cv2.addWeighted(picture, rng.uniform(0.4, 1.3), picture, 0, rng.uniform(50, 170))
    return cv2.blendLinear(lit, picture, cover, 1 - cover)


def night(rng: Random, picture: Array) -> Array:
    """Stars and distant lamps: round, unlike falling drops."""
    size = (picture.shape[0], picture.shape[1])
    glow = np.float32(log_uniform(rng, 0.01, 0.2)) * tint(rng, rng.choice((0.2, 0.9)))
    sky = glow * (1 + rng.uniform(0, 0.4) * smooth_field(rng, size, 3))[..., None]
    if rng.random() < 0.35:
        sky = sky + (picture / np.float32(255)) ** 3 * np.float32(rng.uniform(0.1, 0.6))
    density, radius = log_uniform(rng, 3e-4, 0.05), log_uniform(rng, 0.2, 0.9)
    for _ in range(rng.integers(1, 4)):
        count = rng.poisson(density * size[0] * size[1])
        points: Array = np.zeros((*size, 3), np.float32)
        colours = 1 + rng.normal(0, rng.choice((0, 0.08, 0.25)), (count, 3))
        brightness = rng.uniform(0.1, 1.1, (count, 1)) ** rng.uniform(0.5, 3)
        points[rng.integers(size[0], size=count), rng.integers(size[1], size=count)] = (
            colours * brightness
        )
        if rng.random() < 0.3:  # out of focus
            shape = pick(rng, (cv2.MORPH_ELLIPSE, cv2.MORPH_RECT))
            side = round(1 + 3 * radius)
            points = cv2.dilate(points, cv2.getStructuringElement(shape, (side, side)))
        else:
            points = cv2.GaussianBlur(points, (0, 0), radius) * max(1, 2 * np.pi * radius**2)
        sky = sky + points
        density, radius = density / 5, radius * 2
    return to_bytes(sky)


def dots(rng: Random, picture: Array) -> Array:
    """Pale specks of many sizes on a deep colour: a drawn sky, or spotted cloth."""
    canvas = _filled(picture, tuple(rng.uniform(0, 1, 3) ** 2 * log_uniform(rng, 15, 130)))
    largest, shades = log_uniform(rng, 0.6, 5), [_colour(rng, 0.35, 1.1) for _ in range(6)]
    count = round(canvas[..., 0].size * log_uniform(rng, 0.002, 0.03) / largest)
    spots = rng.random((count, 3)) ** (1, 1, rng.uniform(1, 4)) * (*canvas.shape[1::-1], largest)
    for n, (x, y, radius) in enumerate((16 * spots).astype(int).tolist()):
        cv2.circle(canvas, (x, y), radius, shades[n % 6], cv2.FILLED, cv2.LINE_AA, 4)
    return canvas


def plain(rng: Random, picture: Array) -> Array:
    """One colour or a gradient, perhaps with a soft subject or a label on it."""
    size = (picture.shape[0], picture.shape[1])
    y, x = np.mgrid[-1 : 1 : size[0] * 1j, -1 : 1 : size[1] * 1j].astype(np.float32)
    angle = pick(rng, (0, np.pi / 2, rng.uniform(0, np.pi)))
    ramps = (
        0 * x,
        0.5 + (x * np.cos(angle) + y * np.sin(angle)) * rng.uniform(0.3, 0.7),
        np.hypot(x - rng.normal(0, 0.3), y - rng.normal(0, 0.3)) * rng.uniform(0.4, 1),
        0.5 + 0.3 * smooth_field(rng, size, int(rng.integers(2, 9))),
    )
    ramp = np.clip(pick(rng, ramps), 0, 1).astype(np.float32)
    first, second = (_filled(picture, _colour(rng, 0.05, 1.05)) for _ in range(2))
    canvas = cv2.blendLinear(first, second, ramp, 1 - ramp)
    if rng.random() < 0.5:
        distance = np.hypot(*((v - rng.normal(0, 0.2)) / rng.uniform(0.2, 0.8) for v in (x, y)))
        cover = np.clip((1 - distance) * log_uniform(rng, 2, 40), 0, 1).astype(np.float32)
        grey = cv2.merge([cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)] * 3)
        contrast = rng.uniform(0.1, 0.8)
        subject = cv2.addWeighted(
            pick(rng, (grey, picture)),
            contrast,
            _filled(picture, _colour(rng, 0.3)),
            1 - contrast,
            0,
        )
        canvas = cv2.blendLinear(subject, canvas, cover, 1 - cover)
    if rng.random() < 0.25:
        write(rng, canvas, _colour(rng, -0.5, 1.5), lines=1)
    return canvas


def relief(rng: Random, picture: Array) -> Array:
    """Shapes in one matt material, lit from one side: plaster, china, snow, folded cloth."""
    size = (picture.shape[0], picture.shape[1])
    height = np.zeros(size, np.float32)
    for _ in range(rng.integers(1, 4)):
        field = smooth_field(rng, size, int(rng.integers(2, 7))) - rng.uniform(0, 1.2)
        height = np.maximum(height, np.maximum(field, 0) ** rng.uniform(0.4, 1))
    down, across = (cv2.Sobel(height, cv2.CV_32F, *order) for order in ((0, 1), (1, 0)))
    slope = np.tanh(max(size) / 60 * (down * rng.uniform(0, 1) + across * rng.normal(0, 0.7)))
    shadow = np.maximum(cv2.GaussianBlur(np.sign(height), (0, 0), 4) - np.sign(height), 0)
    shade = 1 + rng.uniform(0.08, 0.4) * slope - rng.uniform(0, 0.8) * shadow
    return to_bytes(shade[..., None] * np.array(_colour(rng, 0.45, 0.95), np.float32) / 255)


_SHARED = (page, page, screen, stripes, night, plain)
_PAINTERS = (*_SHARED, night, dots, dots, *[stripes] * 7, *[light_shafts] * 6)
_BROAD_PAINTERS = (*_SHARED, dots, panels, panels, panels, plain, relief, still_life, still_life)


def graphic(rng: Random, picture: Array, broad: bool) -> Array:
    """If `broad`, mostly of the kinds that look like mist, and seen as a whole."""
    size, zoom = picture.shape[1::-1], int(rng.choice((1, 2, 3))) if broad else 1
    painter = pick(rng, _BROAD_PAINTERS if broad else _PAINTERS)
    canvas = painter(rng, cv2.resize(picture, None, fx=zoom, fy=zoom))
    if broad and rng.random() < 0.4:  # pale
        canvas = cv2.addWeighted(
            canvas,
            kept := rng.uniform(0.25, 0.8),
            _filled(canvas, _colour(rng, 0.6, 1.1)),
            1 - kept,
            0,
        )
    if rng.random() < (0.6 if broad else 0.45):
        canvas = cv2.GaussianBlur(canvas, (0, 0), zoom * log_uniform(rng, 0.4, 2.2))
    return cv2.resize(canvas, size)
