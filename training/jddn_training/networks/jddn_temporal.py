"""Our variant of JDDN for video. The memory runs from frame to frame, not from stage to stage."""

from itertools import pairwise
from typing import Self

import torch
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from jddn.models.contract import CLEAN, NEXT, PREVIOUS
from jddn_training.networks import blocks
from jddn_training.networks.base import Network
from jddn_training.networks.blocks import conv
from jddn_training.settings import Settings

_CELL = 4
"""Full-size tensors would cost more than all the arithmetic, so the U-shape starts at 1/4."""


class JddnTemporalSettings(Settings):
    # One entry for each scale from 1/4 down
    widths: tuple[PositiveInt, ...] = Field(default=(32, 48, 64), min_length=1, max_length=5)
    blocks_down: tuple[NonNegativeInt, ...] = (1, 1, 2)
    blocks_up: tuple[NonNegativeInt, ...] = (1, 1, 0)
    flow_pixels: int = Field(default=80_000, ge=1024)
    """The runtime reduces frames to at most this many pixels to find their motion."""

    @model_validator(mode="after")
    def _has_blocks_for_each_scale(self) -> Self:
        if not len(self.widths) == len(self.blocks_down) == len(self.blocks_up):
            raise ValueError("widths, blocks_down and blocks_up must be of one length")
        return self


class JddnTemporal(Network[JddnTemporalSettings]):
    architecture = "jddn-temporal"
    settings_type = JddnTemporalSettings
    neighbours = (PREVIOUS, NEXT)

    def __init__(self, settings: JddnTemporalSettings) -> None:
        super().__init__(settings)
        widths, down, up = settings.widths, settings.blocks_down, settings.blocks_up
        self.stem = nn.Conv2d(4, widths[0], _CELL, stride=_CELL)
        self.encode = nn.ModuleList(map(blocks.res_blocks, widths, down, strict=True))
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2) for a, b in pairwise(widths))
        self.decode = nn.ModuleList(map(blocks.res_blocks, widths, up, strict=True))
        self.up = nn.ModuleList(conv(b, a, 1) for a, b in pairwise(widths))
        self.head = nn.ModuleList(blocks.zeroed(conv(widths[0], _CELL**2, 1)) for _ in range(3))

        self.flow_pixels = settings.flow_pixels
        strides = [_CELL * 2**scale for scale in range(len(widths))]
        self.tile_alignment = strides[-1]
        reaches = (2 * stride * (a + b) for stride, a, b in zip(strides, down, up, strict=True))
        self.tile_margin = sum(reaches) + strides[-1]

    def forward(self, image: Tensor, previous: Tensor, following: Tensor) -> dict[str, Tensor]:  # type: ignore[override]
        """N×1×H×W luma: a frame, and aligned with it, the previous result and the next frame."""
        height, width = image.shape[2:]
        image, previous, following = (
            blocks.padded(plane, self.tile_alignment) for plane in (image, previous, following)
        )
        over_previous, over_next = image - previous, image - following
        over_both = F.relu(over_previous - F.relu(over_previous - over_next))  # as a streak is
        cues = [image - 0.5, *(torch.tanh(6 * d) for d in (over_previous, over_next, over_both))]
        x = self._features(torch.cat(cues, 1))
        own, from_previous, from_next = (F.pixel_shuffle(h(x), _CELL).float() for h in self.head)
        rain = 0.1 * own + from_previous * over_previous + from_next * over_next
        return {CLEAN: (image - rain)[:, :, :height, :width].clamp(0, 1)}

    def _features(self, cues: Tensor) -> Tensor:
        levels = [self.encode[0](self.stem(cues))]
        for down, encode in zip(self.down, self.encode[1:], strict=True):
            levels.append(encode(down(levels[-1])))
        x: Tensor = self.decode[-1](levels.pop())
        for scale in reversed(range(len(levels))):
            x = self.decode[scale](
                levels[scale] + F.interpolate(self.up[scale](x), scale_factor=2.0)
            )
        return x
