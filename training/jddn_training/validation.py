"""Scoring a network on the scenes kept aside, and logging what it makes of them."""

from statistics import fmean

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter

from jddn.arrays import Array, from_planes, to_tensor
from jddn.models.contract import CLEAN
from jddn_evaluation.metrics import luma_psnr
from jddn_training.networks import Network
from jddn_training.networks.jddn_temporal import JddnTemporal
from jddn_training.objectives.temporal import restore_clip
from jddn_training.synthesis.scene import Scene

_CEILING = 50.0  # so that dry pictures do not outvote rainy ones


@torch.inference_mode()
def validate(
    network: Network, sets: dict[str, list[Scene]], log: SummaryWriter, step: int
) -> dict[str, float]:
    """The mean Y-channel PSNR of each set."""
    scores = {}
    for name, scenes in sets.items():
        results = [_restored(network, scene) for scene in scenes]
        scores[name] = fmean(luma_psnr(result, scene.clean, _CEILING) for scene, result in results)
        log.add_scalar(f"psnr/{name}", scores[name], step)
        scene, result = results[0]
        sample = np.hstack([scene.rainy, result, scene.clean])
        log.add_image(f"rainy, result, clean/{name}", sample, step, dataformats="HWC")
    return scores


def _restored(network: Network, scene: Scene) -> tuple[Scene, Array]:
    if isinstance(network, JddnTemporal):
        return restore_clip(network, scene)
    image = torch.from_numpy(to_tensor(scene.rainy))
    device = next(network.parameters()).device
    clean = network(image.to(device, memory_format=torch.channels_last))[CLEAN]
    return scene, from_planes(clean[0].contiguous().cpu().numpy(), scene.rainy.dtype)
