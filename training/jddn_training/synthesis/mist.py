"""Mist, by the atmospheric scattering model."""

import cv2
import numpy as np

from jddn.arrays import Array
from jddn_training.synthesis.sampling import Random, Size, log_uniform, smooth_field, tint

_COARSE = (64, 64)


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


def scene_depth(rng: Random, picture: Array) -> Array:
    """Made-up depth in [0, 1] with steps on the float picture's edges, and the sky farthest."""
    size = (picture.shape[0], picture.shape[1])
    small = cv2.resize(picture, _COARSE, interpolation=cv2.INTER_AREA)
    depth = made_up_depth(rng, _COARSE) ** np.float32(log_uniform(rng, 0.7, 3))
    soft = cv2.GaussianBlur(small, (0, 0), 1.2)
    for _ in range(rng.integers(3)):  # things that stand in front: patches of like colour
        y, x = rng.integers(_COARSE)
        unlike = np.abs(soft - soft[y, x]).sum(2) + 0.15 * smooth_field(rng, _COARSE, 3)
        thing = cv2.medianBlur((unlike < rng.uniform(0.1, 0.4)).astype(np.uint8), 5)
        depth = np.where(thing, np.minimum(depth, np.float32(rng.uniform(0, 0.4) ** 2)), depth)
    if rng.random() < 0.85:
        flat = cv2.blur(np.abs(small - soft).sum(2), (3, 3)) < 0.035
        pale = (soft[..., 2] > 0.45) & (soft[..., 2] > soft[..., 0] - 0.05)
        regions = cv2.connectedComponents((flat & pale).astype(np.uint8))[1]
        sky = cv2.dilate(
            (np.isin(regions, regions[0]) & (regions > 0)).astype(np.uint8), np.ones((3, 3))
        )
        nearer = log_uniform(rng, 0.25, 1) if sky.mean() > 0.05 else 1
        depth = np.where(sky, np.float32(1), depth * np.float32(nearer))
    return cv2.resize(depth, size[::-1])


def fog(rng: Random, depth: Array) -> Array:
    """Transmission that falls with distance, from a foreground that may be quite clear."""
    nearest = rng.choice((0, rng.uniform(0, 0.25), log_uniform(rng, 0.15, 1.3)))
    return np.asarray(np.exp(-np.float32(nearest) - log_uniform(rng, 0.5, 5) * depth))


def in_linear_light(picture: Array, through: Array, light: Array) -> Array:
    """`scatter`, before the camera's tone curve: shadows lift sooner."""
    return cv2.sqrt(scatter(picture * picture, through, light * light))


def airlight(rng: Random, picture: Array, dark: float) -> Array:
    """A bright grey or, in the share `dark`, as dark as the scene, as it is at night."""
    if rng.random() >= dark:
        level = rng.uniform(0.7, 1)
    else:
        level = min(1, float(np.mean(cv2.mean(picture)[:3])) * rng.uniform(1, 1.8) + 0.08)
    return np.minimum(level * tint(rng, rng.choice((0.005, 0.035))), 1).astype(np.float32)


def smog(rng: Random, light: Array) -> Array:
    """The same light, turned yellow by dust or blue by distance."""
    return np.minimum(light * tint(rng, 0.1), 1)


def scatter(picture: Array, through: Array, light: Array) -> Array:
    """JDDN Eq. 1."""
    veil = cv2.merge([(1 - through) * channel for channel in light])
    return np.asarray(picture * cv2.merge([through] * 3) + veil)
