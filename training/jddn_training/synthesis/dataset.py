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
from jddn.media import pictures
from jddn.media.video.containers import is_video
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
    """`count` backgrounds from the photos and videos in `source`, taking the files in turn.

    Every file is read once before the first is given, so that a bad one leaves no half-made set.
    """
    if source.is_dir():
        files = list_pictures(source) + sorted(filter(is_video, source.rglob("[!.]*")))
    else:
        files = [source]
    if not files:
        raise JddnError(f"there are no pictures or videos in {source}")
    chosen = spread(files, count)
    depth_files = _depth_files(source, chosen, depths) if depths else {}
    read_depth = partial(_read_depth, disparity=disparity)

    def length(path: Path) -> int:
        if is_video(path):
            return sum(1 for _ in _frames(path))
        (library.read_rgb8 if path in chosen else read_depth)(path)
        return 1

    lengths = dict(library.read_all([*chosen, *depth_files.values()], length))
    for index, file in enumerate(chosen):
        turns = math.ceil((count - index) / len(files))
        if is_video(file):
            wanted = np.bincount(np.arange(turns) * lengths[file] // turns)
            for times, frame in zip(wanted, _frames(file), strict=False):
                if times:
                    yield from [Background(to_eight_bits(frame()).copy)] * times
        else:
            depth = partial(read_depth, depth_files[file]) if depths else None
            yield from [Background(partial(library.read_rgb8, file), depth)] * turns


def _depth_files(source: Path, files: Sequence[Path], depths: Path) -> dict[Path, Path]:
    by_name = dict(named_pictures(depths))
    found = {path: by_name[name] for name, path in named_pictures(source) if name in by_name}
    if missing := [str(file) for file in files if file not in found]:
        raise JddnError(f"{depths} has no depth map for {', '.join(missing)}")
    return {file: found[file] for file in files}


def _frames(video: Path) -> Iterator[Callable[[], Array]]:
    with needs_extra("video"):
        from jddn.media.video.clips import read_frames
    with naming(video):
        yield from read_frames(video)


def _read_depth(path: Path, disparity: bool) -> Array:
    values: Array = pictures.read_rgb(path)[..., 0].astype(np.float32)
    if disparity:  # 0 marks holes
        if not values.any():
            raise JddnError(f"{path}: the disparity is zero everywhere, so it gives no depth")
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
    files = {**target_pictures(scene), "clean": scene.clean, "rainy": scene.rainy}
    write_pictures(folder, f"{number:05d}", files)


def write_pictures(folder: Path, name: str, by_kind: dict[str, Array]) -> None:
    for kind, pixels in by_kind.items():
        content = pictures.encode(pictures.Picture(pixels), "PNG")
        write_atomically(folder / kind / f"{name}.png", content)
