"""An endless stream of training batches."""

import itertools
import math
import signal
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from jddn_training.batch import FIELDS, Batch, Crop, to_device
from jddn_training.objectives import Objective
from jddn_training.recipe import Phase
from jddn_training.sources import TrainingData
from jddn_training.synthesis import camera
from jddn_training.synthesis.sampling import Random, log_uniform, pick
from jddn_training.synthesis.scene import Scene

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_WIDE_VIEW_SHARE = {"local": 0.0, "all": 0.3, "whole": 1.0}
_LEAST_ENLARGEMENT, _MOST_ENLARGEMENT = 1.3, 6.5
_SCENES_REUSED = 2000
_SMALLEST_VIEW = 36
"""Pixels, before enlargement. In fewer, a streak cannot be told from a part of the scene."""


class _Batches(IterableDataset[Batch]):
    def __init__(
        self, data: TrainingData, phase: Phase, objective: Objective, seed: Sequence[int]
    ) -> None:
        mix = phase.mix or dict.fromkeys(data.sources, 1.0)
        self._sources = [data.sources[name] for name in mix]
        self._odds = np.array(list(mix.values())) / sum(mix.values())
        self._enlarge = [phase.enlarge * (name not in phase.never_enlarged) for name in mix]
        self._phase, self._seed = phase, seed
        self._fields, self._alignment = objective.fields, objective.network.tile_alignment

    def __iter__(self) -> Iterator[Batch]:
        cv2.setNumThreads(0)  # patches are too small to share out
        worker = get_worker_info()
        rng = np.random.default_rng([*self._seed, worker.id if worker else 0])
        phase = self._phase
        recent: deque[Scene] = deque(maxlen=_SCENES_REUSED if phase.reuse > 1 else 0)
        for number in itertools.count(1):
            patch = phase.large_patch if phase.large_patch and number % 3 == 0 else phase.patch
            count = max(1, round(phase.batch * (phase.patch / patch) ** 2))
            # A network that pads its input must learn to cope with the padding.
            side = patch - int(rng.integers(self._alignment)) * (rng.random() < 0.5)
            fresh = rng.choice(len(self._sources), math.ceil(count / phase.reuse), p=self._odds)
            scenes = [self._draw(rng, int(index), patch) for index in fresh]
            recent.extend(scenes)
            scenes += [pick(rng, recent) for _ in range(count - len(fresh))]
            samples = [(scene, Crop.draw(rng, scene, side)) for scene in scenes]
            yield {
                name: torch.from_numpy(np.stack([FIELDS[name](*sample) for sample in samples]))
                for name in self._fields
            }

    def _draw(self, rng: Random, index: int, side: int) -> Scene:
        source = self._sources[index]
        wide = rng.random() < _WIDE_VIEW_SHARE[self._phase.part]
        most = min(_MOST_ENLARGEMENT, side / _SMALLEST_VIEW)
        if wide or most < _LEAST_ENLARGEMENT or rng.random() >= self._enlarge[index]:
            return source.draw(rng, side, wide)
        span = round(side / log_uniform(rng, max(_LEAST_ENLARGEMENT, most / 3), most))
        return camera.enlarge(rng, source.draw(rng, span, wide).random_crop(rng, span), side)


def _ignore_stop_signals(_: int) -> None:
    """They reach the whole process group. The trainer saves first, and then ends its workers."""
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)


def batches(
    data: TrainingData,
    phase: Phase,
    objective: Objective,
    seed: Sequence[int],
    device: torch.device,
    workers: int = 0,
) -> Generator[Batch]:
    loader = DataLoader(
        _Batches(data, phase, objective, seed),
        batch_size=None,
        num_workers=workers,
        pin_memory=device.type == "cuda",
        worker_init_fn=_ignore_stop_signals,
        # A fork server would die of the signals that its workers ignore.
        multiprocessing_context="spawn" if workers else None,
    )
    stream: Any = iter(loader)
    try:
        yield from (to_device(batch, device) for batch in stream)
    finally:
        if workers:  # left to the garbage collector, they could keep the process from ending
            stream._shutdown_workers()
