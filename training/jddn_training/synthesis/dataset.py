"""Writing a set of rendered pairs."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from jddn.arrays import Array, to_eight_bits
from jddn.atomic import write_atomically
from jddn.cli.common import needs_extra
from jddn.errors import JddnError, naming
from jddn.jobs.plan import is_video
from jddn.media import pictures
from jddn_evaluation.pairs import list_pictures, named_pictures
from jddn_evaluation.selection import spread
from jddn_training.synthesis import library
from jddn_training.synthesis.presets import Preset, render
from jddn_training.synthesis.targets import target_pictures


@dataclass(frozen=True)
class Background:
    picture: Callable[[], Array]
    depth: Callable[[], Array] | None = None


def backgrounds_in(
    source: Path, depths: Path | None, disparity: bool, count: int
) -> Iterator[Background]:
    """`count` backgrounds from the photos and videos in `source`, taking the files in turn."""
    if source.is_dir():
        files = list_pictures(source) + sorted(filter(is_video, source.rglob("[!.]*")))
    else:
        files = [source]
    if not files:
        raise JddnError(f"there are no pictures or videos in {source}")
    depth_files = dict(named_pictures(depths)) if depths else {}
    names = {path: name for name, path in named_pictures(source)} if depths else {}
    for index, file in enumerate(spread(files, count)):
        turns = math.ceil((count - index) / len(files))
        if depths and names.get(file) not in depth_files:
            raise JddnError(f"{depths} has no depth map for {file}")
        if is_video(file):
            yield from (Background(frame.copy) for frame in _spread_frames(file, turns))
            continue
        depth = partial(_read_depth, depth_files[names[file]], disparity) if depths else None
        yield from [Background(partial(library.read_bytes_rgb, file), depth)] * turns


def _spread_frames(video: Path, count: int) -> Iterator[Array]:
    with needs_extra("video"):
        from jddn.jobs.video import read_frames
    with naming(video):
        total = sum(1 for _ in read_frames(video))
        wanted = np.bincount(np.arange(count) * total // count, minlength=total)
        for frame, times in zip(read_frames(video), wanted, strict=True):
            if times:
                yield from [to_eight_bits(frame())] * times


def _read_depth(path: Path, disparity: bool) -> Array:
    values: Array = pictures.read_rgb(path)[..., 0].astype(np.float32)
    if disparity:  # 0 marks holes
        values = 1 / np.where(values > 0, values, np.median(values[values > 0]))
    return np.asarray((values - values.min()) / (np.ptp(values) + 1e-9), np.float32)


def write_pair(
    folder: Path,
    number: int,
    background: Background,
    preset: Preset,
    streak_layers: Sequence[Array],
    seed: int,
) -> None:
    clean = background.picture()
    depth = cv2.resize(background.depth(), clean.shape[1::-1]) if background.depth else None
    # One camera to a background: its pairs then share a clean file, and are kept aside together.
    camera_rng = np.random.default_rng([seed, zlib.crc32(clean.tobytes())])
    rng = np.random.default_rng([seed, number])
    scene = render(rng, clean, preset, streak_layers, depth, camera_rng)
    for kind, pixels in {
        **target_pictures(scene),
        "clean": scene.clean,
        "rainy": scene.rainy,
    }.items():
        content = pictures.encode(pictures.Picture(pixels), "PNG")
        write_atomically(folder / kind / f"{number:05d}.png", content)
