"""A decoded picture, and the formats that we know."""

from dataclasses import dataclass, field
from typing import Any

import cv2

from jddn.arrays import Array

FORMATS = {
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".jpe": "JPEG",
    ".jfif": "JPEG",
    ".png": "PNG",
    ".webp": "WEBP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".bmp": "BMP",
    ".avif": "AVIF",
}
REFUSED = {
    **dict.fromkeys((".heic", ".heif", ".hif"), "HEIC"),
    **dict.fromkeys(
        (".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2"), "camera raw"
    ),
    ".gif": "GIF",
    ".jxl": "JPEG XL",
    ".jp2": "JPEG 2000",
    ".psd": "Photoshop",
    ".exr": "OpenEXR",
}


@dataclass(frozen=True)
class Picture:
    pixels: Array
    """Upright; H×W if grey, else H×W×3 RGB; uint8 or uint16."""
    alpha: Array | None = None
    format: str = "PNG"
    lossless: bool = True
    bits: int = 8
    metadata: dict[str, Any] = field(default_factory=dict)
    """EXIF, XMP, colour profile and resolution, under the names that Pillow saves them by."""
    colour_chunks: tuple[tuple[bytes, bytes], ...] = ()
    """A PNG's gamma and primaries."""
    left_out: str = ""
    """An attachment of the file that its output will not have."""

    @property
    def rgb(self) -> Array:
        grey = self.pixels.ndim == 2
        return cv2.cvtColor(self.pixels, cv2.COLOR_GRAY2RGB) if grey else self.pixels


def swap_red_and_blue(pixels: Array) -> Array:
    """Between RGB(A) and OpenCV's BGR(A)."""
    if pixels.ndim == 2:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR if pixels.shape[2] == 3 else cv2.COLOR_RGBA2BGRA)
