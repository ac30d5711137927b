"""The user's pictures or clips, as examples to take ranges from and to judge on."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, islice, pairwise
from pathlib import Path

import numpy as np

from jddn.arrays import Array, Tensors, luma_of, to_tensor
from jddn.errors import JddnError
from jddn.inference import motion, tiles
from jddn.models.contract import IMAGE, NEXT, PREVIOUS, ModelInfo
from jddn_evaluation.clips import as_clips, in_step, read_clip
from jddn_evaluation.pairs import Pair, find_pairs, has_pairs, list_pictures
from jddn_evaluation.selection import middle, spread

_MOST_PICTURES = 96
_RUN = 4
"""Frames in a temporal model's example."""
_SIDE = 640
_CALIBRATION_SIDE = 256
_BATCH = 4
"""Ranges are the batches' mean extremes. Smaller ones clip heavy rain; larger ones waste levels."""


@dataclass(frozen=True)
class Example:
    """The middle of one picture, or of a few frames in a row."""

    rainy: Sequence[Array]
    clean: Sequence[Array] | None


def examples_in(folder: Path, temporal: bool) -> list[Example]:
    paired = has_pairs(folder, temporal)
    if paired:
        pairs = find_pairs(folder, temporal)
    else:
        pairs = [Pair(path.name, path, path) for path in list_pictures(folder, videos=temporal)]
    length = _RUN if temporal else 1
    clips = spread(as_clips(pairs, temporal), _MOST_PICTURES // length)
    examples = []
    for clip in clips:
        sides = [[pair.rainy for pair in clip], [pair.clean for pair in clip]][: 1 + paired]
        frames = in_step(clip[0].rainy, *map(read_clip, sides))
        crops = ([middle(side, _SIDE, _SIDE).copy() for side in frame] for frame in frames)
        runs = (run for run in batched(crops, length, strict=False) if len(run) == length)
        for run in islice(runs, _MOST_PICTURES // length // len(clips)):
            examples.append(Example([f[0] for f in run], [f[1] for f in run] if paired else None))
    if not examples:
        wanted = f"clips of {_RUN} frames or more" if temporal else "pictures"
        raise JddnError(f"there are no {wanted} in {folder}")
    return examples


def batches_of(examples: Sequence[Example], info: ModelInfo) -> Iterator[Tensors]:
    size = info.fixed_size or (_CALIBRATION_SIDE, _CALIBRATION_SIDE)
    count = math.ceil(len(examples) / (1 if info.fixed_size else _BATCH))
    for first in range(count):
        inputs = [_inputs(example, info) for example in examples[first::count]]
        yield {
            name: np.concatenate(
                [to_tensor(tiles.padded(middle(each[name], *size), *size)) for each in inputs]
            )
            for name in inputs[0]
        }


def _inputs(example: Example, info: ModelInfo) -> Tensors:
    if not info.neighbours:
        return {IMAGE: example.rainy[0]}
    if len({frame.shape for frame in example.rainy}) > 1:
        raise JddnError("a temporal model needs clips, and these pictures differ in size")
    earlier, luma, later = lumas = [luma_of(frame) for frame in example.rainy[:3]]
    views = (motion.View.of(each, info.flow_pixels) for each in lumas)
    before, after = (motion.step_between(*pair) for pair in pairwise(views))
    neighbours = {PREVIOUS: (earlier, before.backward), NEXT: (later, after.forward)}
    return {IMAGE: luma[..., None]} | {
        name: (luma if flow is None else motion.warped(frame, flow))[..., None]
        for name, (frame, flow) in neighbours.items()
    }
