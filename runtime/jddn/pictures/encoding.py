"""From a `Picture` to the bytes of a file."""

import io
import zlib
from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, PngImagePlugin

from jddn.arrays import Array, to_depth, to_eight_bits
from jddn.errors import JddnError, first_line
from jddn.pictures.picture import Picture, swap_red_and_blue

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


def _png(picture: Picture, pixels: Array) -> bytes:
    """OpenCV is faster and writes 16 bits, while Pillow writes all the metadata."""
    text = PngImagePlugin.PngInfo()
    if xmp := picture.metadata.get("xmp"):
        text.add_itxt("XML:com.adobe.xmp", xmp.decode(errors="replace"))
    if pixels.shape[2:] == (2,):  # grey with alpha, which OpenCV lacks
        content = _with_pillow(Picture(pixels), pixels, "PNG")
    else:
        content = _with_opencv(Picture(pixels), pixels, ".png")
    header_end = 33
    stub = _with_pillow(picture, np.zeros((1, 1), np.uint8), "PNG", pnginfo=text)
    extras = io.BytesIO()
    for name, data in picture.colour_chunks:
        PngImagePlugin.putchunk(extras, name, data)
    extras.write(stub[header_end : stub.rindex(b"IDAT") - 4])
    return content[:header_end] + extras.getvalue() + content[header_end:]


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
    samples = np.atleast_3d(pixels).astype(pixels.dtype.newbyteorder("<"))
    height, width, channels = samples.shape
    samples[:, 1:] -= np.atleast_3d(pixels)[:, :-1]  # the horizontal predictor
    strip = zlib.compress(samples.tobytes(), 1)
    tags = Image.Exif()
    tags.load(picture.metadata.get("exif", b""))
    for directory in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
        tags.get_ifd(directory)  # read before the byte order changes
    tags.endian = "<"
    dpi = picture.metadata.get("dpi", (None, None))
    layout: dict[int, Any] = {
        Tag.ImageWidth: width,
        Tag.ImageLength: height,
        Tag.BitsPerSample: (8 * samples.itemsize,) * channels,
        Tag.Compression: 8,  # deflate
        Tag.PhotometricInterpretation: 2 if channels > 2 else 1,
        Tag.StripOffsets: 0,  # Pillow counts from the end of the header
        Tag.SamplesPerPixel: channels,
        Tag.RowsPerStrip: height,
        Tag.StripByteCounts: len(strip),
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
    return tags.tobytes().removeprefix(b"Exif\0\0") + strip


_ENCODERS = {"JPEG": _jpeg, "PNG": _png, "WEBP": _webp, "AVIF": _avif, "BMP": _bmp, "TIFF": _tiff}
