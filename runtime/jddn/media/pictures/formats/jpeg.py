"""JPEG. Pixels go through libjpeg-turbo, and the segments around them are ours."""

import io
import re
import struct
from collections.abc import Iterator
from typing import BinaryIO

import imagecodecs
import numpy as np
import simplejpeg

from jddn.arrays import Array, to_depth
from jddn.errors import JddnError
from jddn.media.pictures import colour
from jddn.media.pictures.formats import (
    MAX_BLOCKS,
    NO_END,
    NO_PIXELS,
    QUALITY,
    TRUNCATED,
    Header,
    PartlyReadError,
    damaged,
    salvage,
)
from jddn.media.pictures.metadata import (
    CLIP,
    CREDENTIALS,
    GAIN_MAP,
    Block,
    Metadata,
    photoshop,
    xmp,
)
from jddn.media.pictures.metadata.exif import MAKER_NOTE, Exif
from jddn.media.pictures.picture import Picture

_START, _END = b"\xff\xd8", b"\xff\xd9"
_SCAN, _COMMENT, _PROGRESSIVE = 0xDA, 0xFE, 0xC2
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_CAPACITY = 65533
_MAX_JUNK = 2**16

# Application segments: the marker, and what the data begin with.
type Kind = tuple[int, bytes]
_JFIF = 0xE0, b"JFIF\0"
_EXIF = 0xE1, b"Exif\0\0"
_XMP = 0xE1, b"http://ns.adobe.com/xap/1.0/\0"
_EXTENDED_XMP = 0xE1, b"http://ns.adobe.com/xmp/extension/\0"
_ICC = 0xE2, b"ICC_PROFILE\0"
_MORE_PICTURES = 0xE2, b"MPF\0"
_PHOTOSHOP = 0xED, b"Photoshop 3.0\0"
_ADOBE = 0xEE, b"Adobe"
_STALE = {  # true of the source's pixels only
    (0xE0, b"JFXX\0"): "",
    (0xE2, b"FPXR\0"): "its FlashPix preview",
    (0xE2, b"urn:iso:std:iso:ts:21496"): GAIN_MAP,
    (0xEB, b"JP"): CREDENTIALS,
}
_KINDS = (_JFIF, _EXIF, _XMP, _EXTENDED_XMP, _ICC, _MORE_PICTURES, _PHOTOSHOP, _ADOBE, *_STALE)


def read(file: BinaryIO) -> Header:
    metadata, tables, frame = Metadata(), [_START], b""
    found: dict[Kind, list[bytes]] = {kind: [] for kind in _KINDS}
    for marker, data in _segments(file):
        kind = next((k for k in _KINDS if marker == k[0] and data.startswith(k[1])), None)
        if kind:
            found[kind].append(data.removeprefix(kind[1]))
        if marker < 0xE0 or kind in (_JFIF, _ADOBE):  # those two say what the channels are
            tables.append(_segment(marker, data))
            frame = frame or (bytes([marker]) + data if marker in _FRAMES else b"")
        elif not kind:
            _keep(marker, data, metadata)
    if len(frame) < 7:
        raise JddnError("damaged: it does not say its size")
    coding, bits, height, width, channels = struct.unpack_from(">BBHHB", frame)
    _read_metadata(found, metadata)
    scan = file.tell()

    def load() -> Array:
        file.seek(scan)
        body, ended, trailer = file.read().partition(_END)
        _name_attachments(found[_MORE_PICTURES], trailer, metadata)
        stream = b"".join([*tables, body, _END])
        pixels, complaint = _decode(stream, (height, width, channels), bits)
        if channels == 4:  # stored inverted
            pixels = colour.to_srgb(~pixels, "cmyk", metadata)
        if not ended:
            if complaint or (coding == _PROGRESSIVE and _lacks_scans(tables[-1] + body, channels)):
                raise PartlyReadError(TRUNCATED, pixels)
            metadata.notices.append(NO_END)
        elif isinstance(complaint, imagecodecs.Jpeg8Error):
            raise PartlyReadError(damaged(complaint), pixels)
        elif complaint and "extraneous bytes" in str(complaint):  # often no more than padding
            metadata.notices.append(f"it may be {damaged(complaint)}")
        elif complaint and str(complaint).startswith("Corrupt"):
            raise PartlyReadError(damaged(complaint), pixels, truncated=False)
        return pixels

    return Header("JPEG", height, width, metadata, load, bits, lossless=False)


def _segments(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Up to the first scan's header. Junk between them is passed over, as viewers do."""
    file.seek(len(_START))
    junk = 0
    for _ in range(MAX_BLOCKS):
        head = file.read(4)
        if len(head) < 4 or junk > _MAX_JUNK:
            break
        length = int.from_bytes(head[2:]) - 2
        if head[0] != 0xFF or not 0xC0 <= head[1] < 0xFF or 0xD0 <= head[1] < _SCAN or length < 0:
            junk += 1
            file.seek(-3, io.SEEK_CUR)
            continue
        yield head[1], file.read(length)
        if head[1] == _SCAN:
            return
    raise JddnError(NO_PIXELS)


def _keep(marker: int, data: bytes, metadata: Metadata) -> None:
    label = f"its APP{marker - 0xE0} segment"
    if marker == _COMMENT:
        label = ""
        metadata.add_text("Comment", data.rstrip(b"\0"))
    metadata.blocks.append(Block("JPEG", bytes([marker]), data, label))


def _read_metadata(found: dict[Kind, list[bytes]], metadata: Metadata) -> None:
    metadata.exif = Exif.from_block(b"".join(found[_EXIF]))
    metadata.xmp, *further = found[_XMP] or [b""]
    for packet in further:
        metadata.blocks.append(Block("JPEG", b"\xe1", _XMP[1] + packet, "its second XMP packet"))
    # Each part has its number and the count. Of two profiles, the first holds.
    profile = sorted({part[:1]: part for part in reversed(found[_ICC])}.values())
    if all(int.from_bytes(part[1:2]) == len(profile) for part in profile):
        metadata.icc = b"".join(part[2:] for part in profile)
    else:
        metadata.lost.append("its damaged colour profile")
    photoshop.read(b"".join(found[_PHOTOSHOP]), metadata)
    metadata.lost += [label for kind, label in _STALE.items() if label and found[kind]]
    for jfif in found[_JFIF][:1]:
        unit, x, y = struct.unpack(">2xBHH", jfif[:7].ljust(7, b"\0"))
        if scale := {1: 1, 2: 2.54}.get(unit):
            metadata.dpi = x * scale, y * scale
    if name := xmp.extension_id(metadata.xmp):
        # Each part has the name, the whole length, and its own offset.
        parts = sorted({part for part in found[_EXTENDED_XMP] if part.startswith(name)})
        extension = b"".join(part[40:] for part in parts)
        if parts and len(extension) == int.from_bytes(parts[0][32:36]):
            metadata.extended_xmp = extension
    if found[_EXTENDED_XMP] and not metadata.extended_xmp:
        metadata.lost.append("its damaged extended XMP")


def _name_attachments(indexes: list[bytes], trailer: bytes, metadata: Metadata) -> None:
    entries = Exif.from_block(b"".join(indexes[:1]))
    table = entries.main[0xB002].data if 0xB002 in entries.main else b""
    rows = struct.iter_unpack(entries.order + "I12x", table[16 : len(table) // 16 * 16])
    kinds = {attributes >> 16 & 0xFF for (attributes,) in rows}
    names = metadata.attachments()
    names += [CLIP] * (b"MotionPhoto_Data" in trailer)
    names += ["its other views"] * (2 in kinds)
    names += [GAIN_MAP] * bool(kinds - {1, 2})  # 1 is a preview
    if not (names or kinds) and trailer.strip(b"\0\xff\xd9\r\n "):
        names.append(f"the {len(trailer)} bytes that follow the picture")
    metadata.lost += names


def _decode(
    stream: bytes, shape: tuple[int, int, int], bits: int
) -> tuple[Array, Exception | None]:
    """Only simplejpeg reports damage, and only imagecodecs reads every kind of JPEG."""
    space = {1: "GRAY", 4: "CMYK"}.get(shape[2], "RGB")
    try:
        return simplejpeg.decode_jpeg(stream, space), None
    except ValueError as error:
        complaint: Exception = error

    def decode(out: Array | None = None) -> Array:
        return np.asarray(imagecodecs.jpeg8_decode(stream, outcolorspace=space, out=out))

    try:
        pixels = decode()
    except imagecodecs.Jpeg8Error as error:
        complaint = error
        dtype = np.uint8 if bits <= 8 else np.uint16
        pixels = salvage(decode, shape, dtype, damaged(error))
    return to_depth(pixels, bits, 16) if bits > 8 else pixels, complaint


def _lacks_scans(scans: bytes, channels: int) -> bool:
    """Whether a progressive file ends before each channel's 64 coefficients have all their bits."""
    finished = 0
    for match in re.finditer(rb"\xff\xda\x00.([\x01-\x04])(?=(.{5,11}))", scans, re.DOTALL):
        count = match[1][0]
        first, last, bits = match[2][2 * count :][:3].ljust(3, b"\1")
        finished += 0 if bits & 15 else count * (last - first + 1)
    return finished < 64 * channels


def write(picture: Picture, pixels: Array) -> bytes:
    space, subsampling = ("GRAY", "Gray") if pixels.ndim == 2 else ("RGB", "444")
    samples = np.ascontiguousarray(np.atleast_3d(pixels))
    plain = simplejpeg.encode_jpeg(samples, QUALITY, space, subsampling, fastdct=False)
    after_jfif = 4 + int.from_bytes(plain[4:6])
    return b"".join([_START, *_metadata_segments(picture.metadata), memoryview(plain)[after_jfif:]])


def _metadata_segments(metadata: Metadata) -> Iterator[bytes]:
    density = (1, *map(round, metadata.dpi)) if metadata.dpi else (0, 1, 1)
    yield _application(_JFIF, struct.pack(">BBBHH2x", 1, 1, *density))
    while len(exif := metadata.exif.to_bytes()) > _room(_EXIF):
        tag = metadata.exif.drop_largest()
        name = "its maker note" if tag == MAKER_NOTE else f"EXIF tag {tag}"
        metadata.lost.append(f"{name} (too large for JPEG)")
    if exif:
        yield _application(_EXIF, exif)
    yield from _xmp_segments(metadata)
    parts = _pieces(metadata.icc, _room(_ICC) - 2)
    if len(parts) > 255:
        raise JddnError("its colour profile is too large for JPEG: choose PNG or TIFF")
    for number, part in enumerate(parts, 1):
        yield _application(_ICC, bytes([number, len(parts)]) + part)
    for part in _pieces(photoshop.with_iptc(metadata), _room(_PHOTOSHOP)):
        yield _application(_PHOTOSHOP, part)
    for block in metadata.blocks:
        yield _segment(block.name[0], block.data)
    for keyword, value in metadata.text:
        comment = value if keyword == "Comment" else f"{keyword}: {value}"
        yield from (_segment(_COMMENT, part) for part in _pieces(comment.encode(), _CAPACITY))


def _xmp_segments(metadata: Metadata) -> Iterator[bytes]:
    packet, extension = metadata.xmp, metadata.extended_xmp
    if len(packet) > _room(_XMP):
        metadata.merge_xmp()
        packet, extension = xmp.split(metadata.xmp, _room(_XMP))
    if packet:
        yield _application(_XMP, packet)
    if name := xmp.extension_id(packet):
        step = _room(_EXTENDED_XMP) - 40
        for number, part in enumerate(_pieces(extension, step)):
            head = name + struct.pack(">II", len(extension), number * step)
            yield _application(_EXTENDED_XMP, head + part)


def _room(kind: Kind) -> int:
    return _CAPACITY - len(kind[1])


def _pieces(data: bytes, size: int) -> list[bytes]:
    return [data[at : at + size] for at in range(0, len(data), size)]


def _application(kind: Kind, data: bytes) -> bytes:
    return _segment(kind[0], kind[1] + data)


def _segment(marker: int, data: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data
