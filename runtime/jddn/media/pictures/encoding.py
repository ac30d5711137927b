"""From a `Picture` to the bytes of a file."""

import io
import struct
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from isal import isal_zlib
from PIL import ExifTags, Image, PngImagePlugin

from jddn.arrays import Array, to_depth, to_eight_bits
from jddn.errors import JddnError, first_line
from jddn.media.pictures.picture import Picture, swap_red_and_blue

Tag = ExifTags.Base
QUALITY = 95


def encode(picture: Picture, format: str) -> bytes:
    pixels = picture.pixels
    if picture.alpha is not None:
        if format != "JPEG":
            pixels = np.dstack([pixels, picture.alpha])
        elif picture.alpha.min() < np.iinfo(picture.alpha.dtype).max:
            raise JddnError("JPEG cannot keep its transparency: choose PNG, WebP or TIFF")
    if format in ("JPEG", "WEBP", "BMP"):
        pixels = to_eight_bits(pixels)
    try:
        return _ENCODERS[format](picture, pixels)
    except (OSError, ValueError, RuntimeError, cv2.error) as error:
        raise JddnError(f"it cannot be written as {format} ({first_line(error)})") from error


def _with_pillow(picture: Picture, pixels: Array, format: str, **settings: Any) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, format, **picture.metadata, **settings)
    return file.getvalue()


def _with_opencv(picture: Picture, pixels: Array, suffix: str, *settings: int) -> bytes:
    kinds = {
        "exif": cv2.IMAGE_METADATA_EXIF,
        "xmp": cv2.IMAGE_METADATA_XMP,
        "icc_profile": cv2.IMAGE_METADATA_ICCP,
    }
    blocks = {
        kind: np.frombuffer(picture.metadata[name].removeprefix(b"Exif\0\0"), np.uint8)
        for name, kind in kinds.items()
        if name in picture.metadata
    }
    written, content = cv2.imencodeWithMetadata(
        suffix, swap_red_and_blue(pixels), list(blocks), list(blocks.values()), settings
    )
    if not written:
        raise ValueError("the encoder refused it")
    return content.tobytes()


def _jpeg(picture: Picture, pixels: Array) -> bytes:
    return _with_pillow(picture, pixels, "JPEG", quality=QUALITY, subsampling="4:4:4")


def _differences(samples: Array) -> Array:
    """Each pixel less the one to its left: PNG's Sub filter, and TIFF's predictor."""
    steps = samples.copy()
    steps[:, 1:] -= samples[:, :-1]
    return steps


def _deflated(pixels: Array, prepare: Callable[[Array], Array]) -> list[bytes]:
    """A band of rows at a time, to spare memory. ISA-L is three times as fast as zlib."""
    deflate = isal_zlib.compressobj(2)
    bands = (np.atleast_3d(pixels[top : top + 128]) for top in range(0, len(pixels), 128))
    return [*(deflate.compress(prepare(band).tobytes()) for band in bands), deflate.flush()]


def _png(picture: Picture, pixels: Array) -> bytes:
    """Pillow lacks 16-bit colour and OpenCV grey with alpha, so Pillow gives the metadata only."""

    def filtered(band: Array) -> Array:
        steps = _differences(band.astype(band.dtype.newbyteorder(">"), order="C").view(np.uint8))
        return np.insert(steps.reshape(len(band), -1), 0, 1, axis=1)  # each row names its filter

    height, width, channels = np.atleast_3d(pixels).shape
    colour_type = (0, 4, 2, 6)[channels - 1]
    file = io.BytesIO()
    file.write(b"\x89PNG\r\n\x1a\n")
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, colour_type)
    for name, data in ((b"IHDR", header), *picture.colour_chunks):
        PngImagePlugin.putchunk(file, name, data)
    if picture.metadata:
        text = PngImagePlugin.PngInfo()
        if xmp := picture.metadata.get("xmp"):
            text.add_itxt("XML:com.adobe.xmp", xmp.decode(errors="replace"))
        stub = _with_pillow(picture, np.zeros((1, 1), np.uint8), "PNG", pnginfo=text)
        file.write(stub[stub.index(b"IHDR") + 21 : stub.rindex(b"IDAT") - 4])
    for data in filter(None, _deflated(pixels, filtered)):
        PngImagePlugin.putchunk(file, b"IDAT", data)
    PngImagePlugin.putchunk(file, b"IEND")
    return file.getvalue()


def _webp(picture: Picture, pixels: Array) -> bytes:
    # For lossless WebP, quality is effort.
    quality = 20 if picture.lossless else QUALITY
    return _with_pillow(
        picture, pixels, "WEBP", lossless=picture.lossless, quality=quality, method=2, exact=True
    )


def _avif(picture: Picture, pixels: Array) -> bytes:
    # Both encoders compress alpha as hard as colour, and it must stay exact.
    quality = 90 if picture.alpha is None else 100
    if picture.bits == 8:
        subsampling = "4:0:0" if picture.pixels.ndim == 2 else "4:4:4"
        return _with_pillow(
            picture, pixels, "AVIF", quality=quality, subsampling=subsampling, speed=8
        )
    bits = min(picture.bits, 12)
    settings = (cv2.IMWRITE_AVIF_DEPTH, bits, cv2.IMWRITE_AVIF_QUALITY, quality)
    return _with_opencv(picture, to_depth(pixels, 16, bits), ".avif", *settings)


def _bmp(picture: Picture, pixels: Array) -> bytes:
    if pixels.shape[2:] == (2,):
        pixels = pixels[..., [0, 0, 0, 1]]
    return _with_opencv(Picture(pixels), pixels, ".bmp")


def _tiff(picture: Picture, pixels: Array) -> bytes:
    """EXIF is a TIFF header already, and no library here writes it beside 16-bit colour."""
    height, width, channels = np.atleast_3d(pixels).shape
    little_endian = pixels.dtype.newbyteorder("<")
    strip = _deflated(pixels, lambda band: _differences(band).astype(little_endian))
    tags = Image.Exif()
    tags.load(picture.metadata.get("exif", b""))
    for directory in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
        tags.get_ifd(directory)  # read before the byte order changes
    tags.endian = "<"
    dpi = picture.metadata.get("dpi", (None, None))
    layout: dict[int, Any] = {
        Tag.ImageWidth: width,
        Tag.ImageLength: height,
        Tag.BitsPerSample: (8 * pixels.itemsize,) * channels,
        Tag.Compression: 8,  # deflate
        Tag.PhotometricInterpretation: 2 if channels > 2 else 1,
        Tag.StripOffsets: 0,  # Pillow counts from the end of the header
        Tag.SamplesPerPixel: channels,
        Tag.RowsPerStrip: height,
        Tag.StripByteCounts: sum(map(len, strip)),
        Tag.PlanarConfiguration: 1,
        Tag.Predictor: 2,
        Tag.ExtraSamples: None if picture.alpha is None else 2,  # not premultiplied
        Tag.XResolution: dpi[0],
        Tag.YResolution: dpi[1],
        Tag.ResolutionUnit: 2 if dpi[0] else None,  # inches
        Tag.InterColorProfile: picture.metadata.get("icc_profile"),
        Tag.XMLPacket: picture.metadata.get("xmp"),
    }
    tags.update({tag: value for tag, value in layout.items() if value is not None})
    return b"".join([tags.tobytes().removeprefix(b"Exif\0\0"), *strip])


_ENCODERS = {"JPEG": _jpeg, "PNG": _png, "WEBP": _webp, "AVIF": _avif, "BMP": _bmp, "TIFF": _tiff}
