"""The JDDN paper's losses."""

import torch
from torch import Tensor

from jddn_training.batch import Batch
from jddn_training.networks.blocks import brightest_pixel
from jddn_training.networks.jddn import Jddn
from jddn_training.objectives import losses
from jddn_training.objectives.base import Objective


class JddnObjective(Objective[Jddn]):
    @property
    def fields(self) -> tuple[str, ...]:
        targets = ("clean_overview",) if self.part == "whole" else ("rainy", "clean")
        return ("rainy_overview", *targets)

    def forward(self, batch: Batch) -> Tensor:
        network, overview = self.network, batch["rainy_overview"]
        if self.part == "whole" and network.whole_part is not None:
            wet = (overview - batch["clean_overview"]).mean(1, keepdim=True) > 0.05
            target = brightest_pixel(overview, among=wet)
            return losses.mse(network.whole_part(overview).float(), target).mean()  # Eq. 9
        scores = [
            losses.ssim(network.restore(batch["rainy"], maps), batch["clean"])
            for maps in network.stage_maps(batch["rainy"], overview)
        ]
        return -torch.stack(scores).mean()  # Eq. 18-19, with equal λ
