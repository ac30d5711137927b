"""Pairs from the rainy footage of a fixed camera: the median over time has no rain."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from itertools import chain, groupby, islice
from pathlib import Path

import cv2
import numpy as np

from jddn.arrays import Array, luma_of, to_eight_bits
from jddn.errors import JddnError
from jddn.inference import motion
from jddn.media.video.containers import is_video
from jddn_evaluation.clips import natural_order, read_clip
from jddn_training.synthesis.library import pictures_in
from jddn_training.synthesis.scene import Scene

_WINDOW = 9
_SHORTEST_STRETCH = 12
"""A run of frames to train on, and one to keep aside."""
_FLOW_PIXELS = 60_000
_MOST_DRIFT = 0.5
"""Over a window, in pixels of the reduced frames."""
_VISIBLE = 12

type Window = list[tuple[Array, motion.View]]


def pairs_from(source: Path) -> Iterator[tuple[str, Scene]]:
    """From a video or a folder of frames, named so that each still stretch is a folder."""
    if not (source.is_dir() or is_video(source)):
        raise JddnError(f"{source} is neither a video nor a folder of frames")
    files = sorted(pictures_in(source), key=natural_order) if source.is_dir() else [source]
    stretches, moved = 0, False
    for still, windows in groupby(_windows(read_clip(files)), _stands_still):
        moved |= not still
        if still and len(start := list(islice(windows, _SHORTEST_STRETCH))) == _SHORTEST_STRETCH:
            stretches += 1
            for number, window in enumerate(chain(start, windows), 1):
                yield f"{stretches:03}/{number:05}", _pair([frame for frame, _ in window])
    if not stretches:
        least = _WINDOW + _SHORTEST_STRETCH - 1
        raise JddnError(
            f"the camera moves in {source}: this needs one that stands still for {least} frames"
            if moved
            else f"{source} has fewer than {least} different frames"
        )


def _windows(frames: Iterable[Array]) -> Iterator[Window]:
    """Without repeated frames, whose rain would count twice."""
    window: deque[tuple[Array, motion.View]] = deque(maxlen=_WINDOW)
    for frame in map(to_eight_bits, frames):
        view = motion.View.of(luma_of(frame), _FLOW_PIXELS)
        if window and window[-1][0].shape != frame.shape:
            window.clear()
        if not window or not motion.is_repeat(motion.changed_share(window[-1][1], view)):
            window.append((frame, view))
            if len(window) == _WINDOW:
                yield list(window)


def _stands_still(window: Window) -> bool:
    """Judged where there is detail, since flow over a plain sky follows the rain."""
    # The least of three frames has hardly any rain for the flow to follow.
    views = [view for _, view in window]
    first, last = (
        motion.View(*(np.minimum.reduce(same) for same in zip(*map(astuple, some), strict=True)))
        for some in (views[:3], views[-3:])
    )
    scenery = first.reduced
    detail = np.abs(cv2.Laplacian(scenery, cv2.CV_32F, ksize=5))
    textured = detail >= np.quantile(detail, 0.7)
    flow = motion.step_between(first, last).forward
    return flow is not None and bool(np.median(np.hypot(*flow[textured].T)) <= _MOST_DRIFT)


def _pair(frames: Sequence[Array]) -> Scene:
    """What moves stays in the target as it is, so that nothing learns to erase it."""
    earlier, frame, later = frames[_WINDOW // 2 - 1 :][:3]
    median = _median(frames)

    def brighter(a: Array, b: Array, width: int) -> Array:
        """Where `a` is, over patches of this width."""
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
        excess = np.maximum.reduce(cv2.split(cv2.subtract(a, b)))
        return cv2.morphologyEx(excess, cv2.MORPH_OPEN, disc) > _VISIBLE

    # Rain is brighter than the scene, thin, and gone by the next frame.
    lasting = cv2.min(frame, cv2.max(earlier, later))
    moving = brighter(median, frame, 3) | brighter(frame, median, 7) | brighter(lasting, median, 3)
    around = cv2.dilate(moving.astype(np.float32), np.ones((17, 17), np.uint8))
    kept = cv2.blur(around, (7, 7))
    return Scene(frame, cv2.blendLinear(frame, median, kept, 1 - kept))


def _median(pictures: Sequence[Array]) -> Array:
    """By insertion sort on whole pictures, which is many times faster than NumPy's."""
    ordered: list[Array] = []
    for picture in pictures:
        for index, other in enumerate(ordered):
            ordered[index], picture = cv2.min(other, picture), cv2.max(other, picture)
        ordered.append(picture)
    return ordered[len(ordered) // 2]
