"""The temporal network's loss, over a few frames that each see the result of the one before."""

import cv2
import torch
from torch import Tensor
from torch.nn import functional as F

from jddn.arrays import Array, to_bytes
from jddn.models.contract import CLEAN
from jddn_training.batch import Batch, as_floats, flows_of
from jddn_training.networks.jddn_temporal import JddnTemporal
from jddn_training.objectives import losses
from jddn_training.objectives.base import Objective
from jddn_training.synthesis.scene import Scene

_ERROR_FLOOR = 1e-4
"""Keeps dry clips from drowning rainy ones."""


class TemporalObjective(Objective[JddnTemporal]):
    @property
    def fields(self) -> tuple[str, ...]:
        return ("rainy", "clean", "flows")

    def forward(self, batch: Batch) -> Tensor:
        rainy, clean = (batch[name].contiguous() for name in ("rainy", "clean"))
        # As if the first frame had been cleaned, more or less well.
        left_in = 0.7 * torch.rand_like(rainy[:, :1, :1, :1]).square()
        results = self.unroll(batch, clean[:, :1].lerp(rainy[:, :1], left_in))
        errors = losses.mse(*(x.flatten(0, 1)[:, None] for x in (results, clean[:, 1:-1])))
        return (errors + _ERROR_FLOOR).log().mean()

    def unroll(self, batch: Batch, first_result: Tensor) -> Tensor:
        """The results for all but the first frame and the last, as the runtime would make them."""
        rainy, results = batch["rainy"].contiguous(), [first_result]
        for time, flows in enumerate(batch["flows"].unbind(1), 1):
            frame, following = rainy[:, time, None], rainy[:, time + 1, None]
            back, forth = flows.unbind(1)
            no_past, no_future = (flow[:, :1, :1, :1].isnan() for flow in (back, forth))
            previous, following = _warped(results[-1].detach(), back), _warped(following, forth)
            previous = following.where(no_past, previous)
            following = previous.where(no_future, following)
            result = self.network(frame, previous, following)[CLEAN]
            # With no neighbour, the runtime turns to the still model.
            results.append(batch["clean"][:, time, None].where(no_past & no_future, result))
        return torch.cat(results[1:], 1)


def _warped(luma: Tensor, flow: Tensor) -> Tensor:
    height, width = luma.shape[2:]
    with torch.autocast(luma.device.type, enabled=False):
        identity = torch.eye(2, 3, device=luma.device)[None]
        grid = F.affine_grid(identity, [1, 1, height, width], align_corners=False)
        grid = grid + flow.float().nan_to_num() * grid.new_tensor([2 / width, 2 / height])
        return F.grid_sample(luma, grid, padding_mode="border", align_corners=False)


def restore_clip(network: JddnTemporal, scene: Scene) -> tuple[Scene, Array]:
    """For validation: the inner frames, one below the other as grey RGB, and their result."""
    fields = {"rainy": scene.rainy, "clean": scene.clean, "flows": flows_of(scene.rainy)}
    device = next(network.parameters()).device
    moved = as_floats({name: torch.from_numpy(v)[None].to(device) for name, v in fields.items()})
    results = TemporalObjective(network, "all").unroll(moved, moved["rainy"][:, :1])
    rainy, clean, result = (
        cv2.cvtColor(to_bytes(frames[0].flatten(0, 1).cpu().numpy()), cv2.COLOR_GRAY2RGB)
        for frames in (moved["rainy"][:, 1:-1], moved["clean"][:, 1:-1], results)
    )
    return Scene(rainy, clean), result
