"""Scores as the deraining literature computes them, on pictures scaled to 0..255."""

import math

import cv2
import numpy as np

from jddn.arrays import Array, white_of

LUMA_WEIGHTS = np.array([65.481, 128.553, 24.966]) / 255
"""MATLAB's rgb2ycbcr."""
PSNR_CEILING = 100.0
"""The score of identical pictures, so that means and JSON stay finite."""
SSIM_WINDOW = 11
SSIM_SIGMA = 1.5


def channels_of(image: Array, rgb: bool = False) -> Array:
    """What gets scored: Y alone or R, G and B, as float64."""
    scaled: Array = image * np.float64(255 / white_of(image.dtype))
    return scaled if rgb else cv2.transform(scaled, np.append(LUMA_WEIGHTS, 16)[None])


def psnr(picture: Array, reference: Array, ceiling: float = PSNR_CEILING) -> float:
    error = cv2.norm(picture, reference, cv2.NORM_L2SQR) / picture.size
    return min(ceiling, 10 * math.log10(255**2 / error)) if error else ceiling


def luma_psnr(image: Array, reference: Array, ceiling: float = PSNR_CEILING) -> float:
    """A lower `ceiling` keeps dry pictures from deciding a mean."""
    return psnr(channels_of(image), channels_of(reference), ceiling)


def windowed(picture: Array, window: int, sigma: float) -> Array:
    """Gaussian means, wherever the window fits."""
    edge = window // 2
    blurred = cv2.GaussianBlur(picture, (window, window), sigma)
    return blurred[edge : picture.shape[0] - edge, edge : picture.shape[1] - edge]


def ssim(picture: Array, reference: Array) -> float:
    """Wang et al. 2004. A picture smaller than the window gets the largest window that fits."""
    window = min(SSIM_WINDOW, (min(picture.shape[:2]) - 1) | 1)
    # Only the variances' sum is needed, which saves a blur.
    mean_x, mean_y, squares, products = (
        windowed(each, window, SSIM_SIGMA)
        for each in (picture, reference, picture**2 + reference**2, picture * reference)
    )
    mean_squares, mean_product = mean_x**2 + mean_y**2, mean_x * mean_y
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    brightness = (2 * mean_product + c1) / (mean_squares + c1)
    structure = (2 * (products - mean_product) + c2) / (squares - mean_squares + c2)
    return float(np.mean(brightness * structure))
