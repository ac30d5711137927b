"""Pictures on disk that the renderer and the trainer draw on."""

from collections.abc import Callable
from pathlib import Path

import cv2

from jddn.arrays import Array, to_eight_bits
from jddn.errors import JddnError
from jddn.media import pictures
from jddn_evaluation.pairs import list_pictures


def read_bytes_rgb(path: Path) -> Array:
    return to_eight_bits(pictures.read_rgb(path))


def read_bytes_grey(path: Path) -> Array:
    return cv2.cvtColor(read_bytes_rgb(path), cv2.COLOR_RGB2GRAY)


def pictures_in(folder: Path) -> list[Path]:
    if not (paths := list_pictures(folder)):
        raise JddnError(f"there are no pictures in {folder}")
    return paths


def read_streak_layers(folder: Path | None) -> list[Array]:
    """Grey streaks on black."""
    return [read_bytes_grey(path) for path in pictures_in(folder)] if folder else []


class PictureCache:
    """Keeps decoded pictures until its room is used up. Draws are random, so none is evicted."""

    def __init__(self, room: int = 2**30) -> None:
        self._room = room
        self._pictures: dict[Path, Array] = {}

    def read(self, path: Path, decode: Callable[[Path], Array] = read_bytes_rgb) -> Array:
        if (picture := self._pictures.get(path)) is None:
            picture = decode(path)
            if picture.nbytes <= self._room:
                self._room -= picture.nbytes
                self._pictures[path] = picture
        return picture
