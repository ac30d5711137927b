"""What a camera and its software do to a scene."""

import cv2
import numpy as np

from jddn.arrays import Array
from jddn_training.synthesis.chance import Random, log_uniform


def photograph(rng: Random, views: list[Array]) -> list[Array]:
    """Pass float views of one scene through the same lens and sensor, giving uint8.

    The views share their noise, so that a network learns to remove rain and nothing else.
    """
    height, width = views[0].shape[:2]
    optics = rng.random()
    if optics < 0.15:  # enlarged from a smaller picture
        shrink = rng.uniform(0.5, 0.9)
        small = (max(1, round(width * shrink)), max(1, round(height * shrink)))
        views = [
            cv2.resize(cv2.resize(view, small), (width, height), interpolation=cv2.INTER_CUBIC)
            for view in views
        ]
    elif optics < 0.4:  # sharpened, which gives streaks dark edges
        radius = log_uniform(rng, 0.6, 2)
        amount = rng.uniform(0.3, 1.5) / radius
        views = [
            cv2.addWeighted(view, 1 + amount, cv2.GaussianBlur(view, (0, 0), radius), -amount, 0)
            for view in views
        ]
    if rng.random() < 0.3:
        grain = rng.standard_normal((height, width), np.float32) * log_uniform(rng, 0.003, 0.025)
        noise = cv2.merge([grain + 0.4 * np.roll(grain, 7 + 5 * c, 1) for c in range(3)])
        views = [view + noise for view in views]
    return [to_bytes(view) for view in views]


def to_bytes(picture: Array) -> Array:
    return cv2.addWeighted(picture, 255, picture, 0, 0, dtype=cv2.CV_8U)  # rounds and saturates


def compress(rng: Random, picture: Array) -> Array:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.triangular(40, 88, 98))]
    encoded = cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), quality)[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
