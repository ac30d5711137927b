"""jddn-fast's whole-picture part, which finds the mist and its light in the overview."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from jddn_training.batch import OVERVIEW_SIZE
from jddn_training.networks import blocks
from jddn_training.networks.blocks import conv

DENSEST_MIST = 0.85


class Mist(NamedTuple):
    opacity: Tensor
    """N×1×h×w, if there is mist."""
    light: Tensor
    log_odds: Tensor
    """That there is mist."""
    confidence: Tensor
    """The share of `opacity` to remove. When in doubt, do less."""


class CellMist(nn.Module):
    """The mist's Deep Memory Block and the AEN, on the overview."""

    def __init__(self, width: int, memory_width: int, caution: float) -> None:
        super().__init__()
        self.caution = caution
        self.stem = nn.Conv2d(10, width, 2, stride=2)
        self.encode = nn.Sequential(
            nn.ReLU(), nn.Conv2d(width, width, 2, stride=2), blocks.ResBlock(width)
        )
        self.context = nn.Sequential(conv(2 * width, 2 * width, 1), nn.ReLU())
        self.spread = conv(2 * width, width, 1)
        self.decode = nn.Sequential(
            blocks.FeatureMemory(width, memory_width), blocks.ResBlock(width)
        )
        self.summary = nn.Sequential(conv(2 * width, 2 * width, 1), nn.ReLU())
        self.head = blocks.zeroed(conv(width, 1))
        self.out = blocks.zeroed(conv(2 * width, 4, 1))

    def forward(self, whole: Tensor) -> Mist:
        # A cell's darkest samples lie between the streaks, and show how far mist lifts black.
        darkest = -F.max_pool2d(-whole, 4)
        dark_channel = darkest.amin(1, keepdim=True)
        cells = [F.avg_pool2d(whole, 4), F.max_pool2d(whole, 4), darkest, dark_channel]
        x = self.encode(self.stem(torch.cat(cells, 1) * 4 - 1.5))  # 32×32 to 8×8
        # A minus, because OpenCV fuses a sum into the convolution and then cannot broadcast.
        x = self.decode(x - self.spread(self.context(_pooled(x))))
        summary = self.out(self.summary(_pooled(x))).float()
        opacity = DENSEST_MIST * self.head(x).float().sigmoid()
        light, log_odds = 0.75 + 0.25 * summary[:, :3], summary[:, 3:]
        # Dark mist is always in doubt: a dull, dry day looks the same.
        brightness = (light + F.avg_pool2d(whole, OVERVIEW_SIZE)).sum(1, keepdim=True) / 6
        trust = ((brightness - 0.48) * 6).clamp(0.3, 1.0)
        return Mist(opacity, light, log_odds, trust * torch.sigmoid(3 * (log_odds - self.caution)))


def _pooled(x: Tensor) -> Tensor:
    return torch.cat([F.avg_pool2d(x, 8), F.max_pool2d(x, 8)], 1)
