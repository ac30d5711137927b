"""The pictures that are written for each input picture or frame."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from jddn.arrays import Array, side_by_side
from jddn.derainer import Cleaning, Derainer
from jddn.jobs.options import Options
from jddn.layers import Amounts, Layers
from jddn.models.contract import CLEAN, LIGHT, MIST, RAIN

COMPARE = "compare"
_SWATCH = (64, 64, 1)


def view_names(options: Options) -> list[str]:
    return [CLEAN] + [COMPARE] * options.compare + [RAIN, MIST, LIGHT] * options.layers


def views_of_picture(
    image: Array, derainer: Derainer, options: Options, amounts: Amounts | None = None
) -> dict[str, Array]:
    cleaning = _cleaning(options, amounts)
    result = derainer.layers(image, **cleaning) if options.layers else derainer(image, **cleaning)
    return _views(image, result, options)


def views_of(
    frames: Iterable[Array], derainer: Derainer, options: Options, amounts: Amounts | None = None
) -> Iterator[dict[str, Array]]:
    """The views of each frame of a video."""
    originals: deque[Array] = deque()

    def remembered() -> Iterator[Array]:  # `itertools.tee` would hold dozens of frames
        for frame in frames:
            originals.append(frame)
            yield frame

    clean = derainer.frame_layers if options.layers else derainer.frames
    for result in clean(remembered(), **_cleaning(options, amounts)):
        yield _views(originals.popleft(), result, options)


def _cleaning(options: Options, amounts: Amounts | None) -> Cleaning:
    return Cleaning(keep_mist=options.keep_mist, strength=options.strength, amounts=amounts)


def _views(original: Array, result: Array | Layers, options: Options) -> dict[str, Array]:
    if isinstance(result, Layers):
        views = vars(result) | {LIGHT: np.tile(result.light, _SWATCH)}
    else:
        views = {CLEAN: result}
    return views | {COMPARE: side_by_side(original, views[CLEAN])} if options.compare else views
