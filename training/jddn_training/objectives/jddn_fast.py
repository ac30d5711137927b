"""Each part has its own target where the mist is known; plain pairs train them as one."""

from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional as F

from jddn_training.batch import Batch
from jddn_training.networks.blocks import invert_scattering
from jddn_training.networks.jddn_fast import JddnFast
from jddn_training.networks.mist import Mist
from jddn_training.objectives import losses
from jddn_training.objectives.base import Objective
from jddn_training.objectives.hard_negatives import HardNegatives

_RAIN = ("rainy", "streakless")
_MIST = (
    "rainy_overview",
    "streakless_overview",
    "clean_overview",
    "mist_known",
    "misty",
    "overlay",
)
_NOISE = 0.006
"""Clearing mist amplifies the picture's noise, which is all that dense fog has to show."""


class JddnFastObjective(Objective[JddnFast]):
    @cached_property
    def _hard_negatives(self) -> dict[torch.Size, HardNegatives]:
        return {}

    @property
    def fields(self) -> tuple[str, ...]:
        return {"local": _RAIN, "whole": _MIST, "all": (*_RAIN, *_MIST, "window")}[self.part]

    def forward(self, batch: Batch) -> Tensor:
        if self.part == "local" or self.network.whole_part is None:
            return self._rain_loss(batch).mean()
        mist: Mist = self.network.whole_part(batch["rainy_overview"])
        loss = (_mist_loss(mist, batch) + self._overlay_loss(mist, batch)) * batch["mist_known"]
        if self.part == "all":
            unknown = (1 - batch["mist_known"]).view(-1, 1, 1, 1)
            with torch.autocast(unknown.device.type, enabled=False):
                shape = list(batch["rainy"].shape)
                grid = F.affine_grid(batch["window"], shape, align_corners=False)
                opacity = mist.opacity * mist.confidence * unknown
                veil = F.grid_sample(opacity, grid, padding_mode="border", align_corners=False)
            restored = invert_scattering(self._streakless(batch), 1 - veil, mist.light.clamp(0, 1))
            harm = self.harm_weight * self._harm(restored, batch)
            loss = loss + self._restoration_loss(restored, batch) + harm
        return loss.mean()

    def _rain_loss(self, batch: Batch) -> Tensor:
        if not self.harm_weight:
            return self._restoration_loss(self._streakless(batch), batch)
        fresh = batch["rainy"]
        if (size := fresh.shape[1:]) not in self._hard_negatives:
            self._hard_negatives[size] = HardNegatives(fresh, max(4, round(5 / self.harm_weight)))
        again = self._hard_negatives[size].draw(len(fresh))
        batch = {
            name: torch.cat([batch[name], again]).contiguous(memory_format=torch.channels_last)
            for name in _RAIN
        }
        result = self._streakless(batch)
        harm = self._harm(result, batch)
        self._hard_negatives[size].update(batch["rainy"], harm)
        return self._restoration_loss(result, batch) + self.harm_weight * harm

    def _overlay_loss(self, mist: Mist, batch: Batch) -> Tensor:
        """A bar, stamp or object is to stay as it is, and to change nothing around it."""
        assert self.network.whole_part is not None
        count = (len(mist.opacity) + 2) // 3  # a third of the batch is enough
        overview, misty = batch["rainy_overview"][:count], batch["misty"][:count]
        paint, cover = batch["overlay"][:count].split([3, 1], 1)
        covered = overview.lerp(paint, cover)
        found: Mist = self.network.whole_part(covered)
        plain = Mist._make(field[:count] for field in mist)
        expected = _cleared(overview, plain).lerp(_sampled(paint), _sampled(cover))
        result = _cleared(covered, found)
        # Inside the cover, what counts is what shows after clamping.
        result = result.lerp(result.clamp(0, 1), _sampled(cover))
        drift = losses.mse(result, expected)
        loss = _doubt(found, misty) + misty * 0.5 * (drift + 1e-4).log()
        return F.pad(loss, (0, len(mist.opacity) - count))

    def _streakless(self, batch: Batch) -> Tensor:
        return batch["rainy"] - self.network.rain(batch["rainy"])

    def _restoration_loss(self, result: Tensor, batch: Batch) -> Tensor:
        settings = self.network.settings
        target, floor = batch["streakless"], settings.error_floor
        return losses.restoration(result, target, settings.ssim_weight, floor)

    def _harm(self, result: Tensor, batch: Batch) -> Tensor:
        """The RMS change to a dry patch, from 1 up, in units of the error floor."""
        error = losses.mse(result, batch["streakless"]) / self.network.settings.error_floor
        return losses.is_dry(batch["rainy"], batch["streakless"]) * (error + 1).sqrt()


def _sampled(overview: Tensor) -> Tensor:
    return overview[:, :, ::2, ::2]


def _cleared(overview: Tensor, mist: Mist) -> Tensor:
    samples = _sampled(overview)
    veil = F.interpolate(mist.opacity, samples.shape[2:], mode="bilinear")
    return invert_scattering(samples, 1 - veil, mist.light)


def _doubt(mist: Mist, misty: Tensor) -> Tensor:
    return 2 * F.binary_cross_entropy_with_logits(mist.log_odds.flatten(), misty, reduction="none")


def _mist_loss(mist: Mist, batch: Batch) -> Tensor:
    cleared = _cleared(batch["streakless_overview"], mist)
    error = losses.mse(cleared, _sampled(batch["clean_overview"]))
    noise = (_NOISE * mist.opacity / (1 - mist.opacity)).square().mean((1, 2, 3))
    return _doubt(mist, batch["misty"]) + batch["misty"] * (error + noise + 1e-3).log()
