"""BMP, which holds no metadata but its resolution."""

import struct
from typing import BinaryIO

import cv2
import numpy as np

from jddn.arrays import Array
from jddn.media.pictures.formats import Header, swap_red_and_blue
from jddn.media.pictures.metadata import Metadata
from jddn.media.pictures.picture import Picture


def read(file: BinaryIO) -> Header:
    from PIL.BmpImagePlugin import BmpImageFile

    head = file.read(138)
    metadata = Metadata()
    if head[14:18] == b"\x7c\0\0\0" and head[70:74] == b"DEBM":  # version 5, with a profile
        start, length = struct.unpack_from("<II", head, 126)
        file.seek(14 + start)
        metadata.icc = file.read(min(length, 2**24))
    file.seek(0)
    image = BmpImageFile(file)
    metadata.dpi = image.info.get("dpi")

    def load() -> Array:
        mode = {"1": "L", "P": "RGB"}.get(image.mode)
        return np.asarray(image.convert(mode) if mode else image)

    return Header("BMP", image.height, image.width, metadata, load)


def write(picture: Picture, pixels: Array) -> bytes:
    metadata = picture.metadata
    metadata.lose("exif", "xmp", "iptc", "photoshop", "icc")
    content = cv2.imencode(".bmp", swap_red_and_blue(pixels))[1]
    if metadata.dpi:
        struct.pack_into("<II", content.data, 38, *(round(d / 0.0254) for d in metadata.dpi))
    return content.tobytes()
