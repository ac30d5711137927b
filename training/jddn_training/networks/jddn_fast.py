"""Our variant of JDDN: the paper's parts, each at the resolution that it needs."""

import math
from itertools import pairwise

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from jddn.models.contract import CLEAN, LIGHT, MIST, RAIN
from jddn_training.networks import blocks
from jddn_training.networks.base import Network, overview
from jddn_training.networks.blocks import conv
from jddn_training.networks.mist import CoarseMist, FineMist
from jddn_training.settings import Settings


class JddnFastSettings(Settings):
    # One entry each for 1/2, 1/4 and 1/8 scale
    widths: tuple[PositiveInt, PositiveInt, PositiveInt] = (32, 64, 64)
    blocks_down: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt] = (3, 1, 1)
    blocks_up: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt] = (3, 2, 1)
    memory_width: PositiveInt = 16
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


class RainPart(nn.Module):
    """A U-shape with the Deep Memory Block and the MCB at its foot. Sides are multiples of 8."""

    def __init__(self, settings: JddnFastSettings) -> None:
        super().__init__()
        widths, narrow = settings.widths, settings.memory_width
        self.colour_cues = settings.colour_cues
        self.stem = nn.Conv2d(9 if self.colour_cues else 3, widths[0], 4, stride=2, padding=1)
        self.encode = nn.ModuleList(
            map(blocks.res_blocks, widths, settings.blocks_down, strict=False)
        )
        self.down = nn.ModuleList(nn.Conv2d(a, b, 2, stride=2) for a, b in pairwise(widths))
        self.memory = blocks.FeatureMemory(widths[2], narrow)
        self.multi_scale = nn.Sequential(
            conv(widths[2], narrow, 1),
            blocks.MultiScaleBlock(narrow, narrow),
            conv(narrow, widths[2], 1),
        )
        self.decode = nn.ModuleList(
            map(blocks.res_blocks, widths, settings.blocks_up, strict=False)
        )
        self.up = nn.ModuleList(conv(b, a, 1) for a, b in pairwise(widths))
        self.head = blocks.zeroed(conv(widths[0], 16))

    def forward(self, image: Tensor) -> Tensor:
        """N×4×H×W: the streaks' gain 1/Tr − 1, and the light that they add in R, G and B."""
        half = self.encode[0](self.stem(_with_cues(image) if self.colour_cues else image - 0.5))
        quarter = self.encode[1](self.down[0](half))
        x = self.memory(self.encode[2](self.down[1](quarter)))
        x = self.decode[2](x + self.multi_scale(x))
        # Unlike a transposed convolution, this way up stays in ONNX Runtime's fast layouts.
        x = self.decode[1](quarter + F.interpolate(self.up[1](x), scale_factor=2.0))
        x = self.decode[0](half + F.interpolate(self.up[0](x), scale_factor=2.0))
        return F.pixel_shuffle(self.head(x), 2).float()


def _with_cues(image: Tensor) -> Tensor:
    """Grey rain leaves the scene's chroma as it was, until a channel clips."""
    chroma = image - image.mean(1, keepdim=True)
    clipped = F.relu(image * 255 - 254)
    return torch.cat([image - 0.5, 8 * chroma, clipped], 1)


def tile_margin(settings: JddnFastSettings) -> int:
    """A share of the receptive field, at whose rim a pixel has next to no effect."""
    counts = zip((2, 4, 8), settings.blocks_down, settings.blocks_up, strict=True)
    foot = 8 * (blocks.STAGES - 1 + 6)  # the memory and the MCB
    reach = 12 + foot + sum(2 * stride * (down + up) for stride, down, up in counts)
    return 8 * math.ceil(0.5 * reach / 8)


class JddnFast(Network[JddnFastSettings]):
    architecture = "jddn-fast"
    settings_type = JddnFastSettings
    tile_alignment = 8

    def __init__(self, settings: JddnFastSettings) -> None:
        super().__init__(settings)
        self.tile_margin = tile_margin(settings)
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
        padding = (0, (width + 7) // 8 * 8 - width, 0, (height + 7) // 8 * 8 - height)
        maps = self.rain_part(F.pad(image, padding, mode="replicate"))[:, :, :height, :width]
        gain, added = maps.split([1, 3], 1)
        return torch.as_tensor((1 - image) * gain + added)  # Eq. 3 for white drops
