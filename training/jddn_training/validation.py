"""Scoring a network on the scenes kept aside, and logging what it makes of them."""

from statistics import fmean

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from jddn.arrays import from_planes, to_tensor
from jddn.models.contract import CLEAN
from jddn_evaluation.metrics import luma_psnr
from jddn_training.networks import Network
from jddn_training.synthesis.scene import Scene

_CEILING = 50.0  # so that dry pictures do not outvote rainy ones


@torch.inference_mode()
def validate(
    network: Network, sets: dict[str, list[Scene]], log: SummaryWriter, step: int
) -> dict[str, float]:
    """The mean Y-channel PSNR of each set."""
    device = next(network.parameters()).device
    scores = {}
    for name, scenes in sets.items():
        results = []
        for scene in scenes:
            image = torch.from_numpy(to_tensor(scene.rainy))
            clean = network(image.to(device, memory_format=torch.channels_last))[CLEAN]
            results.append(from_planes(clean[0].contiguous().cpu().numpy(), scene.rainy.dtype))
        scores[name] = fmean(
            min(_CEILING, luma_psnr(result, scene.clean))
            for result, scene in zip(results, scenes, strict=True)
        )
        log.add_scalar(f"psnr/{name}", scores[name], step)
        sample = np.hstack([scenes[0].rainy, results[0], scenes[0].clean])
        log.add_image(f"rainy, result, clean/{name}", sample, step, dataformats="HWC")
    return scores
