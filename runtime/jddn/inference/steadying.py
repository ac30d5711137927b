"""Keeping the mist estimate of a video from flickering."""

import cv2
import numpy as np

from jddn.arrays import Array, Tensors
from jddn.inference.tiles import sample_overview

_FRAMES_REMEMBERED = 20
_CUT_CHANGE = 0.08
"""Between coarse views of two frames. Rain, noise and an ordinary pan stay well below it."""


class Steadier:
    """A running mean of the frames' estimates, which starts again at a cut."""

    def __init__(self) -> None:
        self._view: Array | None = None
        self._mean: Tensors = {}
        self._count = 0

    def __call__(self, frame: Array, survey: Tensors) -> Tensors:
        samples = sample_overview(frame, 64)[0].transpose(1, 2, 0)
        view = cv2.resize(samples, (8, 8), interpolation=cv2.INTER_AREA)
        if self._view is None or np.abs(view - self._view).mean() > _CUT_CHANGE:
            self._mean, self._count = survey, 0
        self._view = view
        self._count = min(self._count + 1, _FRAMES_REMEMBERED)
        self._mean = {
            name: mean + (survey[name] - mean) / self._count for name, mean in self._mean.items()
        }
        return self._mean
