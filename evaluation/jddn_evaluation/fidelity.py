"""VIF and FSIM of one-channel pictures scaled to 0..255.

The libraries that have them need PyTorch, which the base install lacks. The tests hold these to
the values that piq gives.
"""

import functools
import math

import cv2
import numpy as np

from jddn.arrays import Array
from jddn.errors import JddnError
from jddn_evaluation.metrics import windowed

SMALLEST_SIDE = 41
_TINY = 1e-8
_SCALES = _ORIENTATIONS = 4


def _local_moments(x: Array, y: Array, window: int, sigma: float) -> tuple[Array, Array, Array]:
    """Both variances and the covariance."""
    mean_x, mean_y, xx, yy, xy = (windowed(v, window, sigma) for v in (x, y, x * x, y * y, x * y))
    return xx - mean_x**2, yy - mean_y**2, xy - mean_x * mean_y


def vif(picture: Array, reference: Array) -> float:
    """Visual information fidelity (Sheikh and Bovik, 2006), in its pixel-domain form."""
    if min(picture.shape) < SMALLEST_SIDE:
        raise JddnError(f"VIF needs pictures of {SMALLEST_SIDE} pixels a side or more")
    eye_noise, conveyed, present = 2.0, _TINY, _TINY
    for scale, window in enumerate((17, 9, 5, 3)):
        if scale:
            picture, reference = (
                windowed(side, window, window / 5)[::2, ::2] for side in (picture, reference)
            )
        variance, signal, covariance = _local_moments(picture, reference, window, window / 5)
        signal = np.where(signal < _TINY, 0, signal)
        gain = np.where((signal > 0) & (covariance > 0), covariance / (signal + _TINY), 0)
        distortion = np.maximum(variance - gain * covariance, _TINY)
        conveyed += np.log1p(gain**2 * signal / (distortion + eye_noise)).sum()
        present += np.log1p(signal / eye_noise).sum()
    return float(conveyed / present)


def fsim(picture: Array, reference: Array) -> float:
    """Feature similarity (Zhang et al., 2011), without its colour term."""
    pair = [_reduced(side) for side in (picture, reference)]
    congruency = [_phase_congruency(side) for side in pair]
    edges = [_gradient_magnitude(side) for side in pair]
    weight = np.maximum(*congruency)
    similarity = _similarity(congruency, 0.85) * _similarity(edges, 160)
    return float((similarity * weight).sum() / weight.sum())


def _reduced(picture: Array) -> Array:
    factor = max(1, round(min(picture.shape) / 256))
    rows, columns = (side // factor for side in picture.shape)
    blocks = picture[: rows * factor, : columns * factor].reshape(rows, factor, columns, factor)
    return np.asarray(blocks.mean((1, 3)))


def _similarity(pair: list[Array], constant: float) -> Array:
    a, b = pair
    return np.asarray((2 * a * b + constant) / (a**2 + b**2 + constant))


def _gradient_magnitude(picture: Array) -> Array:
    across, down = (
        cv2.Scharr(picture, -1, dx, 1 - dx, scale=1 / 16, borderType=cv2.BORDER_CONSTANT)
        for dx in (1, 0)
    )
    return np.asarray(np.hypot(across, down))


@functools.lru_cache(maxsize=2)
def _log_gabor_filters(rows: int, columns: int) -> Array:
    """Orientation × scale × H × W, in the frequency domain."""
    y, x = (np.fft.fftfreq(n) * n / (n - n % 2) for n in (rows, columns))
    radius, angle = np.hypot(y[:, None], x), np.arctan2(-x, y[:, None])
    low_pass = 1 / (1 + (radius / 0.45) ** 30)
    radius[0, 0] = 1
    wavelengths = 6 * 2.0 ** np.arange(_SCALES)[:, None, None]
    radial = low_pass * np.exp(-(np.log(radius * wavelengths) ** 2) / (2 * math.log(0.55) ** 2))
    radial[:, 0, 0] = 0
    step = math.pi / _ORIENTATIONS
    turn = np.angle(np.exp(1j * (angle - step * np.arange(_ORIENTATIONS)[:, None, None])))
    return np.asarray(np.exp(-(turn**2) / (2 * (step / 1.2) ** 2))[:, None] * radial)


def _phase_congruency(picture: Array) -> Array:
    """Kovesi's measure, less the energy that noise would give."""
    spectrum = np.fft.fft2(picture)
    energy, amplitude = np.full(picture.shape, _TINY), np.full(picture.shape, _TINY)
    for filters in _log_gabor_filters(*picture.shape):
        responses = np.fft.ifft2(spectrum * filters)
        total = responses.sum(0)
        aligned = responses * np.conj(total) / (np.abs(total) + _TINY)
        noise_power = np.median(np.abs(responses[0]) ** 2) / math.log(2) / (filters[0] ** 2).sum()
        summed_filter = np.fft.ifft2(filters.sum(0)).real
        rayleigh = math.sqrt(noise_power * picture.size * (summed_filter**2).sum())
        threshold = rayleigh * (math.sqrt(math.pi / 2) + 2 * math.sqrt(2 - math.pi / 2)) / 1.7
        energy += np.maximum((aligned.real - np.abs(aligned.imag)).sum(0) - threshold, 0)
        amplitude += np.abs(responses).sum(0)
    return np.asarray(energy / amplitude)
