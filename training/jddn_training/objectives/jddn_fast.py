"""Each part has its own target where the mist is known; plain pairs train them as one."""

import torch
from torch import Tensor
from torch.nn import functional as F

from jddn_training.batch import Batch
from jddn_training.networks.blocks import invert_scattering
from jddn_training.networks.jddn_fast import JddnFast
from jddn_training.networks.mist import Mist
from jddn_training.objectives import losses
from jddn_training.objectives.base import Objective

_RAIN = ("rainy", "streakless")
_MIST = ("rainy_overview", "streakless_overview", "clean_overview", "mist_known", "misty")


class JddnFastObjective(Objective[JddnFast]):
    @property
    def fields(self) -> tuple[str, ...]:
        return {"local": _RAIN, "whole": _MIST, "all": (*_RAIN, *_MIST, "window")}[self.part]

    def forward(self, batch: Batch) -> Tensor:
        if self.part == "local" or self.network.whole_part is None:
            return self._restoration_loss(self._streakless(batch), batch).mean()
        mist: Mist = self.network.whole_part(batch["rainy_overview"])
        loss = _mist_loss(mist, batch) * batch["mist_known"]
        if self.part == "all":
            unknown = (1 - batch["mist_known"]).view(-1, 1, 1, 1)
            with torch.autocast(unknown.device.type, enabled=False):
                shape = list(batch["rainy"].shape)
                grid = F.affine_grid(batch["window"], shape, align_corners=False)
                opacity = mist.opacity * mist.confidence * unknown
                veil = F.grid_sample(opacity, grid, padding_mode="border", align_corners=False)
            restored = invert_scattering(self._streakless(batch), 1 - veil, mist.light.clamp(0, 1))
            loss = loss + self._restoration_loss(restored, batch)
        return loss.mean()

    def _streakless(self, batch: Batch) -> Tensor:
        return batch["rainy"] - self.network.rain(batch["rainy"])

    def _restoration_loss(self, result: Tensor, batch: Batch) -> Tensor:
        settings = self.network.settings
        return losses.restoration(
            result, batch["streakless"], settings.ssim_weight, settings.error_floor
        )


def _mist_loss(mist: Mist, batch: Batch) -> Tensor:
    misty, clean = (
        batch[name][:, :, 2::4, 2::4] for name in ("streakless_overview", "clean_overview")
    )
    veil = F.interpolate(mist.opacity, misty.shape[2:], mode="bilinear")
    error = losses.mse(invert_scattering(misty, 1 - veil, mist.light), clean)
    doubt = F.binary_cross_entropy_with_logits(
        mist.log_odds.flatten(), batch["misty"], reduction="none"
    )
    return doubt + batch["misty"] * (error + 1e-3).log()
