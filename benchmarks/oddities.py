"""Dry pictures that look like rain or mist. They share no painter, font or photo with training."""

from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from skimage import data

from jddn.arrays import Array, to_bytes
from jddn.media.pictures import read_rgb

type Random = np.random.Generator

_EACH_KIND = 40
_FONTS = ("DejaVuSans", "DejaVuSerif", "DejaVuSansMono", "DejaVuSerif-Bold", None)
_SUBJECTS = ("brick", "camera", "cell", "clock_motion", "coins", "gravel", "moon", "page", "text")
_SCENES = ("astronaut.png", "chelsea.png", "coffee.png", "ihc.png", "retina.jpg", "rocket.jpg")


def _bundled(name: str) -> Array:
    return read_rgb(Path(data.__file__).with_name(name))


def _size(rng: Random) -> tuple[int, int]:
    width = round(np.exp(rng.uniform(np.log(160), np.log(1000))))
    return width, round(width * rng.uniform(0.55, 1.3))


def _rgb(rng: Random, low: int, high: int) -> tuple[int, ...]:
    cast = rng.integers(-25, 26, 3) * rng.integers(2)
    return tuple(np.clip(rng.integers(low, high) + cast, 0, 255).tolist())


def _font(rng: Random, size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    name = _FONTS[rng.integers(len(_FONTS))]
    return ImageFont.truetype(f"{name}.ttf", size) if name else ImageFont.load_default(size)


def _prose(rng: Random, words: int) -> str:
    vocabulary = (np.linalg.svd.__doc__ or "").split()
    start = rng.integers(len(vocabulary) - words)
    return " ".join(vocabulary[start : start + words])


def _focused(rng: Random, image: Image.Image) -> Array:
    radius = float(rng.choice((0, 0, 0.6, 1, 1.8)))
    return np.asarray(image.filter(ImageFilter.GaussianBlur(radius)))


def _page(rng: Random) -> Array:
    colours = [_rgb(rng, 215, 300), _rgb(rng, -30, 90)][:: rng.choice((1, 1, -1))]
    image = Image.new("RGB", _size(rng), colours[0])
    size = int(rng.choice((8, 10, 12, 14, 18, 24, 36, 60)))
    font = _font(rng, size)
    for y in range(size, image.height - size, round(1.4 * size)):
        ImageDraw.Draw(image).text((2 * size, y), _prose(rng, 30), colours[1], font)
    return _focused(rng, image.rotate(rng.choice((0, 0, 2, -6)), Image.Resampling.BICUBIC))


def _screenshot(rng: Random) -> Array:
    dark = rng.random() < 0.4
    ground, ink = ((15, 70), (170, 256)) if dark else ((205, 270), (0, 130))
    image = Image.new("RGB", _size(rng), _rgb(rng, *ground))
    draw, font = ImageDraw.Draw(image), _font(rng, int(rng.integers(9, 17)))
    for _ in range(rng.integers(3, 12)):
        x, y = (rng.random(2) * image.size * 0.8).tolist()
        rows = int(rng.integers(1, 9))
        box = (x, y, x + rng.uniform(60, 400), y + 22 * rows)
        draw.rounded_rectangle(box, rng.choice((0, 6)), _rgb(rng, *ground), _rgb(rng, 90, 200))
        for row in range(rows):
            draw.text((x + 6, y + 22 * row + 3), _prose(rng, 4), _rgb(rng, *ink), font)
    return _focused(rng, image)


def _night(rng: Random) -> Array:
    if rng.random() < 0.3:
        return _part(rng, _bundled("hubble_deep_field.jpg"), rng.uniform(0.2, 1))
    width, height = _size(rng)
    image = Image.new("RGB", (3 * width, 3 * height), _rgb(rng, 0, 35))
    draw, largest = ImageDraw.Draw(image), rng.choice((2.5, 4, 8, 25))
    for _ in range(round(width * height * rng.uniform(0.003, 0.03) / largest)):
        centre = (rng.random(2) * image.size).tolist()
        draw.circle(centre, 1 + largest * rng.random() ** 3, _rgb(rng, 110, 280))
    return _focused(rng, image.reduce(3))


def _gradient(rng: Random) -> Array:
    ramps = (Image.linear_gradient("L"), Image.radial_gradient("L"), Image.new("L", (1, 1)))
    size = _size(rng)
    ramp = ramps[rng.integers(3)].rotate(90 * int(rng.integers(4))).resize(size)
    ends = [Image.new("RGB", size, _rgb(rng, 40, 256)) for _ in range(2)]
    grain = rng.normal(0, rng.choice((0, 0, 2, 5)), (size[1], size[0], 1))
    return to_bytes((np.asarray(Image.composite(ends[0], ends[1], ramp)) + grain) / 255)


def _pale_subject(rng: Random) -> Array:
    if rng.random() < 0.6:
        return _part(rng, _bundled(f"{rng.choice(_SUBJECTS)}.png"), rng.uniform(0.5, 1))
    width, height = _size(rng)
    y, x = np.mgrid[:height, :width]
    scene = rng.uniform(150, 245) - rng.uniform(0, 35) * y / height
    for _ in range(rng.integers(1, 6)):  # matt balls, with their shadows
        radius = rng.uniform(0.08, 0.3) * height
        u, v = (x - rng.uniform(0, width)) / radius, (y - rng.uniform(0, height)) / radius
        scene = scene * (1 - 0.3 * np.exp(-((u - 0.3) ** 2) - 8 * (v - 0.95) ** 2))
        lit = np.sqrt(np.maximum(1 - u**2 - v**2, 0)) * 0.7 - 0.4 * u - 0.5 * v
        scene = np.where(u**2 + v**2 < 1, rng.uniform(150, 200) + 50 * lit, scene)
    return np.clip(scene[..., None] * rng.uniform(0.95, 1.03, 3), 0, 255).astype(np.uint8)


def _pattern(rng: Random) -> Array:
    """Fences, blinds and facades, seen at an angle."""
    width, height = _size(rng)
    image = Image.fromarray(_bundled(rng.choice(_SCENES))).resize((2 * width, 2 * height))
    draw, paint, step = ImageDraw.Draw(image), _rgb(rng, 120, 256), int(rng.integers(14, 90))
    bar = max(2, round(step * rng.uniform(0.1, 0.6)))
    kind = rng.integers(3)
    for place in range(0, max(image.size), step):
        if kind != 0:
            draw.rectangle((place, 0, place + bar, image.height), paint)
        if kind != 1 or place % (8 * step) == 0:
            draw.rectangle((0, place, image.width, place + bar), paint)
    corners = np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * 0.8 + rng.uniform(0, 0.2, (4, 2))
    quad = (corners * image.size).ravel().tolist()
    turned = image.transform(image.size, Image.Transform.QUAD, quad, Image.Resampling.BILINEAR)
    return _focused(rng, turned.reduce(2))


def _part(rng: Random, picture: Array, share: float) -> Array:
    height, width = (max(1, round(share * side)) for side in picture.shape[:2])
    top, left = rng.integers(np.subtract(picture.shape[:2], (height, width)) + 1)
    return picture[top : top + height, left : left + width].copy()


def oddities(photos: list[Array]) -> Iterator[tuple[str, Array]]:
    """Each picture with its kind. `photos` are dry ones that training keeps aside."""
    photos = photos + [_bundled(name) for name in _SCENES]

    def crop(rng: Random) -> Array:
        return _part(rng, photos[rng.integers(len(photos))], rng.uniform(0.1, 0.35))

    def tiny(rng: Random) -> Array:
        size = rng.choice((1, 1, 2, 3, 5, 8, 16, 32), 2).tolist()
        return cv2.resize(photos[rng.integers(len(photos))], size, interpolation=cv2.INTER_AREA)

    kinds: dict[str, Callable[[Random], Array]] = {
        "pages": _page,
        "screenshots": _screenshot,
        "night skies and lights": _night,
        "gradients and plain colours": _gradient,
        "grey and pale subjects": _pale_subject,
        "fences, blinds and facades": _pattern,
        "tight crops": crop,
        "tiny pictures": tiny,
    }
    for number, (kind, make) in enumerate(kinds.items()):
        for seed in range(_EACH_KIND):
            yield kind, make(np.random.default_rng([number, seed]))
