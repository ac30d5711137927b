"""WebP."""

import struct
from typing import BinaryIO

import imagecodecs

from jddn.arrays import Array
from jddn.errors import JddnError
from jddn.media.pictures.formats import (
    MAX_BLOCKS,
    QUALITY,
    TRUNCATED,
    Header,
    refuse_frames,
    size_of,
)
from jddn.media.pictures.metadata import CREDENTIALS, Block, Metadata
from jddn.media.pictures.metadata.exif import Exif
from jddn.media.pictures.picture import Picture

_FOR_PIXELS = (b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF")
_FLAGS = {b"ICCP": 0x20, b"EXIF": 0x08, b"XMP ": 0x04}
_HAS_ALPHA = 0x10


def read(file: BinaryIO) -> Header:
    size, at, frames = size_of(file), 12, 0
    end = 8 + int.from_bytes(file.read(8)[4:], "little")
    if end > size + 1:  # some writers count a padding byte that they leave out
        raise JddnError(TRUNCATED)
    metadata = Metadata()
    chunks: dict[bytes, bytes] = {}
    for _ in range(MAX_BLOCKS):
        if at + 8 > min(end, size):
            break
        file.seek(at)
        name, length = struct.unpack("<4sI", file.read(8))
        if at + 8 + length > size:
            raise JddnError("damaged: a chunk runs past the end of the file")
        chunks[name] = file.read(10 if name in _FOR_PIXELS else length)
        if name == b"C2PA":
            metadata.lost.append(CREDENTIALS)
        elif name not in _FOR_PIXELS and name not in _FLAGS:
            label = f"its {name.decode('latin-1')!a} chunk"
            metadata.blocks.append(Block("WEBP", name, chunks[name], label))
        frames += name == b"ANMF"
        at += 8 + length + length % 2
    refuse_frames(frames)
    metadata.exif = Exif.from_block(chunks.get(b"EXIF", b""))
    metadata.icc, metadata.xmp = chunks.get(b"ICCP", b""), chunks.get(b"XMP ", b"")

    def load() -> Array:
        file.seek(0)
        return imagecodecs.webp_decode(file.read(), index=0)

    return Header("WEBP", *_size(chunks), metadata, load, lossless=b"VP8 " not in chunks)


def _size(chunks: dict[bytes, bytes]) -> tuple[int, int]:
    if canvas := chunks.get(b"VP8X"):
        return int.from_bytes(canvas[7:], "little") + 1, int.from_bytes(canvas[4:7], "little") + 1
    if lossless := chunks.get(b"VP8L"):
        bits = int.from_bytes(lossless[1:5], "little")
        return (bits >> 14 & 0x3FFF) + 1, (bits & 0x3FFF) + 1
    bits = int.from_bytes(chunks.get(b"VP8 ", b"")[6:], "little")
    return bits >> 16 & 0x3FFF, bits & 0x3FFF


def write(picture: Picture, pixels: Array) -> bytes:
    metadata = picture.metadata
    metadata.lose("iptc", "photoshop")
    level = 20 if picture.lossless else QUALITY  # for lossless WebP it is the effort
    plain = bytes(imagecodecs.webp_encode(pixels, level, lossless=picture.lossless, method=2))
    blocks = {b"ICCP": metadata.icc, b"EXIF": metadata.exif.to_bytes(), b"XMP ": metadata.xmp}
    if not any(blocks.values()) and not metadata.blocks:
        return plain
    flags = sum(_FLAGS[name] for name, data in blocks.items() if data)
    flags += _HAS_ALPHA * (pixels.shape[2] == 4)
    canvas = b"".join((side - 1).to_bytes(3, "little") for side in pixels.shape[1::-1])
    icc, exif, xmp = (_chunk(name, data) if data else b"" for name, data in blocks.items())
    image = plain[30 if plain[12:16] == b"VP8X" else 12 :]
    others = (_chunk(block.name, block.data) for block in metadata.blocks)
    head = _chunk(b"VP8X", flags.to_bytes(4, "little") + canvas)
    return _chunk(b"RIFF", b"".join([b"WEBP", head, icc, image, exif, xmp, *others]))


def _chunk(name: bytes, data: bytes) -> bytes:
    return b"".join([name, len(data).to_bytes(4, "little"), data, bytes(len(data) % 2)])
