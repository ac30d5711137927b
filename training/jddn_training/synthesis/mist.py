"""Mist, by the atmospheric scattering model."""

import cv2
import numpy as np

from jddn.arrays import Array
from jddn_training.synthesis.sampling import Random, Size, log_uniform, smooth_field, tint


def made_up_depth(rng: Random, size: Size) -> Array:
    """A smooth depth map in [0, 1], usually farther towards the top."""
    rise = np.linspace(1, -1, size[0], dtype=np.float32)[:, None] * rng.uniform(-0.3, 2.5)
    depth = rise + smooth_field(rng, size, int(rng.integers(2, 5))) * rng.uniform(0.2, 0.8)
    return np.asarray((depth - depth.min()) / (np.ptp(depth) + 1e-6))


def transmission(rng: Random, depth: Array) -> Array:
    """exp(−β·depth) (SMRNet Eq. 7), from a faint veil to dense fog."""
    relief = log_uniform(rng, 0.1, 1.7)
    beta = rng.uniform(0.1, 0.75) if rng.random() < 0.7 else rng.uniform(0.6, 1.4)
    return np.exp(-beta * (1 + relief * (depth - 0.5)))


def airlight(rng: Random, picture: Array) -> Array:
    """Mostly a bright grey; under storm clouds and at night, as dark as the scene."""
    if rng.random() < 0.62:
        level = rng.uniform(0.7, 1)
    else:
        level = min(1, float(np.mean(cv2.mean(picture)[:3])) * rng.uniform(1, 1.8) + 0.08)
    return np.minimum(level * tint(rng, rng.choice((0.005, 0.035))), 1).astype(np.float32)


def scatter(picture: Array, through: Array, light: Array) -> Array:
    """JDDN Eq. 1."""
    veil = cv2.merge([(1 - through) * channel for channel in light])
    return np.asarray(picture * cv2.merge([through] * 3) + veil)
