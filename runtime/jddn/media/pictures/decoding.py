"""From bytes to a `Picture`. Pillow reads headers and 8-bit pixels, OpenCV deeper ones."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageFile, ImageOps, UnidentifiedImageError

from jddn.arrays import Array, check_size, to_depth
from jddn.errors import JddnError, first_line, naming
from jddn.media.pictures.picture import FORMATS, Picture, swap_red_and_blue

Tag = ExifTags.Base
_ORIENTATIONS = {  # transpose, then the steps through rows and columns
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}

# Pillow's own limit is lower than the one that `check_size` holds us to.
Image.MAX_IMAGE_PIXELS = None
warnings.filterwarnings("ignore", module=r"PIL\.")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


def decode(content: bytes) -> Picture:
    with _opened(io.BytesIO(content)) as image:
        left_out = _attachments(image)
        bits = _bit_depth(image, content)
        image.load()  # finds truncation, and metadata that follows the pixels
        metadata = _metadata(image)
        pixels = _shallow_pixels(image) if bits <= 8 else _deep_pixels(image, content, bits)
        if image.mode in ("CMYK", "LAB"):
            metadata.pop("icc_profile", None)
        # Both libraries turn a TIFF upright by themselves.
        if image.format != "TIFF" and (
            turn := _ORIENTATIONS.get(image.getexif().get(Tag.Orientation, 1))
        ):
            pixels = (pixels.swapaxes(0, 1) if turn[0] else pixels)[:: turn[1], :: turn[2]]
        alpha = None
        if pixels.ndim == 3 and pixels.shape[2] != 3:
            alpha = pixels[..., -1].copy()
            pixels = pixels[..., 0] if pixels.shape[2] == 2 else pixels[..., :3]
        kind = "JPEG" if image.format == "MPO" else str(image.format)
        lossy = kind in ("JPEG", "AVIF") or (kind == "WEBP" and not _is_lossless_webp(content))
        chunks = _colour_chunks(content) if kind == "PNG" else ()
        pixels = np.ascontiguousarray(pixels)
        return Picture(pixels, alpha, kind, not lossy, bits, metadata, chunks, left_out)


def read_rgb(path: Path) -> Array:
    """The upright RGB pixels of a file, uint8 or uint16."""
    with naming(path):
        return decode(path.read_bytes()).rgb


def measure(path: Path) -> tuple[int, int]:
    """Upright height and width, from the header alone."""
    with naming(path), path.open("rb") as file, _opened(file) as image:
        # The base method does not decode a whole PNG in search of late EXIF.
        turned = image.format != "TIFF" and Image.Image.getexif(image).get(Tag.Orientation) in (
            5,
            6,
            7,
            8,
        )
        return image.size if turned else image.size[::-1]


def looks_like_picture(path: Path) -> bool:
    try:
        measure(path)
    except JddnError, OSError:
        return False
    return True


@contextmanager
def _opened(file: BinaryIO) -> Iterator[ImageFile.ImageFile]:
    start = file.read(32)
    if not start:
        raise JddnError("the file is empty")
    try:
        with Image.open(file, formats=list(dict.fromkeys(FORMATS.values()))) as image:
            check_size(image.height, image.width)
            yield image
    except JddnError:
        raise
    except UnidentifiedImageError as error:
        if b"ftyphei" in start or b"ftypmif1" in start:
            raise JddnError("HEIC is not supported: convert it to JPEG or PNG first") from error
        raise JddnError(
            "damaged, or not an 8- or 16-bit JPEG, PNG, WebP, TIFF, BMP or AVIF picture"
        ) from error
    except (OSError, ValueError, SyntaxError, RuntimeError, TypeError, struct.error) as error:
        raise JddnError(f"damaged or truncated ({first_line(error)})") from error


def _attachments(image: ImageFile.ImageFile) -> str:
    """Refuse files of several pictures, and name what phones attach to a single one."""
    frames = getattr(image, "n_frames", 1)
    entries = getattr(image, "mpinfo", {}).get(0xB002, [])
    kinds = [entry["Attribute"]["MPType"] for entry in entries]
    if frames > 1 and (not kinds or any("Multi-Frame" in kind for kind in kinds)):
        raise JddnError(f"it has {frames} pages or frames, and only single pictures can be kept")
    xmp = image.info.get("xmp", b"")
    if isinstance(xmp, bytes) and (b"MotionPhoto" in xmp or b"MicroVideo" in xmp):
        return "its motion clip"
    if "Undefined" in kinds or (isinstance(xmp, bytes) and b"hdrgm:" in xmp):
        return "its HDR gain or depth map"
    return ""


def _bit_depth(image: Image.Image, content: bytes) -> int:
    if image.format == "PNG":
        return max(8, content[24])
    if image.format == "TIFF":
        bits = int(np.max(image.getexif().get(Tag.BitsPerSample, 8)))
        if bits > 16 or np.max(image.getexif().get(Tag.SampleFormat, 1)) != 1:
            raise JddnError("floating-point, signed and 32-bit TIFF are not supported")
        return 16 if bits > 8 else 8
    if image.format == "AVIF":
        header = content.partition(b"mdat")[0]
        if (at := header.find(b"colrnclx")) >= 0 and "icc_profile" not in image.info:
            primaries, transfer = struct.unpack_from(">HH", header, at + 8)
            if primaries not in (1, 2, 5, 6) or transfer in (16, 18):
                raise JddnError("an HDR or wide-gamut AVIF without an ICC profile cannot be kept")
        flags = header[header.index(b"av1C") + 6]
        return 12 if flags & 0x20 else 10 if flags & 0x40 else 8
    return 8


def _shallow_pixels(image: Image.Image) -> Array:
    if image.mode in ("CMYK", "LAB") and (profile := image.info.get("icc_profile")):
        source, srgb = io.BytesIO(profile), ImageCms.createProfile("sRGB")
        try:
            return np.asarray(ImageCms.profileToProfile(image, source, srgb, outputMode="RGB"))
        except ImageCms.PyCMSError as error:
            raise JddnError(f"its colour profile is damaged ({error})") from error
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return np.asarray(image if image.mode == mode else image.convert(mode))


def _deep_pixels(image: Image.Image, content: bytes, bits: int) -> Array:
    grey = image.mode.startswith("I")
    tags = image.getexif() if image.format == "TIFF" else Image.Exif()
    if (
        image.mode == "CMYK"
        or tags.get(Tag.PhotometricInterpretation) == 0
        or np.max(tags.get(Tag.ExtraSamples, 0)) == 1
        or (tags.get(Tag.PlanarConfiguration) == 2 and not grey)
    ):
        raise JddnError("16-bit CMYK, inverted, planar and premultiplied TIFF are not supported")
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.dtype != np.uint16:
        raise JddnError(f"its {bits}-bit pixels are damaged")
    if image.format == "PNG" and content[25] == 4:  # grey with alpha, which OpenCV widens
        return pixels[..., [0, 3]]
    if grey and "transparency" in image.info:
        return np.dstack([pixels, (pixels != image.info["transparency"]) * np.uint16(65535)])
    return swap_red_and_blue(pixels if bits == 16 else to_depth(pixels, bits, 16))


def _metadata(image: Image.Image) -> dict[str, Any]:
    """What carries over, with the orientation taken out since the pixels will be upright."""
    carrier = Image.new("L", (1, 1))
    carrier.info = dict(image.info)
    if image.format == "TIFF":
        carrier.info["exif"] = _descriptive_tags(image.getexif())
    ImageOps.exif_transpose(carrier, in_place=True)
    kept = {key: carrier.info.get(key) for key in ("exif", "icc_profile", "xmp", "dpi", "comment")}
    return {key: value for key, value in kept.items() if value}


def _descriptive_tags(tags: Image.Exif) -> bytes:
    """A TIFF's EXIF without the tags that say how its pixels are stored."""
    exif = Image.Exif()
    exif.update({tag: value for tag, value in tags.items() if isinstance(value, str)})
    for directory in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
        if entries := tags.get_ifd(directory):
            entries.pop(ExifTags.IFD.Interop, None)
            exif[directory] = entries
    return exif.tobytes() if exif else b""


def _colour_chunks(png: bytes) -> tuple[tuple[bytes, bytes], ...]:
    chunks, at = [], 8
    while (name := png[at + 4 : at + 8]) not in (b"IDAT", b""):
        length = int.from_bytes(png[at : at + 4])
        if name in (b"gAMA", b"cHRM", b"sRGB", b"cICP"):
            chunks.append((name, png[at + 8 : at + 8 + length]))
        at += length + 12
    return tuple(chunks)


def _is_lossless_webp(webp: bytes) -> bool:
    at = 12
    while (name := webp[at : at + 4]) not in (b"VP8L", b"VP8 ", b""):
        length = int.from_bytes(webp[at + 4 : at + 8], "little")
        at += 8 + length + length % 2
    return name == b"VP8L"
