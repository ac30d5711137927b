"""An endless stream of training batches."""

import itertools
import signal
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from jddn.inference.tiles import padded
from jddn_training.batch import FIELDS, Batch, Crop
from jddn_training.distillation import Teacher
from jddn_training.distributed import World
from jddn_training.objectives import Objective
from jddn_training.recipe import Phase
from jddn_training.sources import TrainingData
from jddn_training.synthesis import camera
from jddn_training.synthesis.sampling import Random, log_uniform, pick
from jddn_training.synthesis.scene import Scene

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_WIDE_VIEW_SHARE = {"local": 0.0, "all": 0.3, "whole": 1.0}
_LEAST_ENLARGEMENT, _MOST_ENLARGEMENT = 1.3, 6.5
_ROOM_ON_CPU = 2**29
_TINY_EVERY = 16
_THUMBNAIL_SIDES = (8, 16, 32)
_CROPS_EVERY = 8
_CROP_SIDES = (32, 48)
_SMALLEST_PATCH = 16
_SMALLEST_VIEW = 36
"""Pixels, before enlargement. In fewer, a streak cannot be told from a part of the scene."""


class _Batches(IterableDataset[Batch]):
    def __init__(
        self,
        data: TrainingData,
        phase: Phase,
        fields: Sequence[str],
        alignment: int,
        seed: Sequence[int],
    ) -> None:
        mix = phase.mix or dict.fromkeys(data.sources, 1.0)
        self._sources = [data.sources[name] for name in mix]
        self._odds = np.array(list(mix.values())) / sum(mix.values())
        self._enlarge = [phase.enlarge * (name not in phase.never_enlarged) for name in mix]
        self._phase, self._fields, self._alignment, self._seed = phase, fields, alignment, seed

    def __iter__(self) -> Iterator[Batch]:
        cv2.setNumThreads(0)  # patches are too small to share out
        worker = get_worker_info()
        rng = np.random.default_rng([*self._seed, worker.id if worker else 0])
        for number in itertools.count(1 + (worker.id if worker else 0)):
            if self._phase.tiny and number % _TINY_EVERY == 0:
                side = max(self._alignment, pick(rng, _THUMBNAIL_SIDES))
                scenes = [self._thumbnail(rng, side) for _ in range(self._phase.batch)]
            elif self._phase.tiny and number % _CROPS_EVERY == _CROPS_EVERY // 2:
                side = pick(rng, _CROP_SIDES)
                scenes = [self._tight_crop(rng, side) for _ in range(4 * self._phase.batch)]
            else:
                side, scenes = self._scenes(rng, large=number % 3 == 0)
            samples = [(scene, Crop.draw(rng, scene, side)) for scene in scenes]
            yield {
                name: torch.from_numpy(np.stack([FIELDS[name](*sample) for sample in samples]))
                for name in self._fields
            }

    def _scenes(self, rng: Random, large: bool) -> tuple[int, list[Scene]]:
        phase = self._phase
        patch = phase.large_patch if phase.large_patch and large else phase.patch
        count = max(1, round(phase.batch * (phase.patch / patch) ** 2))
        indices = rng.choice(len(self._sources), count, p=self._odds)
        # A network that pads its input must learn to cope with the padding.
        side = patch - rng.choice((0, 0, 1, 3)) * self._alignment // 4
        return max(int(side), _SMALLEST_PATCH), [
            self._draw(rng, int(index), patch) for index in indices
        ]

    def _thumbnail(self, rng: Random, side: int) -> Scene:
        """Padded as the network would pad it."""
        source = self._sources[rng.choice(len(self._sources), p=self._odds)]
        size = [round(log_uniform(rng, 1, side)) for _ in range(2)]
        small = cv2.resize(source.draw(rng, 64, True).clean, size, interpolation=cv2.INTER_AREA)
        picture = padded(small, side, side)
        return Scene(picture, picture, streakless=picture)

    def _tight_crop(self, rng: Random, side: int) -> Scene:
        source = self._sources[rng.choice(len(self._sources), p=self._odds)]
        picture = source.draw(rng, side, False).clean
        return Scene(picture, picture, streakless=picture)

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
    world: World,
    teacher: Teacher | None = None,
) -> Generator[Batch]:
    """On the device, with pictures as uint8."""
    fields = (*objective.fields, "labelled") if teacher else objective.fields
    on_gpu = world.device.type == "cuda"
    loader = DataLoader(
        _Batches(data, phase, fields, objective.network.tile_alignment, seed),
        batch_size=None,
        num_workers=world.workers,
        pin_memory=on_gpu,
        worker_init_fn=_ignore_stop_signals,
        # A fork server would die of the signals that its workers ignore.
        multiprocessing_context="spawn" if world.workers else None,
    )
    stream: Any = iter(loader)
    fresh: Iterator[Batch] = (
        {name: field.to(world.device, non_blocking=True) for name, field in batch.items()}
        for batch in stream
    )
    if teacher:
        fresh = (teacher.relabel(batch, world) for batch in fresh)
    room = torch.cuda.mem_get_info()[1] // 8 if on_gpu else _ROOM_ON_CPU
    try:
        yield from replayed(fresh, phase.reuse, room, np.random.default_rng(seed))
    finally:
        if world.workers:  # left to the garbage collector, they could keep the process from ending
            stream._shutdown_workers()


def replayed(fresh: Iterator[Batch], reuse: int, room: int, rng: Random) -> Iterator[Batch]:
    """Each fresh batch, and after it `reuse` − 1 of the latest that fit in `room` bytes."""
    recent: deque[Batch] = deque()
    for batch in fresh:
        yield batch
        if reuse > 1:
            recent.append(batch)
            room -= _bytes_of(batch)
            while room < 0 and len(recent) > 1:
                room += _bytes_of(recent.popleft())
            # At first there are too few to draw on.
            yield from (pick(rng, recent) for _ in range(min(reuse, len(recent)) - 1))


def _bytes_of(batch: Batch) -> int:
    return sum(field.nbytes for field in batch.values())
