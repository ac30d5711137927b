"""What the trainer and the exporter need from a network."""

from typing import Any, ClassVar

from torch import Tensor, nn
from torch.nn import functional as F

from jddn.models.contract import ModelInfo
from jddn_training.batch import OVERVIEW_SIZE
from jddn_training.recipe import Part
from jddn_training.settings import Settings


class Network[S: Settings = Any](nn.Module):
    architecture: ClassVar[str]
    settings_type: ClassVar[type[Settings]]

    tile_margin: int
    """Pixels of context that a tile needs. The exporter checks it."""
    tile_alignment = 1
    whole_picture: tuple[str, ...] = ()
    layers: tuple[str, ...] = ()
    neighbours: tuple[str, ...] = ()
    """The further inputs of a temporal network."""
    flow_pixels = 0

    def __init__(self, settings: S) -> None:
        super().__init__()
        self.settings = settings
        self.whole_part: nn.Module | None = None

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        """From N×3×H×W RGB in [0, 1] to `clean` (the same, clamped) and each of `layers`."""
        raise NotImplementedError

    def train_only(self, part: Part) -> dict[str, nn.Parameter]:
        """Freeze the rest, and give the parameters that are left to train."""
        self.requires_grad_(part != "whole")
        if self.whole_part is not None:
            self.whole_part.requires_grad_(part != "local")
        return {name: p for name, p in self.named_parameters() if p.requires_grad}

    def info(self, fixed_size: tuple[int, ...] = ()) -> ModelInfo:
        return ModelInfo(
            architecture=self.architecture,
            precision="fp32",
            tile_margin=self.tile_margin,
            tile_alignment=self.tile_alignment,
            overview_size=OVERVIEW_SIZE,
            whole_picture=self.whole_picture,
            layers=self.layers,
            fixed_size=fixed_size,
            neighbours=self.neighbours,
            flow_pixels=self.flow_pixels,
        )


def overview(image: Tensor) -> Tensor:
    """Samples on a regular grid: their statistics, unlike an average's, ignore picture size."""
    return F.interpolate(image, (OVERVIEW_SIZE, OVERVIEW_SIZE), mode="bilinear")
