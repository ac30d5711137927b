"""What a camera and its software do to a scene."""

from dataclasses import replace

import cv2
import numpy as np

from jddn.arrays import Array, to_bytes
from jddn_training.synthesis.sampling import Random, log_uniform
from jddn_training.synthesis.scene import Scene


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


def enlarge(rng: Random, scene: Scene, side: int) -> Scene:
    """As a sensor with more pixels sees it: softer, with larger rain and fresh, fine noise."""
    size = (side, side)
    scene = scene.map(lambda picture: cv2.resize(picture, size, interpolation=cv2.INTER_CUBIC))
    grain = rng.standard_normal((*size, rng.choice((1, 3))), np.float32) * rng.uniform(0, 3.5)
    noise = np.broadcast_to(grain, (*size, 3)).copy()
    rainy, clean, streakless = (
        view if view is None else cv2.add(view, noise, dtype=cv2.CV_8U)
        for view in (scene.rainy, scene.clean, scene.streakless)
    )
    return replace(scene, rainy=rainy, clean=clean, streakless=streakless)  # type: ignore[arg-type]


def compress(rng: Random, picture: Array) -> Array:
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.triangular(40, 88, 98))]
    encoded = cv2.imencode(".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), quality)[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))
