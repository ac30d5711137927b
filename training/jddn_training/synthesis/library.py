"""Pictures on disk that the renderer and the trainer draw on."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2

from jddn.arrays import Array, to_eight_bits
from jddn.cli.common import describe
from jddn.errors import JddnError
from jddn.media import pictures
from jddn_evaluation.pairs import list_pictures

_READERS = 4


def read_rgb8(path: Path) -> Array:
    return to_eight_bits(pictures.read_rgb(path))


def read_all[T](paths: Iterable[Path], read: Callable[[Path], T]) -> Iterator[tuple[Path, T]]:
    """Those that can be read, and then one error that names all the others."""

    def attempt(path: Path) -> tuple[Path, T | Exception]:
        try:
            return path, read(path)
        except (JddnError, OSError) as error:
            return path, error

    problems = []
    with ThreadPoolExecutor(_READERS) as pool:
        for path, result in pool.map(attempt, paths, buffersize=_READERS):
            if isinstance(result, Exception):
                problems.append(describe(result))
            else:
                yield path, result
    if problems:
        raise JddnError("; ".join(problems))


def pictures_in(folder: Path) -> list[Path]:
    if not (paths := list_pictures(folder)):
        raise JddnError(f"there are no pictures in {folder}")
    return paths


def read_streak_layers(folder: Path | None) -> list[Array]:
    """Grey streaks on black."""
    files = pictures_in(folder) if folder else []
    return [cv2.cvtColor(layer, cv2.COLOR_RGB2GRAY) for _, layer in read_all(files, read_rgb8)]
