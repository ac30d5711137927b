"""Dry clips in luma: stills with made-up motion, and things that move over them.

Fast, thin and blinking things are what a temporal network would otherwise take for rain.
"""

import math
import string
from collections.abc import Sequence

import cv2
import numpy as np

from jddn.arrays import Array
from jddn_training.synthesis.sampling import Random, log_uniform, pick, smooth_field

type Frames = list[Array]
"""Square float32 pictures in [0, 1]."""


def filmed(rng: Random, photo: Array, side: int, count: int) -> Frames:
    """A grey uint8 photo under a camera that stands, shakes or travels."""
    grid = np.dstack(np.meshgrid(*[np.arange(side, dtype=np.float32) - side / 2] * 2))
    velocity = np.zeros_like(grid)
    shake = 0.0
    if rng.random() < 0.65:
        speed = log_uniform(rng, 0.2, 12)
        velocity += cv2.transform(grid, rng.normal(0, speed / 400, (2, 2)))
        pan = _direction(rng) * speed
        parallax = 1 + rng.uniform(0, 0.4) * np.tanh(4 * smooth_field(rng, (side, side), 4))
        velocity += cv2.merge([parallax * pan[0], parallax * pan[1]])
        shake = log_uniform(rng, 0.05, 1.5)
    flutter = log_uniform(rng, 0.1, 1.2) if rng.random() < 0.3 else 0.0  # leaves and water
    zoom = np.float32(log_uniform(rng, 0.55, 1.3))
    centre = rng.uniform(0.15, 0.85, 2) * photo.shape[::-1]
    frames = []
    for time in np.arange(count) - count / 2:
        places = cv2.scaleAdd(velocity, time, grid) * zoom
        if flutter:
            wobble = rng.standard_normal((side // 8, side // 8, 2), np.float32)
            places = cv2.scaleAdd(cv2.resize(wobble, (side, side)), flutter, places)
        places = cv2.add(places, (*(centre + rng.normal(0, shake, 2)), 0, 0))
        frame = cv2.remap(photo, places, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        frames.append(frame * np.float32(1 / 255))
    return frames


def excerpt(rng: Random, video: Sequence[Array], side: int, count: int) -> Frames:
    """Part of a grey uint8 video, enlarged a little, at its own speed or twice that."""
    stride = int(rng.choice((1, 1, 2))) if len(video) >= 2 * count else 1
    first = int(rng.integers(max(1, len(video) - stride * (count - 1))))
    seen = min(*video[0].shape, round(side * min(1, log_uniform(rng, 0.5, 2))))
    top, left = (rng.integers(total - seen + 1) for total in video[0].shape)
    times = np.minimum(first + stride * np.arange(count), len(video) - 1)
    crops = [video[t][top : top + seen, left : left + seen] for t in times[:: rng.choice((1, -1))]]
    crops = [cv2.resize(crop, (side, side), interpolation=cv2.INTER_CUBIC) for crop in crops]
    return [crop * np.float32(1 / 255) for crop in crops]


def add_mover(rng: Random, frames: Frames, photo: Array) -> None:
    """Something plain, or cut from `photo`, that crosses the frames."""
    side = len(frames[0])
    mask = np.zeros((2 * side, 2 * side), np.uint8)
    draw = pick(rng, (_body, _body, _body, _poles, _strokes))
    draw(rng, mask)
    if draw is _body or rng.random() < 0.25:
        top, left = (rng.integers(total // 2 + 1) for total in photo.shape)
        paint = cv2.resize(photo[top : top + 2 * side, left : left + 2 * side], mask.shape)
    else:
        paint = np.full_like(mask, 255 * rng.random() ** 0.6)
    sprite = cv2.merge([cv2.multiply(paint, mask, scale=1 / 255), mask])
    # A bright pole that flow cannot follow is a streak, and nothing could tell them apart.
    speed = log_uniform(rng, 0.5, 10 if draw is _poles else 40)
    velocity = _direction(rng) * speed
    smear = (abs(velocity) * rng.uniform(0, 0.5) * (rng.random() < 0.5)).astype(int) // 2 * 2 + 1
    sprite = cv2.GaussianBlur(cv2.blur(sprite, smear.tolist()), (3, 3), rng.uniform(0.3, 0.9))
    spin, start = rng.normal(0, 2) * (draw is not _poles), rng.normal(0, side / 4, 2)
    for index, frame in enumerate(frames):
        time = index - len(frames) / 2
        move = cv2.getRotationMatrix2D((side, side), spin * time, 1)
        move[:, 2] += start + velocity * time - side / 2
        light, cover = cv2.split(cv2.warpAffine(sprite, move, (side, side)) * np.float32(1 / 255))
        frame += light - frame * cover


def add_balls(rng: Random, frames: Frames) -> None:
    """Balls and blinking lights. Like a streak, each is bright and in one frame only."""
    side = len(frames[0])
    for _ in range(rng.integers(1, 5)):
        axes = 2 * log_uniform(rng, 3, 12) * np.array([rng.uniform(1, 1.4), 1])
        blinks, boxy = rng.random() < 0.35, rng.random() < 0.2
        velocity = _direction(rng) * log_uniform(rng, 6, 30) * (not blinks)
        start, level = rng.uniform(0, side, 2), 1 - rng.random() ** 2 * 0.7
        softness = log_uniform(rng, 0.2, 1.5)
        for time, frame in enumerate(frames, -len(frames) // 2):
            if blinks and rng.random() < 0.5:
                continue
            mask = np.zeros((side, side), np.uint8)
            box = (tuple(start + velocity * time), tuple(axes), 0)
            if boxy:
                cv2.fillConvexPoly(mask, cv2.boxPoints(box).astype(np.int32), (255,))
            else:
                cv2.ellipse(mask, box, (255,), -1)
            frame += (level - frame) * cv2.GaussianBlur(mask / np.float32(255), (5, 5), softness)


def add_clock(rng: Random, frames: Frames) -> None:
    """A caption in which some characters keep changing."""
    side = len(frames[0])
    place = (int(rng.integers(-10, side // 2)), int(rng.integers(8, side)))
    font, size = int(rng.integers(5)), log_uniform(rng, 0.35, 1.5)
    thickness, ink = int(rng.integers(1, 3)), pick(rng, (1.0, 1.0, rng.random(), 0.0))
    characters = list(string.digits * 4 + string.ascii_letters + "::11")
    text, rates = rng.choice(characters, 8), rng.choice((0, 0.3, 1), 8)
    for frame in frames:
        text = np.where(rng.random(8) < rates, rng.choice(characters, 8), text)
        mask = np.zeros((side, side), np.uint8)
        cv2.putText(mask, "".join(text), place, font, size, (255,), thickness, cv2.LINE_AA)
        frame += (ink - frame) * (mask * np.float32(1 / 255))


def _direction(rng: Random) -> Array:
    """Mostly sideways, as on the ground."""
    angle = rng.normal(0, 0.3) if rng.random() < 0.5 else rng.uniform(0, math.pi)
    return np.array([math.cos(angle), math.sin(angle)], np.float32) * pick(rng, (-1, 1))


def _body(rng: Random, mask: Array) -> None:
    outline = smooth_field(rng, mask.shape, int(log_uniform(rng, 3, 16)))
    mask[outline > rng.uniform(0.3, 1.3)] = 255


def _poles(rng: Random, mask: Array) -> None:
    width, lean = round(log_uniform(rng, 1, 8)), int(rng.normal(0, 15))
    gap = width + round(log_uniform(rng, 4, len(mask)))
    top, bottom = (int(len(mask) * rng.uniform(*ends)) for ends in ((0, 0.45), (0.55, 1)))
    for x in range(int(rng.integers(gap)), len(mask), gap):
        cv2.line(mask, (x, top), (x + lean, bottom), (255,), width, cv2.LINE_AA)
    for y in (top, bottom):
        cv2.line(mask, (0, y), (len(mask), y), (255,), width, cv2.LINE_AA)


def _strokes(rng: Random, mask: Array) -> None:
    """Rackets, wheels and limbs."""
    for _ in range(rng.integers(1, 4)):
        centre, axes = rng.uniform(0.3, 0.7, 2) * len(mask), rng.uniform(10, 60, 2)
        width = round(log_uniform(rng, 1, 5))
        cv2.ellipse(
            mask, (tuple(centre), tuple(axes), rng.uniform(0, 180)), (255,), width, cv2.LINE_AA
        )
        end = centre + _direction(rng) * rng.uniform(30, 90)
        cv2.polylines(
            mask, [np.array([centre, end], np.int32)], False, (255,), width + 1, cv2.LINE_AA
        )
