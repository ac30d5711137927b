"""What a network is shown in one training step."""

from typing import NamedTuple

import torch
from torch import Tensor

OVERVIEW_SIZE = 128


class Batch(NamedTuple):
    """Pictures are uint8 and channels-last until `on` makes them N×C×H×W floats in [0, 1]."""

    rainy: Tensor
    clean: Tensor
    streakless: Tensor
    """With mist but no streaks. Equal to `clean` unless `mist_known`."""
    rainy_overview: Tensor
    """The whole picture that the patch comes from, sampled to OVERVIEW_SIZE."""
    clean_overview: Tensor
    streakless_overview: Tensor
    window: Tensor
    """N×2×3: where the patch lies in its picture, as `affine_grid` takes it."""
    mist_known: Tensor
    misty: Tensor
    layers: Tensor
    """SMRNet's targets: three streak layers and the transmission. 1×1 zeros unless asked for."""
    layers_known: Tensor
    light: Tensor
    light_known: Tensor

    def on(self, device: torch.device) -> Batch:
        moved = (field.to(device, non_blocking=True) for field in self)
        return Batch._make(
            field.permute(0, 3, 1, 2) / 255 if field.dtype == torch.uint8 else field
            for field in moved
        )
