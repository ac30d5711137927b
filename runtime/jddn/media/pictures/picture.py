"""A decoded picture, and the formats that we know."""

from dataclasses import dataclass, field

import cv2

from jddn.arrays import Array
from jddn.media.pictures.metadata import Metadata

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
"""What can be written."""
READABLE = FORMATS | dict.fromkeys((".heic", ".heif", ".hif"), "HEIC")
REFUSED = {
    **dict.fromkeys(
        (".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2"), "camera raw"
    ),
    ".gif": "GIF",
    ".jxl": "JPEG XL",
    ".jp2": "JPEG 2000",
    ".psd": "Photoshop",
    ".exr": "OpenEXR",
}
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}  # OpenCV's codes, by EXIF orientation


@dataclass(frozen=True)
class Picture:
    pixels: Array
    """Upright; H×W if grey, else H×W×3 RGB; uint8 or uint16."""
    alpha: Array | None = None
    format: str = "PNG"
    """What it is written as unless another is asked for."""
    lossless: bool = True
    bits: int = 8
    """The source's depth. Pixels span their whole type whatever it is."""
    metadata: Metadata = field(default_factory=Metadata)
    bands: Array | None = None
    """A TIFF's further channels, such as infrared."""
    truncated: bool = False
    """Whether some of the pixels could not be read."""
    read_only: str = ""
    """The source's format, if that cannot be written."""

    @property
    def rgb(self) -> Array:
        grey = self.pixels.ndim == 2
        return cv2.cvtColor(self.pixels, cv2.COLOR_GRAY2RGB) if grey else self.pixels


def turned(pixels: Array, orientation: int) -> Array:
    """As a viewer shows pixels that are stored in this EXIF orientation."""
    spare = None
    if orientation >= 5:
        pixels = spare = cv2.transpose(pixels)
    return cv2.flip(pixels, _FLIPS[orientation], spare) if orientation in _FLIPS else pixels
