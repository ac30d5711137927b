"""What software lays over a camera's picture, and dark things close in front of it."""

import cv2
import numpy as np

from jddn.arrays import Array
from jddn_training.synthesis.graphics import write
from jddn_training.synthesis.sampling import Random, log_uniform, pick, tint


def overlay(rng: Random, size: tuple[int, ...]) -> Array:
    """H×W×4 uint8: bars, a stamp or an object, with its opacity."""
    height, width = size[:2]
    mask: Array = np.zeros((height, width), np.uint8)
    level = pick(rng, (0, 0, rng.uniform(0, 50), rng.uniform(0, 50), 255, rng.uniform(0, 255)))
    match rng.integers(5):
        case 0 | 1:  # letterbox, pillarbox, or a strip along one edge
            edges = np.rot90(mask, int(rng.integers(4)))
            thickness = round(len(edges) * log_uniform(rng, 0.02, 0.3))
            edges[:thickness] = 255
            if rng.random() < 0.5:
                edges[len(edges) - thickness :] = 255
        case 2:
            large = np.zeros((4 * height, 4 * width), np.uint8)
            write(rng, large, (255,), lines=int(rng.integers(1, 3)))
            mask = cv2.resize(large[:: rng.choice((-1, 1))], (width, height))
        case _:
            centre = rng.uniform(0, 1, 2) * (width, height)
            extent = rng.uniform(0.1, 0.7, 2) * (width, height)
            box = (tuple(centre), tuple(extent), float(pick(rng, (0, rng.uniform(0, 180)))))
            if rng.random() < 0.5:
                cv2.ellipse(mask, box, (255,), cv2.FILLED)
            else:
                cv2.fillConvexPoly(mask, cv2.boxPoints(box).astype(np.int32), (255,))
    colour = np.clip(level * tint(rng, rng.choice((0, 0.2))), 0, 255).astype(np.uint8)
    return np.dstack([np.broadcast_to(colour, (height, width, 3)), mask])
