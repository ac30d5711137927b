"""The SMRNet paper's losses."""

import torch
from torch import Tensor

from jddn_training.batch import Batch
from jddn_training.networks.blocks import brightest_pixel
from jddn_training.networks.smrnet import SmrNet
from jddn_training.objectives import losses
from jddn_training.objectives.base import Objective


class SmrNetObjective(Objective[SmrNet]):
    @property
    def fields(self) -> tuple[str, ...]:
        veil = ("transmission", "light", "light_known")
        return ("rainy", "clean", "rainy_overview", "streaks", "streaks_known", *veil)

    def forward(self, batch: Batch) -> Tensor:
        # The brightest pixel is often a streak, and inference has nothing else.
        share = self.network.settings.known_light * batch["light_known"]
        known = (torch.rand_like(share) < share).view(-1, 1, 1, 1)
        light = torch.where(known, batch["light"], brightest_pixel(batch["rainy_overview"]))
        estimate = self.network.estimate(batch["rainy"], light)
        loss = losses.mse(estimate.clean, batch["clean"])
        if estimate.streaks:  # Eq. 4. Fewer than three modules share out the three layers.
            targets = batch["streaks"].tensor_split(len(estimate.streaks), 1)
            for found, target in zip(estimate.streaks, targets, strict=True):
                error = losses.mse(found, target.sum(1, keepdim=True))
                loss = loss + batch["streaks_known"] * error
        if estimate.gain is not None:  # Eq. 6, as a relative error: 1/α has no upper bound
            ratio = estimate.gain * batch["transmission"]
            loss = loss + 0.1 * batch["light_known"] * losses.mse(ratio, torch.ones_like(ratio))
        return loss.mean()
