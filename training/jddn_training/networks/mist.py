"""jddn-fast's whole-picture part, which finds the mist and its light in the overview."""

from functools import reduce
from itertools import pairwise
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


class CoarseMist(nn.Module):
    """The mist's Deep Memory Block and the AEN, with an 8×8 map."""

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
        trust = ((_brightness(whole, light) - 0.48) * 6).clamp(0.3, 1.0)
        return Mist(opacity, light, log_odds, trust * torch.sigmoid(3 * (log_odds - self.caution)))


class FineMist(nn.Module):
    """A U-shape around the same two, with a 64×64 map that can leave a foreground clear."""

    def __init__(self, width: int, memory_width: int, caution: float) -> None:
        super().__init__()
        self.caution = caution
        widths = (16, 32, width)
        self.stem = nn.Conv2d(14, widths[0], 1)
        self.down = nn.ModuleList(
            nn.Sequential(nn.Conv2d(a, b, 2, stride=2), blocks.res_blocks(b, count))
            for (a, b), count in zip(pairwise((*widths, width)), (0, 2, 1), strict=True)
        )
        self.detail = conv(widths[1], widths[1])
        self.context = nn.Sequential(conv(2 * width, 2 * width, 1), nn.ReLU())
        self.spread = conv(2 * width, width, 1)
        self.decode = nn.Sequential(
            blocks.FeatureMemory(width, memory_width), blocks.ResBlock(width)
        )
        self.up = nn.ModuleList([conv(width, width, 1), conv(width, widths[1], 1)])
        self.refine = blocks.ResBlock(width)
        self.summary = nn.Sequential(conv(2 * width, 2 * width, 1), nn.ReLU())
        self.head = blocks.zeroed(conv(widths[1], 2))
        self.out = blocks.zeroed(conv(2 * width, 4, 1))

    def forward(self, whole: Tensor) -> Mist:
        cues, dark_channel = _cues(whole)
        x32 = self.down[0](F.relu(self.stem(cues.contiguous(memory_format=torch.channels_last))))
        x32 = x32 + F.relu(self.detail(x32))
        x16 = self.down[1](x32)
        x = self.down[2](x16)
        x = self.decode(x - self.spread(self.context(_pooled(x))))
        summary = self.out(self.summary(_pooled(x))).float()
        x = self.refine(x16 + F.interpolate(self.up[0](x), scale_factor=2.0))
        x = F.relu(x32 + F.interpolate(self.up[1](x), scale_factor=2.0, mode="bilinear"))
        # As in a guided filter, the dark channel puts the map's steps on the picture's edges.
        slope, offset = F.interpolate(
            self.head(x).float(), scale_factor=2.0, mode="bilinear"
        ).chunk(2, 1)
        opacity = DENSEST_MIST * (slope * dark_channel + offset).sigmoid()
        light, log_odds = 0.75 + 0.25 * summary[:, :3], summary[:, 3:]
        trust = ((_brightness(whole, light) - 0.57) * 9).clamp(0.25, 1.0)
        # It reaches zero, so that a dry picture is not touched at all.
        belief = (0.5 + (log_odds - self.caution) / 2).clamp(0, 1)
        return Mist(opacity, light, log_odds, trust * belief)


def _cues(whole: Tensor) -> tuple[Tensor, Tensor]:
    """Of each 2×2 cell: what the first layer sees, and the dark channel."""
    whole = whole.contiguous() * 4 - 1.5
    corners = [whole[:, :, y::2, x::2].contiguous() for y in (0, 1) for x in (0, 1)]
    mean = reduce(torch.add, corners) / 4
    brightest, darkest = reduce(torch.maximum, corners), reduce(torch.minimum, corners)
    dark_channel = darkest.amin(1, keepdim=True)
    # Mist leaves little of either, so they are magnified. Their absence marks what is drawn.
    texture = (8 * (brightest - darkest).mean(1, keepdim=True)).tanh()
    chroma = (4 * (mean - mean.mean(1, keepdim=True))).tanh()
    return torch.cat([mean, brightest, darkest, dark_channel, texture, chroma], 1), dark_channel


def _brightness(whole: Tensor, light: Tensor) -> Tensor:
    """Dark mist is always in doubt: a dull, dry day looks the same."""
    return (light + F.avg_pool2d(whole, OVERVIEW_SIZE)).sum(1, keepdim=True) / 6


def _pooled(x: Tensor) -> Tensor:
    return torch.cat([F.avg_pool2d(x, 8), F.max_pool2d(x, 8)], 1)
