"""From a `Picture` to the bytes of a file, with as much as its format can hold."""

import copy
import struct
from dataclasses import replace

import cv2
import numpy as np

from jddn.arrays import to_eight_bits
from jddn.errors import JddnError, first_line
from jddn.media.pictures import colour
from jddn.media.pictures.formats import bmp, heif, jpeg, png, tiff, webp
from jddn.media.pictures.metadata import Metadata, exif, xmp
from jddn.media.pictures.picture import Picture

_WRITERS = {
    "JPEG": jpeg.write,
    "PNG": png.write,
    "WEBP": webp.write,
    "AVIF": heif.write,
    "BMP": bmp.write,
    "TIFF": tiff.write,
}
_MAX_BITS = {"PNG": 16, "TIFF": 16, "AVIF": 12}
_MAX_SIDES = {"JPEG": 65500, "WEBP": 16383}
_TEXT_TAGS = {  # PNG's keywords that EXIF has too
    "Title": 269,
    "Description": 270,
    "Source": 272,
    "Software": 305,
    "Author": 315,
    "Copyright": 33432,
}
_USER_COMMENT = 37510
_MAX_NAMED = 12


def encode(picture: Picture, format: str) -> bytes:
    return encode_with_notices(picture, format)[0]


def encode_with_notices(picture: Picture, format: str) -> tuple[bytes, list[str]]:
    """The file, and lines that say what was wrong with the source and what could not be kept."""
    picture = replace(picture, metadata=copy.deepcopy(picture.metadata))
    metadata = picture.metadata
    if max(picture.pixels.shape[:2]) > (limit := _MAX_SIDES.get(format, 2**31)):
        raise JddnError(f"{format} holds at most {limit} pixels a side: choose PNG or TIFF")
    _fit_colour_tags(metadata, format)
    picture = _fit_pixels(picture, format)
    _fit_descriptions(metadata, format, *picture.pixels.shape[:2])
    pixels = picture.pixels if picture.alpha is None else np.dstack([picture.pixels, picture.alpha])
    try:
        content = _WRITERS[format](
            picture, pixels if format in _MAX_BITS else to_eight_bits(pixels)
        )
    except JddnError:
        raise
    except (OSError, ValueError, RuntimeError, struct.error, cv2.error) as error:
        raise JddnError(f"it cannot be written as {format} ({first_line(error)})") from error
    if picture.read_only and format == picture.format:
        metadata.notices.append(f"written as {format}, since {picture.read_only} cannot be written")
    if lost := list(dict.fromkeys(metadata.lost)):
        more = f" and {len(lost) - _MAX_NAMED} more" if len(lost) > _MAX_NAMED else ""
        metadata.notices.append(f"the output lacks {', '.join(lost[:_MAX_NAMED])}{more}")
    return content, metadata.notices


def _fit_colour_tags(metadata: Metadata, format: str) -> None:
    """Where the format lacks the source's way to name its colours, a profile says the same."""
    if format == "PNG" or (format == "AVIF" and metadata.cicp):
        return
    if colour.is_hdr(metadata) and not metadata.icc:
        raise JddnError(f"{format} cannot keep its HDR colours: choose PNG or AVIF")
    if not metadata.stand_in_icc:
        metadata.lose("cicp")
    metadata.icc = metadata.icc or metadata.stand_in_icc


def _fit_pixels(picture: Picture, format: str) -> Picture:
    metadata, pixels, alpha = picture.metadata, picture.pixels, picture.alpha
    if format == "JPEG" and alpha is not None:
        if alpha.min() < np.iinfo(alpha.dtype).max:
            raise JddnError("JPEG cannot keep its transparency: choose PNG, WebP or TIFF")
        alpha = None
    if picture.bands is not None and format != "TIFF":
        metadata.lost.append("its further channels")
    if picture.bits > (bits := _MAX_BITS.get(format, 8)):
        metadata.notices.append(f"rounded from {picture.bits} to {bits} bits")
    space = colour.space_of(metadata.icc)
    needs_rgb = format == "WEBP" or (format in ("AVIF", "BMP") and alpha is not None)
    if pixels.ndim == 2 and needs_rgb:
        pixels = colour.to_srgb(pixels, space, metadata) if space == "gray" else picture.rgb
    elif metadata.icc and space != "rgb" and (space != "gray" or pixels.ndim == 3):
        metadata.icc = b""
        metadata.lost.append("its colour profile (which does not fit its pixels)")
    return replace(picture, pixels=pixels, alpha=alpha)


def _fit_descriptions(metadata: Metadata, format: str, height: int, width: int) -> None:
    tags = metadata.exif
    tags.describe_upright(height, width)
    if format != "JPEG" or not metadata.extended_xmp:
        metadata.merge_xmp()
    metadata.xmp = xmp.describe_upright(metadata.xmp, height, width)
    if tags.is_georeferenced and format != "TIFF":
        metadata.lost.append("georeferencing that map programs can read")
    if metadata.dpi and not tags.dpi and format in ("TIFF", "WEBP", "AVIF"):
        tags.put_dpi(metadata.dpi)
    if any(block.format == format for block in metadata.blocks):
        metadata.text = []  # it is among them
    else:
        metadata.lost += [block.label for block in metadata.blocks if block.label]
        metadata.blocks = []
    if format != "PNG":
        metadata.text = [pair for pair in metadata.text if not _put_text(tags, format, *pair)]
    if format not in ("PNG", "JPEG"):
        metadata.lost += [f"its text {keyword[:40]!r}" for keyword, _ in metadata.text]


def _put_text(tags: exif.Exif, format: str, keyword: str, value: str) -> bool:
    """Whether EXIF had a free place for it."""
    if (tag := _TEXT_TAGS.get(keyword)) and tag not in tags.main:
        tags.main[tag] = exif.Field(exif.ASCII, value.encode() + b"\0")
        return True
    photo = tags.directories[exif.PHOTO]
    if keyword == "Comment" and format != "JPEG" and _USER_COMMENT not in photo:
        text = value.encode("utf-16-le" if tags.order == "<" else "utf-16-be")
        photo[_USER_COMMENT] = exif.Field(exif.UNDEFINED, b"UNICODE\0" + text)
        return True
    return False
