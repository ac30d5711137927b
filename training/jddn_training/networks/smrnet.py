"""SMRNet and SMRNet-veil (Li, Cheong and Tan, 2017). docs/papers.md lists our choices."""

from typing import ClassVar, NamedTuple

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from jddn.models.contract import CLEAN, LIGHT, MIST, RAIN
from jddn_training.networks import blocks
from jddn_training.networks.base import Network, overview
from jddn_training.networks.blocks import ConcatConv, conv
from jddn_training.settings import Settings

ITERATIONS = 4


class SmrNetSettings(Settings):
    modules: int = Field(3, ge=0, le=3)
    """Parallel recurrent sub-networks (Fig. 9)."""
    stages: PositiveInt = 2
    width: PositiveInt = 16
    dense_layers: PositiveInt = 6
    known_light: float = Field(0.5, ge=0, le=1)
    """The share of patches that train with the true light, and not with the brightest pixel."""


class Backbone(nn.Module):
    """DenseNet. With no transition layers, its blocks run together into one."""

    def __init__(self, growth: int, depth: int) -> None:
        super().__init__()
        self.stem = conv(3, 2 * growth)
        self.dense = nn.ModuleList(conv((2 + n) * growth, growth) for n in range(depth))
        self.squeeze = conv((2 + depth) * growth, 2 * growth, 1)

    def forward(self, image: Tensor) -> Tensor:
        x = F.relu(self.stem(image - 0.5))
        for layer in self.dense:
            x = torch.cat([x, F.relu(layer(x))], 1)
        return F.relu(self.squeeze(x))


class RecurrentModule(nn.Module):
    """Refines one N×1×H×W map four times, with shared weights and shortcuts."""

    def __init__(self, inputs: list[int], width: int) -> None:
        super().__init__()
        self.entry = ConcatConv(inputs, width)
        self.feedback = conv(1, width)
        self.residual = blocks.ResBlock(width)
        self.head = blocks.zeroed(conv(width, 1))

    def forward(self, *inputs: Tensor) -> Tensor:
        context = self.entry(*inputs)
        h = self.residual(context)
        for _ in range(ITERATIONS - 1):
            h = self.residual(h + context + self.feedback(self.head(h)))
        return torch.as_tensor(self.head(h)).float()


class Estimate(NamedTuple):
    clean: Tensor
    layers: dict[str, Tensor]
    streaks: list[Tensor]
    """One map per module, summed over the stages."""
    gain: Tensor | None


class SmrNet(Network[SmrNetSettings]):
    architecture = "smrnet"
    settings_type = SmrNetSettings
    veil: ClassVar[bool] = False

    def __init__(self, settings: SmrNetSettings) -> None:
        super().__init__(settings)
        width, count = settings.width, settings.modules
        stages = settings.stages if count or self.veil else 0
        self.tile_margin = settings.dense_layers + 3 + stages * 4 * ITERATIONS
        self.whole_picture = (LIGHT,) if self.veil else ()
        self.layers = ((RAIN,) if count else ()) + ((MIST, LIGHT) if self.veil else ())
        self.backbone = Backbone(width, settings.dense_layers)
        self.streak_modules, self.veil_modules = nn.ModuleList(), nn.ModuleList()
        inputs = [2 * width, 3]
        for _ in range(stages):
            parallel = (RecurrentModule(inputs, width) for _ in range(count))
            self.streak_modules.append(nn.ModuleList(parallel))
            if self.veil:
                self.veil_modules.append(RecurrentModule(inputs, width))
            inputs = inputs + [1] * count
        self.fusion = ConcatConv(inputs, width)
        self.head = blocks.zeroed(conv(width, 3))

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        estimate = self.estimate(image, blocks.brightest_pixel(overview(image)))
        return {CLEAN: estimate.clean.clamp(0, 1), **estimate.layers}

    def estimate(self, image: Tensor, light: Tensor) -> Estimate:
        features = self.backbone(image)
        result, gain = image, None
        layers: dict[str, Tensor] = {}
        maps: list[Tensor] = []
        streaks: list[Tensor] = []
        for stage, parallel in enumerate(self.streak_modules):
            inputs = (features, result, *maps)
            found = [module(*inputs) for module in parallel.children()]
            maps += found
            streaks = [a + b for a, b in zip(streaks, found, strict=True)] if stage else found
            transmission: Tensor | None = None
            if self.veil:
                gain = (1 if gain is None else gain) + self.veil_modules[stage](*inputs)  # 1/α
                transmission = 1 / gain.clamp(min=0.5)
                layers |= {MIST: 1 - transmission, LIGHT: light}
            result = image
            if streaks:
                total = sum(streaks[1:], streaks[0])
                layers[RAIN] = total if transmission is None else total * transmission
                result = result - layers[RAIN]  # Eq. 2
            if self.veil:
                result = blocks.invert_scattering(result, 1 - layers[MIST], light)  # Eq. 5
        clean = result + self.head(F.relu(self.fusion(features, result, *maps)))
        return Estimate(clean, layers, streaks, gain)


class SmrNetVeil(SmrNet):
    architecture = "smrnet-veil"
    veil = True
