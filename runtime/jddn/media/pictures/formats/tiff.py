"""TIFF. tifffile reads the pixels. It cannot write EXIF, so the writer is EXIF's, plus strips."""

import itertools
import math
import re
from typing import TYPE_CHECKING, BinaryIO

import cv2
import numpy as np
from isal import isal_zlib

from jddn.arrays import Array, to_depth
from jddn.errors import JddnError
from jddn.media.pictures import colour
from jddn.media.pictures.formats import (
    BAND_ROWS,
    NO_PIXELS,
    TRUNCATED,
    Header,
    PartlyReadError,
    damaged,
    differences,
    refuse_frames,
    row_bands,
    salvage,
    size_of,
)
from jddn.media.pictures.metadata import Metadata, exif, photoshop
from jddn.media.pictures.metadata.exif import BYTE, LONG, SHORT, UNDEFINED, Exif, Field
from jddn.media.pictures.picture import Picture, turned

if TYPE_CHECKING:
    from tifffile import TiffPage

_DESCRIPTION, _STRIP_OFFSETS, _XMP, _IPTC, _PHOTOSHOP, _ICC = 270, 273, 700, 33723, 34377, 34675
_LAYERS, _DNG_VERSION = 37724, 50706
_INVERTED, _GREY, _RGB, _PALETTE, _CMYK, _YCBCR, _CIE_LAB, _ICC_LAB = 0, 1, 2, 3, 5, 6, 8, 9
_CHANNELS = {_INVERTED: 1, _GREY: 1, _PALETTE: 1, _CMYK: 4} | dict.fromkeys(
    (_RGB, _YCBCR, _CIE_LAB, _ICC_LAB), 3
)
_PREMULTIPLIED, _STRAIGHT = 1, 2
_JPEG_COMPRESSIONS = (6, 7, 33007, 34892)
_MAX_PAGES, _MAX_CHANNELS, _MAX_TILE_SIDE = 1000, 16, 4096


def read(file: BinaryIO) -> Header:
    import tifffile

    size = size_of(file)
    # Microscope formats would have it read far more than the pages.
    tiff = tifffile.TiffFile(file, name="tif", is_lsm=False, is_ndpi=False, is_scanimage=False)
    pages = [page.aspage() for page in itertools.islice(tiff.pages, _MAX_PAGES)]
    if not pages:
        raise JddnError(NO_PIXELS)
    whole = [page for page in pages if not (page.is_reduced or page.is_mask)]
    if not whole or _DNG_VERSION in pages[0].tags or whole[0].photometric not in _CHANNELS:
        raise JddnError("camera raw and other TIFF without a plain picture are not supported")
    refuse_frames(len(whole))
    page = whole[0]
    _check(page)
    metadata = _metadata(Exif.read(file, page.offset))
    if any(other.is_mask for other in pages):
        metadata.lost.append("its transparency mask")
    extra = page.samplesperpixel - _CHANNELS[page.photometric]
    has_alpha = extra > 0 and page.extrasamples[:1] != (0,)
    if bands := extra - has_alpha:
        metadata.notices.append(f"its {bands} further channel(s) are copied without cleaning")

    def load() -> Array:
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        cause = TRUNCATED if max(ends) > size else ""
        if not cause:
            try:
                return _interpreted(page.asarray(squeeze=False), page, has_alpha, metadata)
            except JddnError:
                raise
            except (RuntimeError, ValueError) as error:
                cause = damaged(error)
        if page.bitspersample not in (8, 16) or np.dtype(page.dtype).kind != "u":
            raise JddnError(cause)
        samples = salvage(
            lambda out: page.asarray(out=out, squeeze=False, maxworkers=1),
            page.shaped,
            np.dtype(page.dtype),
            cause,
        )
        raise PartlyReadError(cause, _interpreted(samples, page, has_alpha, metadata))

    bits = min(max(page.bitspersample, 8), 16)
    return Header("TIFF", page.imagelength, page.imagewidth, metadata, load, bits, bands=bands)


def _check(page: TiffPage) -> None:
    refuse_frames(max(page.imagedepth, page.tiledepth))
    if page.dtype is None or page.dtype.kind not in "buf":
        raise JddnError("TIFF with signed or complex samples is not supported")
    if not _CHANNELS[page.photometric] <= page.samplesperpixel <= _MAX_CHANNELS:
        raise JddnError(f"TIFF with {page.samplesperpixel} channels is not supported")
    if page.tilelength * page.tilewidth > max(_MAX_TILE_SIDE**2, 2 * page.size):
        raise JddnError("damaged: its tiles are far larger than the picture")
    if min(len(page.dataoffsets), len(page.databytecounts)) < math.prod(page.chunked):
        raise JddnError("damaged or truncated: it does not say where all its pixels are")


def _metadata(tags: Exif) -> Metadata:
    def take(tag: int) -> bytes:
        return tags.main.pop(tag).data if tag in tags.main else b""

    metadata = Metadata(exif=tags, xmp=take(_XMP), iptc=take(_IPTC), icc=take(_ICC))
    photoshop.read(take(_PHOTOSHOP), metadata)
    if take(_LAYERS):
        metadata.lost.append("its Photoshop layers")
    for tag in (exif.WIDTH, exif.HEIGHT):
        take(tag)
    return metadata


def _interpreted(samples: Array, page: TiffPage, has_alpha: bool, metadata: Metadata) -> Array:
    """From tifffile's planes × depth × H × W × channels, to grey or RGB and the extra channels."""
    samples = np.dstack(list(samples[:, 0])) if len(samples) > 1 else samples[0, 0]
    kind, count = page.photometric, _CHANNELS[page.photometric]
    pixels = _full_range(samples, page.bitspersample, metadata)
    if page.extrasamples[:1] == (_PREMULTIPLIED,) and has_alpha:
        pixels[..., : count + 1] = colour.unpremultiplied(pixels[..., : count + 1])
    colours, extra = pixels[..., :count], pixels[..., count:]
    if kind == _INVERTED:
        colours = ~colours
    elif kind == _PALETTE:
        palette = np.asarray(page.colormap).T
        if palette.max() > 255 and pixels.dtype == np.uint8:  # some writers store 8 bits
            palette = palette >> 8
        colours = palette.astype(pixels.dtype)[samples[..., 0].astype(np.uint16)]
    elif kind == _CMYK:
        colours = colour.to_srgb(colours, "cmyk", metadata)
    elif kind in (_CIE_LAB, _ICC_LAB):
        if kind == _CIE_LAB:  # a and b are signed
            colours[..., 1:] ^= 1 << (8 * colours.itemsize - 1)
        colours = colour.to_srgb(colours, "lab", metadata)
    elif kind == _YCBCR and page.compression not in _JPEG_COMPRESSIONS:
        colours = cv2.cvtColor(colours[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
    else:
        return pixels
    return np.dstack([colours, extra])


def _full_range(samples: Array, bits: int, metadata: Metadata) -> Array:
    if samples.dtype.kind == "f":
        if not (samples.min() >= -0.01 and samples.max() <= 1.01):
            raise JddnError("floating-point TIFF with values outside 0 to 1 is not supported")
        metadata.notices.append("its floating-point samples are rounded to 16 bits")
        return np.asarray(np.rint(samples.clip(0, 1).astype(np.float32) * 65535), np.uint16)
    if bits > 16:
        metadata.notices.append(f"its {bits}-bit samples are rounded to 16 bits")
        return np.asarray(samples >> (bits - 16), np.uint16)
    return samples if bits in (8, 16) else to_depth(samples, bits, 8 if bits < 8 else 16)


def write(picture: Picture, pixels: Array) -> bytes:
    metadata, tags = picture.metadata, picture.metadata.exif
    extra = [] if picture.alpha is None else [_STRAIGHT]
    if picture.bands is not None:
        extra += [0] * np.atleast_3d(picture.bands).shape[2]
        pixels = np.dstack([pixels, picture.bands])
    if tags.is_georeferenced and metadata.orientation != 1:  # coordinates go by the stored rows
        pixels = turned(pixels, {6: 8, 8: 6}.get(metadata.orientation, metadata.orientation))
        tags.put(exif.ORIENTATION, SHORT, metadata.orientation)
    stored = pixels.dtype.newbyteorder("<" if tags.order == "<" else ">")
    strips = [
        isal_zlib.compress(differences(band).astype(stored).tobytes(), 2)
        for band in row_bands(pixels)
    ]
    _put_metadata(metadata, pixels.shape)
    height, width, channels = np.atleast_3d(pixels).shape
    tags.put(exif.WIDTH, LONG, width)
    tags.put(exif.HEIGHT, LONG, height)
    tags.put(258, SHORT, *[8 * pixels.itemsize] * channels)  # BitsPerSample
    tags.put(259, SHORT, 8)  # Compression: deflate
    tags.put(262, SHORT, _GREY if picture.pixels.ndim == 2 else _RGB)  # PhotometricInterpretation
    tags.put(277, SHORT, channels)  # SamplesPerPixel
    tags.put(278, SHORT, BAND_ROWS)  # RowsPerStrip
    tags.put(279, LONG, *map(len, strips))  # StripByteCounts
    tags.put(284, SHORT, 1)  # PlanarConfiguration: interleaved
    tags.put(317, SHORT, 2)  # Predictor: differences
    if extra:
        tags.put(338, SHORT, *extra)  # ExtraSamples
    tags.put(_STRIP_OFFSETS, LONG, *[0] * len(strips))  # to learn the header's length
    starts = itertools.accumulate(map(len, strips[:-1]), initial=len(tags.to_bytes()))
    tags.put(_STRIP_OFFSETS, LONG, *starts)
    return b"".join([tags.to_bytes(), *strips])


def _put_metadata(metadata: Metadata, shape: tuple[int, ...]) -> None:
    fields = metadata.exif.main
    fields.pop(_ICC, None)  # inside another format's EXIF it had no effect
    blocks = {
        _XMP: Field(BYTE, metadata.xmp),
        _IPTC: Field(UNDEFINED, metadata.iptc),
        _PHOTOSHOP: Field(BYTE, metadata.photoshop),
        _ICC: Field(UNDEFINED, metadata.icc),
    }
    fields |= {tag: block for tag, block in blocks.items() if block.data}
    if description := fields.get(_DESCRIPTION):  # tifffile's note of the array's shape
        note = f'{{"shape": {list(shape)}'.encode()
        text = re.sub(rb'^\{"shape": \[[\d, ]*\]', note, description.data)
        fields[_DESCRIPTION] = description if text == description.data else Field(exif.ASCII, text)
