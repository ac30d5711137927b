"""From bytes to a `Picture`."""

import io
import logging
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from jddn.arrays import Array, check_size
from jddn.errors import JddnError, naming
from jddn.media.pictures.formats import (
    Header,
    PartlyReadError,
    bmp,
    damaged,
    heif,
    jpeg,
    png,
    tiff,
    webp,
)
from jddn.media.pictures.metadata import exif, xmp
from jddn.media.pictures.picture import FORMATS, READABLE, Picture, turned

_READERS = {
    rb"\xff\xd8\xff": jpeg.read,
    rb"\x89PNG\r\n\x1a\n": png.read,
    rb"RIFF....WEBP": webp.read,
    rb"II[*+]\0|MM\0[*+]": tiff.read,
    rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0": bmp.read,
    rb"....ftyp(?:hei[cxms]|hev[cx]|m[is]f[12]|avi[fs])": heif.read,
}
_MAX_DPI = 65535


class TooLargeError(JddnError):
    """The header gives more pixels than the limit."""


def decode(content: bytes, *, salvage: bool = False) -> Picture:
    """Damaged pixels are refused, unless `salvage`: then a notice names the damage."""
    with _opened(io.BytesIO(content)) as header:
        metadata, truncated = header.metadata, False
        try:
            samples = header.load()
        except PartlyReadError as error:
            if not salvage:
                raise JddnError(str(error)) from None
            samples, truncated = error.pixels, error.truncated
            metadata.notices.insert(0, f"{error}; what could be read was cleaned")
        samples = np.atleast_3d(turned(samples, metadata.orientation))
    bands = samples.shape[2] - header.bands  # where they begin
    colours = 3 if bands >= 3 else 1
    return Picture(
        np.ascontiguousarray(samples[..., :3] if colours == 3 else samples[..., 0]),
        samples[..., colours].copy() if bands > colours else None,
        header.format,
        header.lossless,
        header.bits,
        metadata,
        samples[..., bands:].copy() if header.bands else None,
        truncated,
        header.read_only,
    )


def read_rgb(path: Path) -> Array:
    """The upright RGB pixels of a file, uint8 or uint16."""
    with naming(path):
        return decode(path.read_bytes()).rgb


def measure(source: Path | BinaryIO) -> tuple[int, int]:
    """Upright height and width, without decoding any pixels. An open file is left at its start."""
    if isinstance(source, Path):
        with naming(source), source.open("rb") as file:
            return measure(file)
    with _opened(source) as header:
        source.seek(0)
        size = header.height, header.width
        return size[::-1] if header.metadata.orientation >= 5 else size


def format_of(content: bytes) -> str:
    """What it is written as unless another is asked for."""
    with _opened(io.BytesIO(content)) as header:
        return header.format


def looks_like_picture(path: Path) -> bool:
    """By its first bytes, so that a damaged picture is named later and not passed over."""
    try:
        with path.open("rb") as file:
            return _reader(file) is not None
    except OSError:
        return False


def output_suffix(path: Path) -> str:
    """The file's own, unless it is HEIC, by its name or its content."""
    try:
        with path.open("rb") as file:
            if READABLE.get(path.suffix.lower()) != "HEIC" and _reader(file) is not heif.read:
                return path.suffix
            with _opened(file) as header:
                format = header.format
    except JddnError, OSError:
        return path.suffix  # its job will name the cause
    suffixes = [suffix for suffix in FORMATS if FORMATS[suffix] == format]
    return path.suffix if path.suffix.lower() in suffixes else suffixes[0]


def _reader(file: BinaryIO) -> Callable[[BinaryIO], Header] | None:
    file.seek(0)
    start = file.read(32)
    file.seek(0)
    return next((read for mark, read in _READERS.items() if re.match(mark, start, re.DOTALL)), None)


@contextmanager
def _opened(file: BinaryIO) -> Iterator[Header]:
    if not (read := _reader(file)):
        raise JddnError(
            "damaged, or not a JPEG, PNG, HEIC, WebP, TIFF, BMP or AVIF picture"
            if file.read(1)
            else "the file is empty"
        )
    try:
        with _library_errors() as errors:
            header = read(file)
            _check_size(header)
            _settle(header)
            yield header
    except JddnError, MemoryError:
        raise
    except Exception as error:  # on a damaged file, decoders raise errors of any type
        raise JddnError(damaged(error)) from error
    header.metadata.notices += map(damaged, errors[:1])


def _check_size(header: Header) -> None:
    if min(header.height, header.width) < 1:
        raise JddnError("damaged: it does not say its size")
    try:
        check_size(header.height, header.width)
    except JddnError as error:
        raise TooLargeError(str(error)) from None


def _settle(header: Header) -> None:
    """Decide what several blocks may each say."""
    metadata = header.metadata
    orientation = (
        header.orientation
        or metadata.exif.number(exif.ORIENTATION)
        or xmp.orientation(metadata.xmp)
    )
    metadata.orientation = orientation if orientation and orientation <= 8 else 1
    dpi = metadata.dpi or metadata.exif.dpi
    metadata.dpi = dpi if dpi and min(dpi) >= 1 and max(dpi) <= _MAX_DPI else None
    if metadata.exif.damaged:
        metadata.lost.append("some damaged EXIF")


@contextmanager
def _library_errors() -> Iterator[list[str]]:
    """Keep what the decoders log on this thread off standard error, and collect their errors."""
    errors: list[str] = []
    thread = threading.get_ident()

    def divert(record: logging.LogRecord) -> bool:
        if threading.get_ident() != thread:
            return True
        if record.levelno >= logging.ERROR:
            errors.append(re.sub(r"<tifffile[^>]*> ?", "", record.getMessage()))
        return False

    loggers = [logging.getLogger(name) for name in ("tifffile", "imagecodecs")]
    for logger in loggers:
        logger.addFilter(divert)
    try:
        yield errors
    finally:
        for logger in loggers:
            logger.removeFilter(divert)
