"""An endless stream of training batches."""

import itertools
import os
from collections.abc import Iterator
from typing import cast

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from jddn.arrays import Array
from jddn_training.batch import OVERVIEW_SIZE, Batch
from jddn_training.networks import Network
from jddn_training.recipe import Phase
from jddn_training.sources import TrainingData
from jddn_training.synthesis.chance import Random
from jddn_training.synthesis.scene import Scene

_WIDE_VIEW_SHARE = {"local": 0.0, "all": 0.3, "whole": 1.0}


class _Batches(IterableDataset[Batch]):
    def __init__(self, data: TrainingData, phase: Phase, network: Network, seed: list[int]) -> None:
        mix = phase.mix or dict.fromkeys(data.sources, 1.0)
        self._sources = [data.sources[name] for name in mix]
        self._odds = np.array(list(mix.values())) / sum(mix.values())
        self._phase, self._seed = phase, seed
        self._layers, self._alignment = network.learns_from_layers, network.tile_alignment

    def __iter__(self) -> Iterator[Batch]:
        cv2.setNumThreads(0)  # patches are too small to share out
        worker = get_worker_info()
        rng = np.random.default_rng([*self._seed, worker.id if worker else 0])
        phase = self._phase
        for number in itertools.count(1):
            patch = phase.large_patch if phase.large_patch and number % 3 == 0 else phase.patch
            count = max(1, round(phase.batch * (phase.patch / patch) ** 2))
            # A network that pads its input must learn to cope with the padding.
            side = patch - int(rng.integers(self._alignment)) * (rng.random() < 0.5)
            samples = []
            for index in rng.choice(len(self._sources), count, p=self._odds):
                wide = rng.random() < _WIDE_VIEW_SHARE[phase.part]
                scene = self._sources[index].draw(rng, patch, wide)
                samples.append(_sample(rng, scene, side, self._layers))
            yield Batch._make(torch.from_numpy(np.stack(f)) for f in zip(*samples, strict=True))


def _sample(rng: Random, scene: Scene, side: int, with_layers: bool) -> list[Array]:
    """One sample's fields, in the order of `Batch`."""
    height, width = scene.rainy.shape[:2]
    top, left = (rng.integers(max(n - side, 0) + 1) for n in (height, width))
    mirror = rng.random() < 0.5

    def mirrored(picture: Array) -> Array:
        return cv2.flip(picture, 1) if mirror else picture

    def patch(picture: Array) -> Array:
        part = picture[top : top + side, left : left + side]
        missing = (0, side - part.shape[0], 0, side - part.shape[1])
        return mirrored(cv2.copyMakeBorder(part, *missing, cv2.BORDER_REFLECT))

    streakless = scene.clean if scene.streakless is None else scene.streakless
    views = (scene.rainy, scene.clean, streakless)
    centre_x, centre_y = (2 * left + side) / width - 1, (2 * top + side) / height - 1
    window = [[side / width, 0, -centre_x if mirror else centre_x], [0, side / height, centre_y]]
    layers = np.zeros((side, side, 4) if with_layers else (1, 1, 4), np.uint8)
    if with_layers and scene.layers is not None:
        layers[..., :3] = patch(scene.layers)
    if with_layers and scene.transmission is not None:
        layers[..., 3] = patch(scene.transmission)
    light = np.zeros(3, np.float32) if scene.light is None else scene.light
    return [
        *(patch(view) for view in views),
        *(mirrored(cv2.resize(view, (OVERVIEW_SIZE, OVERVIEW_SIZE))) for view in views),
        np.array(window, np.float32),
        np.array(scene.streakless is not None, np.float32),
        np.array(streakless is not scene.clean, np.float32),
        layers,
        np.array(scene.layers is not None, np.float32),
        light.reshape(3, 1, 1),
        np.array(scene.light is not None, np.float32),
    ]


def batches(
    data: TrainingData, phase: Phase, network: Network, seed: list[int], device: torch.device
) -> Iterator[Batch]:
    # On a CPU the network needs every core; a GPU needs them all to feed it.
    on_gpu = device.type == "cuda"
    cores = (os.process_cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    loader = DataLoader(
        _Batches(data, phase, network, seed),
        batch_size=None,
        num_workers=min(max(cores - 1, 1), 16) if on_gpu else 0,
        pin_memory=on_gpu,
    )
    return (cast(Batch, batch).on(device) for batch in loader)
