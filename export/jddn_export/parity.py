"""Does ONNX Runtime compute what PyTorch does?"""

import numpy as np
import torch

from jddn.arrays import Array, Tensors, to_tensor
from jddn.inference.providers import cpu_session
from jddn.models.contract import CLEAN, IMAGE
from jddn_training.networks import Network
from jddn_training.synthesis.presets import PRESETS, render
from jddn_training.synthesis.sampling import Random, smooth_field

TOLERANCE = 1e-4
_SHAPES = ((1, 1, 1), (1, 3, 50), (1, 97, 131), (3, 40, 24), (1, 160, 144))


def largest_error(network: Network, model: bytes, size: tuple[int, ...] = ()) -> float:
    """Over tiny, odd and batched pictures. NaN if either side gives NaN."""
    session = cpu_session(model)
    rng = np.random.default_rng(0)
    errors = []
    for count, height, width in [(1, *size)] * 2 if size else _SHAPES:
        images = np.concatenate([rainy_picture(rng, height, width) for _ in range(count)])
        feeds = inputs_for(network, images)
        with torch.inference_mode():
            expected = network(*map(torch.from_numpy, feeds.values()))[CLEAN].numpy()
        errors.append(np.abs(session.run([CLEAN], feeds)[0] - expected).max())
    return float(np.max(errors))


def inputs_for(network: Network, images: Array) -> Tensors:
    """For a temporal network, the channels of RGB pictures stand in for three frames."""
    names = (IMAGE, *network.neighbours)
    return dict(zip(names, np.split(images, len(names), 1), strict=True))


def rainy_picture(rng: Random, height: int, width: int) -> Array:
    """Rain and mist on soft colours, so that every part of a network has work to do."""
    colours = np.dstack([smooth_field(rng, (height, width), 6) for _ in range(3)])
    clean = np.clip(110 + 60 * colours, 0, 255).astype(np.uint8)
    return to_tensor(render(rng, clean, PRESETS["downpour"]).rainy)
