"""Measuring what a conversion costs, on pictures that it was not calibrated on."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

import numpy as np

from jddn import Derainer, JddnError
from jddn.arrays import Array
from jddn.media import pictures
from jddn_evaluation.metrics import luma_psnr
from jddn_evaluation.selection import middle

DEFAULT_MAX_LOSS = 0.15
_SIDE = 640
_PSNR_CEILING = 40.0
"""Above this nobody sees a difference, and dry pictures would decide the mean."""
_TYPICAL_PSNR = 30.0


@dataclass(frozen=True)
class Example:
    rainy: Path
    clean: Path | None


@dataclass(frozen=True)
class Comparison:
    """Each pair of figures is before and after."""

    agreement: float
    """PSNR between the two models' results."""
    psnr: tuple[float, float] | None
    milliseconds: tuple[float, float]
    provider: str

    @property
    def loss(self) -> float:
        """In dB. Without ground truth, what the disagreement would cost a typical result."""
        if self.psnr:
            return self.psnr[0] - self.psnr[1]
        return 10 * math.log10(1 + 10 ** ((_TYPICAL_PSNR - self.agreement) / 10))


def compare(before: Derainer, after: Derainer, examples: Sequence[Example]) -> Comparison:
    _check_extremes(after)
    agreements, scores, times = [], [], []
    for example in examples:
        rainy = _read(example.rainy)
        (first, first_time), (second, second_time) = _timed(before, rainy), _timed(after, rainy)
        times.append((first_time, second_time))
        agreements.append(luma_psnr(second, first))
        if example.clean:
            clean = _read(example.clean)
            scores.append([min(_PSNR_CEILING, luma_psnr(r, clean)) for r in (first, second)])
    # Errors are averaged, not decibels, so that a few exact matches hide nothing.
    agreement = -10 * math.log10(fmean(10 ** (-value / 10) for value in agreements))
    psnr = (fmean(s[0] for s in scores), fmean(s[1] for s in scores)) if scores else None
    milliseconds = (median(t[0] for t in times), median(t[1] for t in times))
    return Comparison(agreement, psnr, milliseconds, after.provider)


def _read(path: Path) -> Array:
    return middle(pictures.read_rgb(path), _SIDE, _SIDE)


def _timed(derainer: Derainer, image: Array) -> tuple[Array, float]:
    start = time.perf_counter()
    return derainer(image), 1000 * (time.perf_counter() - start)


def _check_extremes(derainer: Derainer) -> None:
    for name, level in (("black", 0), ("white", 1), ("dense fog", 0.85)):
        if not np.isfinite(derainer(np.full((64, 64, 3), level, np.float32))).all():
            raise JddnError(f"the converted model gives NaN on {name}: nothing was written")
