"""Our variant of JDDN: the paper's parts, each at the resolution that it needs."""

import math
from itertools import pairwise
from typing import Literal, Self

import torch
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)
from torch import Tensor, nn
from torch.nn import functional as F

from jddn.models.contract import CLEAN, LIGHT, MIST, RAIN
from jddn_training.networks import blocks
from jddn_training.networks.base import Network, overview
from jddn_training.networks.blocks import conv
from jddn_training.networks.mist import CoarseMist, FineMist
from jddn_training.settings import Settings

_DROP_LIGHT = 1.35
"""Above white, so that a single map can also clear streaks that have clipped."""


class JddnFastSettings(Settings):
    cell: Literal[2, 4] = 2
    """The U-shape starts at 1/`cell` scale."""
    # One entry for each scale from there down
    widths: tuple[PositiveInt, ...] = Field(default=(32, 64, 64), max_length=5)
    blocks_down: tuple[NonNegativeInt, ...] = (3, 1, 1)
    blocks_up: tuple[NonNegativeInt, ...] = (3, 2, 1)
    one_map: bool = False
    """The streaks' gain alone. Full-size maps take much of a small network's time."""
    memory_width: PositiveInt = 16
    memory_stride: PositiveInt = 8
    """The Deep Memory Block and the MCB work at 1/`memory_stride` scale."""
    colour_cues: bool = False
    """Also show the first layer each pixel's chroma, and which channels have clipped."""
    mist: bool = True
    fine_mist: bool = False
    """A 64×64 mist map, in place of an 8×8 one."""
    mist_width: PositiveInt = 48
    mist_caution: float = 0.6
    """The log-odds of mist at which half of it is removed."""
    ssim_weight: NonNegativeFloat = 4
    """In the loss, beside the logarithm of the squared error."""
    error_floor: PositiveFloat = 2e-4
    """Under that logarithm. A lower one gives faint rain and dry pictures more weight."""

    @property
    def strides(self) -> list[int]:
        return [self.cell * 2**level for level in range(len(self.widths))]

    @model_validator(mode="after")
    def _has_each_scale(self) -> Self:
        if not len(self.widths) == len(self.blocks_down) == len(self.blocks_up):
            raise ValueError("widths, blocks_down and blocks_up must be of one length")
        if self.memory_stride not in self.strides:
            raise ValueError(f"widths has no entry for the memory's 1/{self.memory_stride} scale")
        return self


class RainPart(nn.Module):
    """A U-shape with the Deep Memory Block and the MCB. Sides are multiples of its last stride."""

    def __init__(self, settings: JddnFastSettings) -> None:
        super().__init__()
        widths, narrow, cell = settings.widths, settings.memory_width, settings.cell
        self.colour_cues, self.cell = settings.colour_cues, cell
        self.memory_level = settings.strides.index(settings.memory_stride)
        self.stem = nn.Conv2d(9 if self.colour_cues else 3, widths[0], cell + 2, cell, padding=1)
        self.encode = nn.ModuleList(
            map(blocks.res_blocks, widths, settings.blocks_down, strict=True)
        )
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2) for a, b in pairwise(widths))
        self.memory = blocks.FeatureMemory(widths[self.memory_level], narrow)
        self.multi_scale = nn.Sequential(
            conv(widths[self.memory_level], narrow, 1),
            blocks.MultiScaleBlock(narrow, narrow),
            conv(narrow, widths[self.memory_level], 1),
        )
        self.decode = nn.ModuleList(map(blocks.res_blocks, widths, settings.blocks_up, strict=True))
        self.up = nn.ModuleList(conv(b, a, 1) for a, b in pairwise(widths))
        maps = 1 if settings.one_map else 4
        self.head = blocks.zeroed(conv(widths[0], maps * cell**2, 3 if cell == 2 else 1))

    def forward(self, image: Tensor) -> Tensor:
        """The streaks' gain 1/Tr − 1, and unless `one_map`, the light they add in R, G and B."""
        x = self.stem(_with_cues(image) if self.colour_cues else image - 0.5)
        return F.pixel_shuffle(self.head(self._from_level(0, x)), self.cell).float()

    def _from_level(self, level: int, x: Tensor) -> Tensor:
        skip = x = self.encode[level](x)
        if level == self.memory_level:
            skip = self.memory(x)
            skip = skip + self.multi_scale(skip)
        if level < len(self.down):  # beside the memory, so that their reaches do not add up
            below = self._from_level(level + 1, self.down[level](x))
            # Unlike a transposed convolution, this way up stays in ONNX Runtime's fast layouts.
            skip = skip + F.interpolate(self.up[level](below), scale_factor=2.0)
        return torch.as_tensor(self.decode[level](skip))


def _with_cues(image: Tensor) -> Tensor:
    """Grey rain leaves the scene's chroma as it was, until a channel clips."""
    chroma = image - image.mean(1, keepdim=True)
    clipped = F.relu(image * 255 - 254)
    return torch.cat([image - 0.5, 8 * chroma, clipped], 1)


def tile_margin(settings: JddnFastSettings) -> int:
    """A share of the receptive field, at whose rim a pixel has next to no effect."""
    counts = zip(settings.strides, settings.blocks_down, settings.blocks_up, strict=True)
    reaches = [2 * stride * (down + up) for stride, down, up in counts]
    split = settings.strides.index(settings.memory_stride) + 1
    memory = settings.memory_stride * (blocks.STAGES - 1 + 6)  # with the MCB
    reach = 4 + settings.strides[-1] + sum(reaches[:split]) + max(memory, sum(reaches[split:]))
    return 8 * math.ceil(0.5 * reach / 8)


class JddnFast(Network[JddnFastSettings]):
    architecture = "jddn-fast"
    settings_type = JddnFastSettings

    def __init__(self, settings: JddnFastSettings) -> None:
        super().__init__(settings)
        self.tile_margin, self.tile_alignment = tile_margin(settings), settings.strides[-1]
        self.rain_part = RainPart(settings)
        if settings.mist:
            kind = FineMist if settings.fine_mist else CoarseMist
            self.whole_part = kind(
                settings.mist_width, settings.memory_width, settings.mist_caution
            )
            self.whole_picture = (MIST, LIGHT)
        self.layers = (RAIN, *self.whole_picture)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        rain = self.rain(image)
        if self.whole_part is None:
            return {CLEAN: (image - rain).clamp(0, 1), RAIN: rain}
        found = self.whole_part(overview(image))
        mist, light = found.opacity * found.confidence, found.light.clamp(0, 1)
        veil = F.interpolate(mist, image.shape[2:], mode="bilinear")
        clean = blocks.invert_scattering(image - rain, 1 - veil, light)  # Eq. 3
        return {CLEAN: clean.clamp(0, 1), RAIN: rain, MIST: mist, LIGHT: light}

    def rain(self, image: Tensor) -> Tensor:
        height, width = image.shape[2:]
        maps = self.rain_part(blocks.padded(image, self.tile_alignment))[:, :, :height, :width]
        if self.settings.one_map:
            return torch.as_tensor((_DROP_LIGHT - image) * maps)
        gain, added = maps.split([1, 3], 1)
        return torch.as_tensor((1 - image) * gain + added)  # Eq. 3 for white drops
