"""From what a model found in a picture to what the caller gets."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from jddn.arrays import Tensors, as_map, blend, from_planes, to_tensor
from jddn.images import ArrayInput
from jddn.layers import Layers
from jddn.models.contract import CLEAN, LIGHT, MIST, RAIN

_SAMPLES_A_SIDE = 128


@dataclass(frozen=True)
class Result:
    given: ArrayInput
    found: Tensors
    """`clean` and any full-size maps, in the input's type."""
    survey: Tensors
    """The whole-picture part's tensors."""
    strength: float

    def clean(self) -> Any:
        return self.given.like_input(blend(self.given.rgb, self.found[CLEAN], self.strength))

    def layers(self) -> Layers[Any]:
        size, dtype = self.given.rgb.shape[:2], self.given.rgb.dtype
        maps = {name: np.zeros(size, dtype) for name in (RAIN, MIST)} | self.found
        if MIST in self.survey:
            maps[MIST] = as_map(cv2.resize(self.survey[MIST][0, 0], size[::-1])[None], dtype)
        rain, mist = (self.given.as_layer(maps[name]) for name in (RAIN, MIST))
        light = self.survey.get(LIGHT, np.zeros((1, 3, 1, 1), np.float32))
        return Layers(self.clean(), rain, mist, from_planes(light[0], dtype).ravel())

    def amounts(self, mist_was_kept: bool) -> tuple[float, float]:
        """Of rain and of mist, from a grid of samples."""
        rows, columns = (
            (np.arange(1, 2 * _SAMPLES_A_SIDE, 2) * side) // (2 * _SAMPLES_A_SIDE)
            for side in self.given.rgb.shape[:2]
        )
        before, after = (
            to_tensor(picture[rows].take(columns, 1))[0]
            for picture in (self.given.rgb, self.found[CLEAN])
        )
        coarse = self.survey.get(MIST, np.zeros((1, 1, 1, 1), np.float32))
        mist = cv2.resize(coarse[0, 0], before.shape[1:])
        if LIGHT in self.survey and not mist_was_kept:
            after += (self.survey[LIGHT][0] - after) * mist
        return float((before - after).clip(0).mean()), float(mist.mean())
