"""Pairs in time: video files, and folders of frames."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from pathlib import Path

from jddn.arrays import Array
from jddn.cli.common import needs_extra
from jddn.errors import JddnError, naming
from jddn.media import pictures
from jddn.media.video.containers import is_video
from jddn_evaluation.pairs import Pair

type Clip = list[Pair]
"""One pair of video files, or pairs of pictures in order."""


def as_clips(pairs: Iterable[Pair], pictures_are_frames: bool = True) -> list[Clip]:
    """Frames are one clip to a folder, ordered by the numbers in their names."""
    clips = defaultdict(list)
    for pair in pairs:
        alone = is_video(pair.rainy) or not pictures_are_frames
        clips[pair.rainy if alone else pair.rainy.parent].append(pair)
    return [sorted(clip, key=lambda pair: natural_order(pair.rainy)) for clip in clips.values()]


def natural_order(path: Path) -> list[str]:
    return [part.zfill(20) for part in re.split(r"(\d+)", str(path))]


def read_clip(paths: Iterable[Path]) -> Iterator[Array]:
    """Each picture, and each frame of each video, as RGB."""
    for path in paths:
        if not is_video(path):
            yield pictures.read_rgb(path)
            continue
        with needs_extra("video"):
            from jddn.media.video.clips import read_frames
        with naming(path):
            yield from (frame() for frame in read_frames(path))


def in_step(name: object, *clips: Iterable[Array]) -> Iterator[tuple[Array, ...]]:
    for frames in zip_longest(*clips):
        if len({getattr(frame, "shape", None) for frame in frames}) > 1:
            raise JddnError(f"{name} differs from its counterpart in length or in size")
        yield frames
