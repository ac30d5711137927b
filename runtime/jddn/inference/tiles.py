"""Covering a picture with overlapping tiles of one shape."""

import math
import threading
from dataclasses import dataclass
from itertools import pairwise, product

import cv2
import numpy as np

from jddn.arrays import Array, to_tensor
from jddn.models.contract import ModelInfo

_SMALLEST_SIDE = 192
_MOST_PATIENCE = 64


@dataclass(frozen=True)
class Span:
    """A tile along one axis. It may reach past the picture's end."""

    start: int
    length: int
    kept: slice
    """The part of the picture that this tile is responsible for."""

    @property
    def seen(self) -> slice:
        return slice(self.start, self.start + self.length)

    @property
    def kept_of_tile(self) -> slice:
        return slice(self.kept.start - self.start, self.kept.stop - self.start)


Tile = tuple[Span, Span]


@dataclass(frozen=True)
class Tiling:
    side: int
    batch: int = 1
    at_once: int = 1
    """Batches in flight."""
    core_each: bool = False
    """Whether those are as many as the cores."""

    def halved(self) -> Tiling | None:
        if self.batch > 1 or self.at_once > 1:
            return Tiling(self.side, max(1, self.batch // 2))
        return Tiling(self.side // 2) if self.side > _SMALLEST_SIDE else None


class Backoff:
    """Tiles shrink when memory runs out, and grow again after some successes.

    Each failure doubles their number, so a small device is not tried anew at every picture.
    """

    def __init__(self, tiling: Tiling) -> None:
        self._sizes = [tiling]
        self._successes, self._patience = 0, 1
        self._lock = threading.Lock()

    @property
    def tiling(self) -> Tiling:
        return self._sizes[-1]

    def shrink(self, failed: Tiling) -> bool:
        """Whether there is something else to try."""
        with self._lock:
            if failed != self.tiling:  # another thread has changed it already
                return True
            if (smaller := failed.halved()) is None:
                del self._sizes[1:]
                return False
            self._sizes.append(smaller)
            self._successes, self._patience = 0, min(2 * self._patience, _MOST_PATIENCE)
            return True

    def succeed(self) -> None:
        with self._lock:
            self._successes += 1
            if len(self._sizes) == 1:
                self._patience = 1
            elif self._successes >= self._patience:
                self._sizes.pop()


def plan_tiles(height: int, width: int, side: int, info: ModelInfo) -> list[Tile]:
    """Tiles of about `side` × `side` pixels at most, or of the model's fixed size."""
    tile_height, tile_width = info.fixed_size or _cheapest_shape(height, width, side, info)
    return list(product(_spans(height, tile_height, info), _spans(width, tile_width, info)))


def _cheapest_shape(height: int, width: int, side: int, info: ModelInfo) -> tuple[int, int]:
    """The shape that spends least on margins. A thin picture gets long tiles."""
    shortest = 2 * _overlap(info)
    area = max(side, shortest) ** 2
    shapes = []
    for longest in (side // 2, side * 3 // 4, side, side * 3 // 2, 2 * side, area // width):
        tall = _even_length(height, max(longest, shortest), info)
        if (room := area // tall) >= min(width, shortest):
            shapes.append((tall, _even_length(width, room, info)))

    def cost(shape: tuple[int, int]) -> int:
        rows, columns = _spans(height, shape[0], info), _spans(width, shape[1], info)
        return len(rows) * len(columns) * shape[0] * shape[1]

    return min(shapes, key=cost, default=(min(height, shortest), min(width, shortest)))


def _round_up(number: float, multiple: int) -> int:
    return math.ceil(number / multiple) * multiple


def _overlap(info: ModelInfo) -> int:
    return _round_up(max(1, 2 * info.tile_margin), info.tile_alignment)


def _even_length(total: int, longest: int, info: ModelInfo) -> int:
    """The shortest tile that covers `total` in as few steps as `longest` does.

    The last one starts aligned and ends with the picture, so the graph pads it as it would the
    whole.
    """
    if total <= longest:
        return total
    overlap, rest = _overlap(info), total % info.tile_alignment
    count = math.ceil((total - overlap) / (longest - overlap))
    return _round_up((total - rest - overlap) / count, info.tile_alignment) + overlap + rest


def _spans(total: int, length: int, info: ModelInfo) -> list[Span]:
    align = info.tile_alignment
    overlap = 2 * info.tile_margin
    if info.fixed_size:
        overlap = min(overlap, length // 2)  # a small one cannot afford it all
    step = max(1, (length - overlap) // align * align)
    last = max(0, _round_up(total - length, align if length > align else 1))
    starts = [*range(0, last, step), last]
    borders = [0, *((a + length + b) // 2 for a, b in pairwise(starts)), total]
    return [
        Span(start, length, slice(*kept))
        for start, kept in zip(starts, pairwise(borders), strict=True)
    ]


def cut_out(image: Array, tile: Tile) -> Array:
    rows, columns = tile
    return to_tensor(padded(image[rows.seen, columns.seen], rows.length, columns.length))


def padded(image: Array, height: int, width: int) -> Array:
    """With its last row and column repeated, as the graph pads."""
    if image.shape[:2] == (height, width):
        return image
    return np.pad(
        image, ((0, height - image.shape[0]), (0, width - image.shape[1]), (0, 0)), "edge"
    )


def stretched_over(coarse: Array, size: tuple[int, ...], tile: Tile) -> Array:
    """The tile's part of a 1×C×h×w map that stands for a whole picture of this size."""
    rows, columns = tile
    if coarse.shape[2:] == (1, 1) or (rows.length, columns.length) == size:
        return coarse  # the graph stretches it alike
    planes = [stretched(plane, size, rows.seen, columns.seen) for plane in coarse[0]]
    return np.stack(planes)[None]


def stretched(coarse: Array, size: tuple[int, ...], rows: slice, columns: slice) -> Array:
    """A part of an h×w map, enlarged bilinearly to this size."""
    y_scale, x_scale = coarse.shape[0] / size[0], coarse.shape[1] / size[1]
    to_coarse = np.array(
        [
            [x_scale, 0, (columns.start + 0.5) * x_scale - 0.5],
            [0, y_scale, (rows.start + 0.5) * y_scale - 0.5],
        ]
    )
    return cv2.warpAffine(
        coarse,
        to_coarse,
        (columns.stop - columns.start, rows.stop - rows.start),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def sample_overview(image: Array, side: int) -> Array:
    """What the graph's bilinear Resize gives, without making floats of the whole picture."""

    def neighbours(total: int) -> tuple[Array, Array]:
        places = np.clip((np.arange(side) + 0.5) * (total / side) - 0.5, 0, total - 1)
        before = places.astype(np.intp)
        both = np.concatenate([before, np.minimum(before + 1, total - 1)])
        return both, (places - before).astype(np.float32)

    (rows, down), (columns, across) = map(neighbours, image.shape[:2])
    corners = to_tensor(image[rows].take(columns, 1))
    top, bottom = corners[:, :, :side], corners[:, :, side:]
    lines = top + (bottom - top) * down[:, None]
    left, right = lines[..., :side], lines[..., side:]
    return np.asarray(left + (right - left) * across)
