"""JDDN as published (J. Imaging 9(7):129, 2023). docs/papers.md lists our choices."""

from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from jddn.models.contract import CLEAN, LIGHT, MIST, RAIN
from jddn_training.networks import blocks
from jddn_training.networks.base import Network, overview
from jddn_training.networks.blocks import STAGES, conv
from jddn_training.settings import Settings

LEAST_TRANSMISSION = 0.1


class JddnSettings(Settings):
    width: PositiveInt = 32
    mcb_width: PositiveInt = 16
    # Table 6's ablations
    scattering: bool = True
    mcb: bool = True
    lstm: bool = True


class DeepMemoryBlock(nn.Module):
    def __init__(self, width: int, lstm: bool) -> None:
        super().__init__()
        self.stem = blocks.ConcatConv([3, 3], width)
        self.memory = blocks.ConvLstm(width, width) if lstm else conv(width, width)
        self.residual = blocks.res_blocks(width, 3)
        self.head = blocks.zeroed(conv(width, 3))

    def forward(self, y: Tensor) -> list[Tensor]:
        """Each stage's map (Eq. 4), N×3×H×W."""
        maps, state = [y], None
        for _ in range(STAGES):
            z = F.relu(self.stem(y, maps[-1]))  # Eq. 5
            if isinstance(self.memory, blocks.ConvLstm):
                state = self.memory(self.memory.from_input(z), state)  # Eq. 6
                h = state[0]
            else:
                h = F.relu(self.memory(z))
            maps.append(self.head(self.residual(h) + h).float())  # Eq. 8
        return maps[1:]


def light_network(width: int) -> nn.Sequential:
    """The AEN: from the overview to N×3×1×1."""
    layers: list[nn.Module] = []
    for inputs in (3, width, width, width):
        layers += [nn.Conv2d(inputs, width, 4, stride=2, padding=1), nn.ReLU()]
    return nn.Sequential(*layers, nn.MaxPool2d(8), conv(width, 3, 1), nn.Sigmoid())


class Jddn(Network[JddnSettings]):
    architecture = "jddn"
    settings_type = JddnSettings

    def __init__(self, settings: JddnSettings) -> None:
        super().__init__(settings)
        width = settings.width
        self.tile_margin = settings.scattering * (2 * STAGES * 9 + 3) + settings.mcb * 6
        self.refine = blocks.MultiScaleBlock(3, settings.mcb_width) if settings.mcb else None
        if settings.scattering:
            self.whole_picture, self.layers = (LIGHT,), (RAIN, MIST, LIGHT)
            self.whole_part = light_network(width)
            self.rain_block = DeepMemoryBlock(width, settings.lstm)
            self.between = nn.Sequential(
                conv(3, width), nn.ReLU(), conv(width, width), nn.ReLU(), conv(width, 3)
            )
            self.mist_block = DeepMemoryBlock(width, settings.lstm)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        layers = self.stage_maps(image, overview(image))[-1]
        return {CLEAN: self.restore(image, layers).clamp(0, 1), **layers}

    def stage_maps(self, image: Tensor, whole: Tensor) -> list[dict[str, Tensor]]:
        if self.whole_part is None:
            return [{}]
        light = self.whole_part(whole).float()
        rains = self.rain_block(image)
        mists = self.mist_block(self.between(rains[-1]))
        return [{RAIN: r, MIST: m, LIGHT: light} for r, m in zip(rains, mists, strict=True)]

    def restore(self, image: Tensor, layers: dict[str, Tensor]) -> Tensor:
        if layers:
            # Tr = 1 − rain and Tf = −mist, so that zero maps change nothing.
            transmission = (1 - layers[RAIN] - layers[MIST]).clamp(min=LEAST_TRANSMISSION)
            image = blocks.invert_scattering(image, transmission, layers[LIGHT])  # Eq. 3
        return image if self.refine is None else self.refine(image)
