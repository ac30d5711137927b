"""Measuring what a conversion costs, on pictures that it was not calibrated on."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

import numpy as np

from jddn import Derainer, JddnError
from jddn.arrays import Array
from jddn_calibration.examples import Example
from jddn_evaluation.metrics import luma_psnr

DEFAULT_MAX_LOSS = 0.15
_PSNR_CEILING = 40.0
"""Above this nobody sees a difference, and dry pictures would decide the mean."""
_TYPICAL_PSNR = 30.0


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
    agreements: list[float] = []
    scores, times = [], []
    for example in examples:
        (first, first_time), (second, second_time) = (
            _timed(derainer, example.rainy) for derainer in (before, after)
        )
        times.append((first_time, second_time))
        agreements += map(luma_psnr, second, first, strict=True)
        for clean, *results in zip(example.clean or (), first, second, strict=False):
            scores.append([luma_psnr(result, clean, _PSNR_CEILING) for result in results])
    # Errors are averaged, not decibels, so that a few exact matches hide nothing.
    agreement = -10 * math.log10(fmean(10 ** (-value / 10) for value in agreements))
    psnr = (fmean(s[0] for s in scores), fmean(s[1] for s in scores)) if scores else None
    milliseconds = (median(t[0] for t in times), median(t[1] for t in times))
    return Comparison(agreement, psnr, milliseconds, after.provider)


def _timed(derainer: Derainer, frames: Sequence[Array]) -> tuple[list[Array], float]:
    start = time.perf_counter()
    results = list(derainer.frames(frames))
    return results, 1000 * (time.perf_counter() - start) / len(frames)


def _check_extremes(derainer: Derainer) -> None:
    for name, level in (("black", 0), ("white", 1), ("dense fog", 0.85)):
        frames = np.full((2, 64, 64, 3), level, np.float32)
        frames[1, :, 30] = 0.5  # a change, so that a temporal model runs too
        if not all(np.isfinite(result).all() for result in derainer.frames(frames)):
            raise JddnError(f"the converted model gives NaN on {name}: nothing was written")
