"""Losses. Each gives one value per picture."""

import torch
from torch import Tensor

from jddn_evaluation.metrics import LUMA_WEIGHTS, SSIM_SIGMA, SSIM_WINDOW


def mse(picture: Tensor, target: Tensor) -> Tensor:
    return (picture - target).square().mean((1, 2, 3))


def is_dry(rainy: Tensor, target: Tensor) -> Tensor:
    return (rainy == target).flatten(1).all(1)


def ssim(picture: Tensor, target: Tensor) -> Tensor:
    x, y = picture, target
    with torch.autocast(x.device.type, enabled=False):
        # Two matrix products blur faster than a depthwise convolution does, above all backwards.
        rows, columns = (_blur_matrix(side, x.device) for side in x.shape[2:])
        mean_x, mean_y, squares, product = (
            rows @ v.contiguous() @ columns.T for v in (x, y, x * x + y * y, x * y)
        )
    mean_squares, mean_product = mean_x**2 + mean_y**2, mean_x * mean_y
    brightness = (2 * mean_product + 0.01**2) / (mean_squares + 0.01**2)
    structure = (2 * (product - mean_product) + 0.03**2) / (squares - mean_squares + 0.03**2)
    return (brightness * structure).mean((1, 2, 3))


def _blur_matrix(side: int, device: torch.device) -> Tensor:
    edge = min(SSIM_WINDOW, side - 1) // 2
    places = torch.arange(side, device=device)
    distance = places[edge:-edge, None] - places
    weights = torch.exp(-(distance**2) / (2 * SSIM_SIGMA**2)) * (distance.abs() <= edge)
    return weights / weights.sum(1, keepdim=True)


def restoration(picture: Tensor, target: Tensor, ssim_weight: float, floor: float) -> Tensor:
    """The logarithm keeps heavy rain from drowning light; its floor keeps dry from doing so."""
    weights = picture.new_tensor(LUMA_WEIGHTS.tolist()).view(3, 1, 1)
    lumas = ((side * weights).sum(1, keepdim=True) for side in (picture, target))
    return (mse(picture, target) + floor).log() + ssim_weight * (1 - ssim(*lumas))
