"""Our variant of JDDN: the paper's parts, each at the resolution that it needs."""

from itertools import pairwise

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from jddn.models.contract import CLEAN, LIGHT, MIST, RAIN
from jddn_training import losses
from jddn_training.batch import OVERVIEW_SIZE, Batch
from jddn_training.networks import blocks
from jddn_training.networks.base import Network, overview
from jddn_training.networks.blocks import conv
from jddn_training.recipe import Part
from jddn_training.settings import Settings

DENSEST_MIST = 0.85


class JddnFastSettings(Settings):
    # One entry each for 1/2, 1/4 and 1/8 scale
    widths: tuple[PositiveInt, PositiveInt, PositiveInt] = (32, 64, 64)
    blocks_down: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt] = (3, 1, 1)
    blocks_up: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt] = (3, 2, 1)
    memory_width: PositiveInt = 16
    colour_cues: bool = False
    """Also show the first layer each pixel's chroma, and which channels have clipped."""
    mist: bool = True
    mist_width: PositiveInt = 48
    mist_caution: float = 0.6
    """The log-odds of mist at which half of it is removed."""
    ssim_weight: NonNegativeFloat = 4
    """In the loss, beside the logarithm of the squared error."""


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


class MistPart(nn.Module):
    """The mist's Deep Memory Block and the AEN, on the overview."""

    def __init__(self, settings: JddnFastSettings) -> None:
        super().__init__()
        width = settings.mist_width
        self.stem = nn.Conv2d(10, width, 2, stride=2)
        self.encode = nn.Sequential(
            nn.ReLU(), nn.Conv2d(width, width, 2, stride=2), blocks.ResBlock(width)
        )
        self.context = nn.Sequential(conv(2 * width, 2 * width, 1), nn.ReLU())
        self.spread = conv(2 * width, width, 1)
        self.decode = nn.Sequential(
            blocks.FeatureMemory(width, settings.memory_width), blocks.ResBlock(width)
        )
        self.summary = nn.Sequential(conv(2 * width, 2 * width, 1), nn.ReLU())
        self.head = blocks.zeroed(conv(width, 1))
        self.out = blocks.zeroed(conv(2 * width, 4, 1))

    def forward(self, whole: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """If there is mist: its opacity (N×1×8×8) and light; and the log-odds that there is."""
        # A cell's darkest samples lie between the streaks, and show how far mist lifts black.
        darkest = -F.max_pool2d(-whole, 4)
        dark_channel = darkest.amin(1, keepdim=True)
        cells = [F.avg_pool2d(whole, 4), F.max_pool2d(whole, 4), darkest, dark_channel]
        x = self.encode(self.stem(torch.cat(cells, 1) * 4 - 1.5))  # 32×32 to 8×8
        # A minus, because OpenCV fuses a sum into the convolution and then cannot broadcast.
        x = self.decode(x - self.spread(self.context(_pooled(x))))
        summary = self.out(self.summary(_pooled(x))).float()
        opacity = DENSEST_MIST * self.head(x).float().sigmoid()
        return opacity, 0.75 + 0.25 * summary[:, :3], summary[:, 3:]


def _pooled(x: Tensor) -> Tensor:
    return torch.cat([F.avg_pool2d(x, 8), F.max_pool2d(x, 8)], 1)


class JddnFast(Network):
    architecture = "jddn-fast"
    settings_type = JddnFastSettings
    tile_margin = 48
    tile_alignment = 8

    def __init__(self, settings: JddnFastSettings) -> None:
        super().__init__(settings)
        self.mist_caution, self.ssim_weight = settings.mist_caution, settings.ssim_weight
        self.rain_part = RainPart(settings)
        if settings.mist:
            self.whole_part, self.whole_picture = MistPart(settings), (MIST, LIGHT)
        self.layers = (RAIN, *self.whole_picture)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        rain = self._rain(image)
        if self.whole_part is None:
            return {CLEAN: (image - rain).clamp(0, 1), RAIN: rain}
        whole = overview(image)
        opacity, light, odds = self.whole_part(whole)
        mist, light = opacity * self._confidence(odds, light, whole), light.clamp(0, 1)
        veil = F.interpolate(mist, image.shape[2:], mode="bilinear")
        clean = blocks.invert_scattering(image - rain, 1 - veil, light)  # Eq. 3
        return {CLEAN: clean.clamp(0, 1), RAIN: rain, MIST: mist, LIGHT: light}

    def _confidence(self, odds: Tensor, light: Tensor, whole: Tensor) -> Tensor:
        """When in doubt, do less. Dark mist is always in doubt: a dull, dry day looks the same."""
        brightness = (light + F.avg_pool2d(whole, OVERVIEW_SIZE)).sum(1, keepdim=True) / 6
        trust = ((brightness - 0.48) * 6).clamp(0.3, 1.0)
        return trust * torch.sigmoid(3 * (odds - self.mist_caution))

    def _rain(self, image: Tensor) -> Tensor:
        height, width = image.shape[2:]
        padding = (0, (width + 7) // 8 * 8 - width, 0, (height + 7) // 8 * 8 - height)
        maps = self.rain_part(F.pad(image, padding, mode="replicate"))[:, :, :height, :width]
        gain, added = maps.split([1, 3], 1)
        return torch.as_tensor((1 - image) * gain + added)  # Eq. 3 for white drops

    def loss(self, batch: Batch, part: Part) -> Tensor:
        """Each part has its own target where the mist is known; plain pairs train them as one."""
        if part == "local" or self.whole_part is None:
            streakless = batch.rainy - self._rain(batch.rainy)
            return losses.restoration(streakless, batch.streakless, self.ssim_weight).mean()
        opacity, light, odds = self.whole_part(batch.rainy_overview)
        loss = self._mist_loss(batch, opacity, light, odds) * batch.mist_known
        if part == "all":
            unknown = (1 - batch.mist_known).view(-1, 1, 1, 1)
            with torch.autocast(odds.device.type, enabled=False):
                grid = F.affine_grid(batch.window, list(batch.rainy.shape), align_corners=False)
                mist = opacity * self._confidence(odds, light, batch.rainy_overview) * unknown
                veil = F.grid_sample(mist, grid, padding_mode="border", align_corners=False)
            streakless = batch.rainy - self._rain(batch.rainy)
            restored = blocks.invert_scattering(streakless, 1 - veil, light.clamp(0, 1))
            loss = loss + losses.restoration(restored, batch.streakless, self.ssim_weight)
        return loss.mean()

    def _mist_loss(self, batch: Batch, opacity: Tensor, light: Tensor, odds: Tensor) -> Tensor:
        misty, clean = (
            picture[:, :, 2::4, 2::4]
            for picture in (batch.streakless_overview, batch.clean_overview)
        )
        veil = F.interpolate(opacity, misty.shape[2:], mode="bilinear")
        error = losses.mse(blocks.invert_scattering(misty, 1 - veil, light), clean)
        doubt = F.binary_cross_entropy_with_logits(odds.flatten(), batch.misty, reduction="none")
        return doubt + batch.misty * (error + 1e-3).log()
