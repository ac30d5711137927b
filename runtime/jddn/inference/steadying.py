"""Keeping the mist estimate of a video from flickering."""

from collections.abc import Callable

import cv2
import numpy as np

from jddn.arrays import Array, Tensors
from jddn.inference import motion
from jddn.inference.tiles import sample_overview
from jddn.models.contract import MIST

_FRAMES_REMEMBERED = 20
_CUT_CHANGE = 0.08
"""Between coarse views of two frames. Rain, noise and an ordinary pan stay well below it."""


class Steadier:
    """A running mean of estimates made on `every` so many frames, which starts again at a cut."""

    def __init__(self, every: int = 1) -> None:
        self._every = every
        self._view: Array | None = None
        self._mean: Tensors = {}
        self._latest: Tensors = {}
        self._count = 0

    def __call__(
        self, frame: Array, survey: Callable[[Array], Tensors], flow: Array | None = None
    ) -> Tensors:
        """With the `flow` back to the previous frame, the mist moves with the scene."""
        samples = sample_overview(frame, 64)[0].transpose(1, 2, 0)
        view = cv2.resize(samples, (8, 8), interpolation=cv2.INTER_AREA)
        if self._view is None or np.abs(view - self._view).mean() > _CUT_CHANGE:
            self._count = 0
        elif flow is not None and MIST in self._mean:
            self._mean, self._latest = (
                maps | {MIST: motion.warped(maps[MIST][0, 0], flow)[None, None]}
                for maps in (self._mean, self._latest)
            )
        if self._count % self._every == 0:
            self._latest = survey(frame)
        if self._count == 0:
            self._mean = self._latest
        self._view, self._count = view, self._count + 1
        memory = min(self._count, _FRAMES_REMEMBERED)
        self._mean = {
            name: mean + (self._latest[name] - mean) / memory for name, mean in self._mean.items()
        }
        return self._mean
