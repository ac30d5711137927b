"""Varied clean pictures from a few photos."""

import math

import cv2
import numpy as np

from jddn.arrays import Array, to_bytes
from jddn_training.synthesis.sampling import (
    Random,
    Size,
    log_uniform,
    smooth_field,
    tint,
)


def close_view(rng: Random, photo: Array, side: int, sharp: bool = False) -> Array:
    """A square part of the photo, usually at about its own sharpness."""
    shortest = min(photo.shape[:2])
    kind = rng.uniform(0, 0.6 if sharp else 1)
    if kind < 0.45 or shortest <= side:
        span = min(side, shortest)
    elif kind < 0.88:
        span = round(log_uniform(rng, side, min(shortest, 2 * side)))
    else:  # as soft as a large photo is at full size
        span = round(side / log_uniform(rng, 1.2, 3))
    return _turned_view(rng, photo, span, side, plain=0.8 if sharp else 0.6)


def _turned_view(rng: Random, photo: Array, span: int, side: int, plain: float) -> Array:
    """Turned, or as a negative, a scene offers many more pale upright lines that are not rain."""
    view = _resized_crop(rng, photo, (span, span), side)
    if rng.random() < plain or _is_rippled(view):
        return view
    if rng.random() < 0.3:
        view = cv2.bitwise_not(view)[..., ::-1]  # reversed, most hues stay natural
    if rng.random() < 0.5:
        return cv2.transpose(view)
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), rng.uniform(0, 360), 1)
    return cv2.warpAffine(
        view, turn, (side, side), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )


def _is_rippled(view: Array) -> bool:
    """Turned upright, water or a streaky sky would teach that dense rain must stay."""
    down, across = (cv2.norm(v[2:], v[:-2], cv2.NORM_L1) for v in (view, cv2.transpose(view)))
    return down > 1.45 * across


def streakiness(picture: Array) -> float:
    """Thin, pale, upright lines less level ones. Many faint ones outweigh a bold one."""
    green = cv2.extractChannel(picture, 1)
    upright, level = (
        cv2.morphologyEx(cv2.blur(view, (1, 7)), cv2.MORPH_TOPHAT, np.ones((1, 5), np.uint8))
        for view in (green, cv2.transpose(green))
    )
    return cv2.norm(np.minimum(upright, 20)) - cv2.norm(np.minimum(level, 20))


def wide_view(rng: Random, photo: Array, side: int) -> Array:
    """The photo as a user might frame it, from whole to a tight crop, squeezed to a square."""
    share = rng.uniform(0.6, 1) if rng.random() < 0.65 else log_uniform(rng, 0.25, 0.6)
    height, width = (math.ceil(n * share * rng.uniform(0.8, 1)) for n in photo.shape[:2])
    return _resized_crop(rng, photo, (height, width), side)


def _resized_crop(rng: Random, photo: Array, span: Size, side: int) -> Array:
    top, left = (rng.integers(n - s + 1) for n, s in zip(photo.shape, span, strict=False))
    view = cv2.resize(photo[top : top + span[0], left : left + span[1]], (side, side))
    return cv2.flip(view, 1) if rng.random() < 0.5 else view


def under_open_sky(rng: Random, picture: Array) -> Array:
    """Few photos have the large, plain sky that fog turns into one flat grey."""
    height, width = picture.shape[:2]
    corners = int(log_uniform(rng, 3, 24))
    roofs = rng.uniform(0.15, 0.65) + rng.uniform(0.02, 0.22) * rng.standard_normal(corners)
    places = np.sort(rng.uniform(-0.1, 1.1, corners))
    skyline = np.interp(np.linspace(0, 1, width), places, roofs).astype(np.float32)
    down = np.linspace(0, 1, height, dtype=np.float32)[:, None]
    blue = np.array([0.45, 0.68, 1], np.float32) ** rng.uniform(0, 1.2) * rng.uniform(0.6, 1.05)
    pale = rng.uniform(0, 0.9) * down + rng.uniform(0, 0.12) * smooth_field(rng, (height, width), 5)
    sky = to_bytes(blue + (1 - blue) * pale[..., None])
    cover = np.clip((skyline - down) * height, 0, 1)
    return cv2.blendLinear(sky, picture, cover, 1 - cover)


def regrade(rng: Random, picture: Array) -> Array:
    """Other colours and light for a uint8 picture: overcast, washed out, night."""
    if rng.random() < 0.6:
        saturation = 0.0 if rng.random() < 0.06 else rng.uniform(0.45, 1.25)
        mix = saturation * np.eye(3) + (1 - saturation) / 3
        if rng.random() < 0.2:
            mix = mix[rng.permutation(3)]
        picture = cv2.transform(picture, mix * tint(rng, 0.05 * saturation)[:, None])
    if rng.random() < 0.6:
        night = rng.random() < 0.15
        gamma = rng.uniform(1.4, 2.6) if night else log_uniform(rng, 0.75, 1.35)
        gain = rng.uniform(0.3, 1) if night else rng.uniform(0.7, 1.25)
        curve = np.clip(np.linspace(0, 1, 256) ** gamma * gain * 255 + 0.5, 0, 255)
        picture = cv2.LUT(picture, curve.astype(np.uint8))
    return picture


def overcast(rng: Random, picture: Array) -> Array:
    """Flat light and a webcam's flat tones: no deep blacks, and yet no mist."""
    floor = rng.uniform(0.08, 0.5)
    base = np.minimum(cv2.mean(picture)[:3], 130) * rng.uniform(0.5, 1)
    mix = np.column_stack([np.eye(3) * (1 - floor * rng.uniform(0.3, 1)), floor * base])
    return cv2.transform(picture, mix)


def low_contrast_view(rng: Random, photo: Array, side: int) -> Array:
    """A dry picture that has no black, as misty ones have none, but for another reason."""
    match rng.integers(6):
        case 0 | 1:  # a detail
            span = math.ceil(min(photo.shape[:2]) * log_uniform(rng, 0.03, 0.4))
            return regrade(rng, _resized_crop(rng, photo, (span, span), side))
        case 2:  # a tiny picture
            tiny = [round(log_uniform(rng, 1, 40)) for _ in range(2)]
            shrunk = cv2.resize(wide_view(rng, photo, side), tiny, interpolation=cv2.INTER_AREA)
            return cv2.resize(shrunk, (side, side))
        case 3:  # overexposed, or pale by nature
            curve = np.linspace(0, 1, 256) ** rng.uniform(0.5, 0.9) * rng.uniform(1, 1.6)
            return cv2.LUT(wide_view(rng, photo, side), to_bytes(curve))
        case _:  # all of one material: stone, sand, skin, an old print
            span = math.ceil(min(photo.shape[:2]) * log_uniform(rng, 0.2, 1))
            grey = cv2.cvtColor(_resized_crop(rng, photo, (span, span), side), cv2.COLOR_RGB2GRAY)
            top = rng.uniform(0.4, 1.05)
            shades = np.linspace(top * rng.uniform(0.15, 0.85), top, 256)[:, None, None]
            colours = shades * tint(rng, rng.choice((0, 0, 0.04, 0.2)))
            return cv2.LUT(cv2.merge([grey] * 3), to_bytes(colours))
