"""A video file's frames as arrays, for code that only looks at them."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from jddn.arrays import Array
from jddn.errors import JddnError
from jddn.media.video.source import Source


def read_frames(path: Path) -> Iterator[Callable[[], Array]]:
    """For each frame, a function that gives it as upright RGB: uint8, or uint16 if deeper."""
    source = Source(path)
    for frame in source.frames():
        yield partial(source.format.to_rgb, frame.stored)
    if source.truncated:
        raise JddnError("the file is truncated")
