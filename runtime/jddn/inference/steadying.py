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
_CELLS = 16
_NOISE, _FULL_CHANGE = 0.012, 0.04
"""Of a cell, since its estimate was made."""


class Steadier:
    """A running mean of estimates made on `every` so many frames, which starts again at a cut.

    It moves only where the picture has changed, so that what enters leaves the rest as it was.
    """

    def __init__(self, every: int = 1) -> None:
        self._every = every
        self._view: Array | None = None
        self._mean_cells: Array = np.zeros(0)
        self._mean: Tensors = {}
        self._latest: Tensors = {}
        self._count = 0

    def __call__(
        self, frame: Array, survey: Callable[[Array], Tensors], flow: Array | None = None
    ) -> Tensors:
        """With the `flow` back to the previous frame, the mist moves with the scene."""
        samples = sample_overview(frame, 64)[0].transpose(1, 2, 0)
        view = cv2.resize(samples, (8, 8), interpolation=cv2.INTER_AREA)
        if self._view is None or _is_cut(np.abs(view - self._view)):
            self._count = 0
        elif flow is not None and MIST in self._mean:
            self._mean, self._latest = (
                maps | {MIST: motion.warped(maps[MIST][0, 0], flow)[None, None]}
                for maps in (self._mean, self._latest)
            )
        if self._count % self._every == 0:
            self._latest = survey(frame)
        cells = cv2.resize(samples, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA)
        if self._count == 0:
            self._mean, self._mean_cells = self._latest, cells
        self._view, self._count = view, self._count + 1
        rates = _changed(cells, self._mean_cells) / min(self._count, _FRAMES_REMEMBERED)
        self._mean_cells = self._mean_cells + (cells - self._mean_cells) * rates[..., None]
        self._mean = {
            name: mean + (self._latest[name] - mean) * _spread_over(rates, mean)
            for name, mean in self._mean.items()
        }
        return self._mean


def _is_cut(change: Array) -> bool:
    """Something large that appears leaves most of the view as it was."""
    return bool(change.mean() > _CUT_CHANGE and np.median(change) > _NOISE)


def _changed(cells: Array, earlier: Array) -> Array:
    """From 0 to 1 for each. When most have changed, as in a pan, all count as changed."""
    change = np.abs(cells - earlier).mean(2)
    change = np.maximum(change, np.sort(change, None)[change.size // 3])
    return np.asarray(np.clip((change - _NOISE) / (_FULL_CHANGE - _NOISE), 0, 1))


def _spread_over(rates: Array, estimate: Array) -> Array:
    """A value that stands for the whole picture takes the lowest."""
    height, width = estimate.shape[2:]
    return np.asarray(rates.min()) if height == width == 1 else cv2.resize(rates, (width, height))
