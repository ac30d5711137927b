"""Decoded pictures, read once before the first step."""

import math
import zlib
from collections.abc import Iterable
from pathlib import Path

import cv2
import torch

from jddn.arrays import Array
from jddn_training.synthesis.library import read_all, read_rgb8


class PictureCache:
    """Holds what fits in `room` bytes. Draws are random, so nothing is evicted.

    The pixels lie in one tensor, which loader processes share and do not copy.
    """

    def __init__(self, paths: Iterable[Path], room: int = 2**30) -> None:
        self.thumbnails: dict[Path, Array] = {}
        self.checksums: dict[Path, int] = {}
        self.shapes: dict[Path, tuple[int, ...]] = {}
        self._starts: dict[Path, int] = {}
        pixels = bytearray(1)  # torch takes no empty buffer
        for path, picture in read_all(sorted(set(paths)), read_rgb8):
            self.thumbnails[path] = cv2.resize(picture, (8, 8), interpolation=cv2.INTER_AREA)
            self.checksums[path] = zlib.crc32(path.read_bytes())
            self.shapes[path] = picture.shape
            if len(pixels) + picture.nbytes <= room:
                self._starts[path] = len(pixels)
                pixels += picture.tobytes()
        self.pixels = torch.frombuffer(pixels, dtype=torch.uint8)

    def read(self, path: Path) -> Array:
        if path not in self._starts:
            return read_rgb8(path)
        start, shape = self._starts[path], self.shapes[path]
        return self.pixels.numpy()[start : start + math.prod(shape)].reshape(shape)
