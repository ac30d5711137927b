"""From a scene to the tensors that an objective asks for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import cv2
import numpy as np
import torch
from torch import Tensor

from jddn.arrays import Array
from jddn.inference import motion
from jddn_training.synthesis.overlays import overlay
from jddn_training.synthesis.sampling import Random
from jddn_training.synthesis.scene import Scene

OVERVIEW_SIZE = 128

type Batch = Mapping[str, Tensor]
"""By the names in `FIELDS`. Objectives get pictures as N×C×H×W floats in [0, 1]."""


@dataclass(frozen=True)
class Crop:
    """A square patch of a picture, perhaps mirrored."""

    top: int
    left: int
    side: int
    mirror: bool
    seed: int
    """For fields that are random themselves."""

    @classmethod
    def draw(cls, rng: Random, scene: Scene, side: int) -> Self:
        top, left = (int(rng.integers(max(n - side, 0) + 1)) for n in scene.rainy.shape[:2])
        return cls(top, left, side, rng.random() < 0.5, int(rng.integers(2**32)))

    def patch(self, picture: Array) -> Array:
        part = picture[self.top : self.top + self.side, self.left : self.left + self.side]
        missing = (0, self.side - part.shape[0], 0, self.side - part.shape[1])
        return self._mirrored(cv2.copyMakeBorder(part, *missing, cv2.BORDER_REFLECT))

    def overview(self, picture: Array) -> Array:
        return self._mirrored(cv2.resize(picture, (OVERVIEW_SIZE, OVERVIEW_SIZE)))

    def window(self, picture: Array) -> Array:
        """2×3: where the patch lies in the overview, as `affine_grid` takes it."""
        height, width = picture.shape[:2]
        x, y = (2 * self.left + self.side) / width - 1, (2 * self.top + self.side) / height - 1
        rows = [[self.side / width, 0, -x if self.mirror else x], [0, self.side / height, y]]
        return np.array(rows, np.float32)

    def _mirrored(self, picture: Array) -> Array:
        return np.atleast_3d(cv2.flip(picture, 1) if self.mirror else picture)


def _streakless(scene: Scene) -> Array:
    return scene.clean if scene.streakless is None else scene.streakless


def _patch_or_zeros(picture: Array | None, crop: Crop, channels: int) -> Array:
    if picture is None:
        return np.zeros((crop.side, crop.side, channels), np.uint8)
    return crop.patch(picture)


def _light(scene: Scene) -> Array:
    return (np.zeros(3, np.float32) if scene.light is None else scene.light).reshape(3, 1, 1)


def flows_of(frames: Array) -> Array:
    """For each inner frame of H×W×T, the flows to its two neighbours: NaN where of no use."""
    size = frames.shape[:2]
    views = [motion.View.of(frame / np.float32(255), frames.size) for frame in cv2.split(frames)]
    steps = [motion.step_between(*pair) for pair in pairwise(views)]
    flows = np.full((len(steps) - 1, 2, *size, 2), np.nan, np.float16)
    for both, around in zip(flows, pairwise(steps), strict=True):
        for full, flow in zip(both, motion.neighbour_flows(*around), strict=True):
            if flow is not None:
                full[:] = motion.enlarged(flow, size)
    return flows


FIELDS: dict[str, Callable[[Scene, Crop], Array]] = {
    "rainy": lambda scene, crop: crop.patch(scene.rainy),
    "clean": lambda scene, crop: crop.patch(scene.clean),
    "flows": lambda scene, crop: flows_of(crop.patch(scene.rainy)),
    "streakless": lambda scene, crop: crop.patch(_streakless(scene)),
    "rainy_overview": lambda scene, crop: crop.overview(scene.rainy),
    "clean_overview": lambda scene, crop: crop.overview(scene.clean),
    "streakless_overview": lambda scene, crop: crop.overview(_streakless(scene)),
    "overlay": lambda _, crop: overlay(np.random.default_rng(crop.seed), (OVERVIEW_SIZE,) * 2),
    "window": lambda scene, crop: crop.window(scene.rainy),
    "mist_known": lambda scene, _: np.array(scene.streakless is not None, np.float32),
    "labelled": lambda scene, _: np.array(scene.labelled, np.float32),
    "misty": lambda scene, _: np.array(scene.misty, np.float32),
    "streaks": lambda scene, crop: _patch_or_zeros(scene.streaks, crop, 3),
    "streaks_known": lambda scene, _: np.array(scene.streaks is not None, np.float32),
    "transmission": lambda scene, crop: _patch_or_zeros(scene.transmission, crop, 1),
    "light": lambda scene, _: _light(scene),
    "light_known": lambda scene, _: np.array(scene.light is not None, np.float32),
}


def as_floats(batch: Batch) -> Batch:
    """Pictures travel and wait as channels-last uint8, which is a quarter of the bytes."""
    return {
        name: field.permute(0, 3, 1, 2) / 255 if field.dtype == torch.uint8 else field
        for name, field in batch.items()
    }
