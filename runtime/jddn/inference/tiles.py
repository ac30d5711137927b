"""Covering a picture with overlapping tiles of one shape."""

import math
from dataclasses import dataclass
from itertools import pairwise, product

import cv2
import numpy as np

from jddn.arrays import Array, to_tensor
from jddn.models.contract import ModelInfo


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


def plan_tiles(height: int, width: int, side: int, info: ModelInfo) -> list[Tile]:
    """Tiles of about `side` × `side` pixels at most, or of the model's fixed size."""
    if info.fixed_size:
        tile_height, tile_width = info.fixed_size
    else:
        side = max(side, 4 * info.tile_margin)
        # A thin picture gets long tiles.
        tile_height = _even_length(height, max(side, side**2 // width), info)
        tile_width = _even_length(width, max(side, side**2 // tile_height), info)
    return list(product(_spans(height, tile_height, info), _spans(width, tile_width, info)))


def _round_up(number: float, multiple: int) -> int:
    return math.ceil(number / multiple) * multiple


def _even_length(total: int, longest: int, info: ModelInfo) -> int:
    """The shortest tile that covers `total` in as few steps as `longest` does."""
    if total <= longest:
        return total
    overlap = 2 * info.tile_margin
    count = math.ceil((total - overlap) / (longest - overlap))
    return _round_up((total - overlap) / count, info.tile_alignment) + overlap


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
    y_scale, x_scale = coarse.shape[2] / size[0], coarse.shape[3] / size[1]
    to_coarse = np.array(
        [
            [x_scale, 0, (columns.start + 0.5) * x_scale - 0.5],
            [0, y_scale, (rows.start + 0.5) * y_scale - 0.5],
        ]
    )
    planes = [
        cv2.warpAffine(
            plane,
            to_coarse,
            (columns.length, rows.length),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        for plane in coarse[0]
    ]
    return np.stack(planes)[None]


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
