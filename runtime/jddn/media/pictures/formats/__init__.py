"""One module for each format, with a `read` that gives a `Header`, and a `write`.

No pixels are read through `PIL.Image.open`, whose limits can be set only for the whole process.
"""

import io
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO

import cv2
import numpy as np
from numpy.typing import DTypeLike

from jddn.arrays import Array
from jddn.errors import JddnError, first_line
from jddn.media.pictures.metadata import Metadata

QUALITY = 95
MAX_BLOCKS = 500_000
BAND_ROWS = 128
TRUNCATED = "damaged: the file is truncated"
NO_PIXELS = "damaged or truncated before its pixels begin"
NO_END = "its end marker is missing, but the picture is whole"


@dataclass(frozen=True)
class Header:
    format: str
    """What it can be written back as."""
    height: int
    width: int
    metadata: Metadata
    load: Callable[[], Array]
    """The stored pixels: grey or RGB, then any alpha, then `bands` further channels."""
    bits: int = 8
    lossless: bool = True
    orientation: int | None = None
    """Where the format overrides EXIF."""
    bands: int = 0
    read_only: str = ""
    """The source's format, if that is not `format`."""


class PartlyReadError(JddnError):
    """The file is damaged, and this is what can be shown of it."""

    def __init__(self, message: str, pixels: Array, truncated: bool = True) -> None:
        super().__init__(message)
        self.pixels = pixels
        self.truncated = truncated


def damaged(error: Exception | str) -> str:
    """A decoder's complaint as our message. Some of them quote the file at length."""
    text = error if isinstance(error, str) else first_line(error)
    return f"damaged ({textwrap.shorten(text, 100)})"


def salvage(
    decode_into: Callable[[Array], object], shape: tuple[int, ...], dtype: DTypeLike, cause: str
) -> Array:
    """What a decoder gives before it fails. The rest is grey, as in viewers."""
    pixels = np.empty(shape, dtype)
    pixels[...] = grey = 1 << (8 * pixels.itemsize - 1)
    with suppress(RuntimeError, ValueError):
        decode_into(pixels)
    if (pixels == grey).all():
        raise JddnError(cause)
    return pixels


def refuse_frames(count: int) -> None:
    if count > 1:
        raise JddnError(f"it has {count} pages or frames, and only single pictures can be kept")


def size_of(file: BinaryIO) -> int:
    """Leaves the file at its start."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    return size


def differences(samples: Array) -> Array:
    """Each pixel less the one to its left: PNG's Sub filter, and TIFF's predictor."""
    steps = samples.copy()
    steps[:, 1:] -= samples[:, :-1]
    return steps


def row_bands(pixels: Array) -> Iterator[Array]:
    """A few rows at a time, to spare memory."""
    for top in range(0, len(pixels), BAND_ROWS):
        yield np.atleast_3d(pixels[top : top + BAND_ROWS])


def swap_red_and_blue(pixels: Array) -> Array:
    """Between RGB(A) and OpenCV's BGR(A)."""
    if pixels.ndim == 2:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
