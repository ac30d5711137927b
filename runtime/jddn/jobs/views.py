"""The pictures that are written for each input picture or frame."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from jddn.arrays import Array
from jddn.derainer import Derainer
from jddn.jobs.options import Options
from jddn.models.contract import CLEAN, LIGHT, MIST, RAIN

COMPARE = "compare"
_SWATCH = (64, 64, 1)
T = TypeVar("T")


def remembering[T](items: Iterable[T], memory: deque[T]) -> Iterator[T]:
    """In place of `itertools.tee`, which would hold dozens of frames."""
    for item in items:
        memory.append(item)
        yield item


def view_names(options: Options) -> list[str]:
    return [CLEAN] + [COMPARE] * options.compare + [RAIN, MIST, LIGHT] * options.layers


def views_of(
    frames: Iterable[Array], derainer: Derainer, options: Options
) -> Iterator[dict[str, Array]]:
    views: Iterator[dict[str, Array]]
    originals: deque[Array] = deque()
    frames = remembering(frames, originals)
    if options.layers:
        views = (
            vars(layers) | {LIGHT: np.tile(layers.light, _SWATCH)}
            for layers in derainer.frame_layers(frames, keep_mist=options.keep_mist)
        )
    else:
        views = ({CLEAN: clean} for clean in derainer.frames(frames, keep_mist=options.keep_mist))
    for view in views:
        original = originals.popleft()
        yield view | {COMPARE: np.hstack([original, view[CLEAN]])} if options.compare else view
