"""PNG. libpng gets the pixel chunks alone, so that no metadata can stop it."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

import imagecodecs
import numpy as np
from isal import isal_zlib

from jddn.arrays import Array
from jddn.errors import JddnError
from jddn.media.pictures import colour
from jddn.media.pictures.formats import (
    MAX_BLOCKS,
    NO_END,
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
from jddn.media.pictures.metadata import CREDENTIALS, Block, Metadata, photoshop
from jddn.media.pictures.metadata.exif import Exif
from jddn.media.pictures.picture import Picture

SIGNATURE = b"\x89PNG\r\n\x1a\n"
_MAX_INFLATED = 64 * 2**20
_MAX_RATIO = 1032
_INCHES_A_METRE = 1 / 0.0254
_XMP = "XML:com.adobe.xmp"
_RAW_PROFILE = "Raw profile type "  # ImageMagick's and ExifTool's way to store any block
_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}
_FOR_PIXELS = (b"IHDR", b"PLTE", b"tRNS")
_OF_THE_SOURCE = (b"acTL", b"fcTL", b"fdAT", b"hIST", b"iDOT", b"sBIT", b"sPLT", b"IEND")
_UNDERSTOOD = (b"cHRM", b"cICP", b"gAMA", b"pHYs", b"sRGB")
_STILL_TRUE = (b"bKGD", b"cLLI", b"mDCV", b"sCAL", b"sTER", b"tIME")


def read(file: BinaryIO) -> Header:
    chunks, pixel_data = _Chunks(), []
    for name, start, length in _places(file):
        if name == b"IDAT":
            pixel_data.append((start, length))
        else:
            chunks.add(name, *_data(file, name, start, length))
    if len(chunks.first.get(b"IHDR", b"")) != 13 or not pixel_data:
        raise JddnError(NO_PIXELS)
    refuse_frames(int.from_bytes(chunks.first.get(b"acTL", b"")[:4]))
    width, height, bits, colour_type = struct.unpack_from(">IIBB", chunks.first[b"IHDR"])
    metadata = chunks.finish(colour_type)

    def load() -> Array:
        parts = [_data(file, b"IDAT", *place) for place in pixel_data]
        head = [_chunk(name, chunks.first[name]) for name in _FOR_PIXELS if name in chunks.first]
        body = [_chunk(b"IDAT", data) for data, _ in parts]
        stream = b"".join([SIGNATURE, *head, *body, _chunk(b"IEND", b"")])
        ended = b"IEND" in chunks.first
        try:
            pixels = imagecodecs.png_decode(stream)
        except imagecodecs.PngError as error:
            cause = damaged(error) if ended else TRUNCATED
            channels = _CHANNELS.get(colour_type, 3) + (b"tRNS" in chunks.first)
            pixels = salvage(
                lambda out: imagecodecs.png_decode(stream, out=out),
                (height, width, channels),
                np.uint16 if bits == 16 else np.uint8,
                cause,
            )
            raise PartlyReadError(cause, pixels) from error
        if not all(sound for _, sound in parts[: None if ended else -1]):
            raise PartlyReadError("damaged: its pixels fail their checksum", pixels)
        if not ended:
            metadata.notices.append(NO_END)
        return pixels

    return Header("PNG", height, width, metadata, load, max(bits, 8))


def _places(file: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """Each chunk's name, and where its data lie."""
    size, at = size_of(file), len(SIGNATURE)
    for _ in range(MAX_BLOCKS):
        file.seek(at)
        head = file.read(8)
        length, name = int.from_bytes(head[:4]), head[4:]
        if len(name) < 4 or not name.isalpha():
            return
        yield name, at + 8, min(length, size - at - 8)
        if name == b"IEND":
            return
        at += length + 12


def _data(file: BinaryIO, name: bytes, start: int, length: int) -> tuple[bytes, bool]:
    """And whether they match their checksum."""
    file.seek(start)
    data = file.read(length)
    return data, file.read(4) == _checksum(name, data)


class _Chunks:
    """Sorts all but the pixel data into `Metadata`."""

    def __init__(self) -> None:
        self.first: dict[bytes, bytes] = {}
        self._metadata = Metadata()
        self._resources: dict[str, bytes] = {}
        self._room = _MAX_INFLATED

    def add(self, name: bytes, data: bytes, sound: bool) -> None:
        if not sound and name in _FOR_PIXELS:
            raise JddnError(f"damaged: its {name.decode()} chunk fails its checksum")
        try:
            if not sound and name != b"IEND":
                raise ValueError
            self._sort(name, data)
            self.first.setdefault(name, data)
        except JddnError as error:
            self._metadata.lost.append(f"its {name.decode()} chunk ({error})")
        except ValueError, IndexError, zlib.error:
            self._metadata.lost.append(f"its damaged {name.decode()} chunk")

    def _sort(self, name: bytes, data: bytes) -> None:
        metadata = self._metadata
        if name == b"iCCP":
            metadata.icc = self._inflated(data.partition(b"\0")[2][1:])
        elif name in (b"eXIf", b"exIf"):
            metadata.exif = Exif.from_block(data)
        elif name in (b"tEXt", b"zTXt", b"iTXt"):
            self._add_text(name, data)
        elif name in _UNDERSTOOD:
            metadata.blocks.append(Block("PNG", name, data))
        elif name not in _FOR_PIXELS + _OF_THE_SOURCE:
            label = CREDENTIALS if name == b"caBX" else f"its {name.decode()} chunk"
            if name in _STILL_TRUE or (name[:1] + name[3:]).islower():  # marked as safe to copy
                metadata.blocks.append(Block("PNG", name, data, label))
            else:
                metadata.lost.append(label)

    def _add_text(self, name: bytes, data: bytes) -> None:
        metadata = self._metadata
        key, _, value = data.partition(b"\0")
        if name == b"zTXt":
            value = self._inflated(value[1:])
        elif name == b"iTXt":
            text = value[2:].split(b"\0", 2)[2]  # after the language and the translated keyword
            value = self._inflated(text) if value[0] else text
        keyword = key.decode("latin-1")
        if keyword == _XMP:
            metadata.xmp = value
        elif not (keyword.startswith(_RAW_PROFILE) and self._add_raw_profile(keyword, value)):
            metadata.add_text(keyword, value)
            metadata.blocks.append(Block("PNG", name, data))

    def _add_raw_profile(self, keyword: str, value: bytes) -> bool:
        metadata, kind = self._metadata, keyword.removeprefix(_RAW_PROFILE).lower()
        if kind not in ("exif", "app1", "xmp", "iptc", "8bim", "icc", "icm"):
            return False
        block = bytes.fromhex(value.split(b"\n", 3)[3].decode())  # after a name and a length
        if kind == "xmp" or block.startswith(b"http://ns.adobe.com/xap/"):
            metadata.xmp = metadata.xmp or block[block.index(b"<") :]
        elif kind in ("exif", "app1"):
            metadata.exif = metadata.exif or Exif.from_block(block)
        elif kind in ("icc", "icm"):
            metadata.icc = metadata.icc or block
        elif block.startswith(b"\x1c"):
            metadata.iptc = block
        else:
            self._resources[kind] = block.removeprefix(b"Photoshop 3.0\0")
        return True

    def _inflated(self, data: bytes) -> bytes:
        inflate = zlib.decompressobj()
        room = self._room
        self._room -= _MAX_RATIO * len(data)  # what a stream that breaks off may have cost
        value = inflate.decompress(data, max(room, 1))
        self._room = room - len(value)
        if self._room <= 0:
            raise JddnError(f"past the limit of {_MAX_INFLATED // 2**20} MiB of metadata")
        if not inflate.eof:
            raise ValueError
        return value

    def finish(self, colour_type: int) -> Metadata:
        metadata, grey = self._metadata, colour_type in (0, 4)
        for block in self._resources.values():
            photoshop.read(block, metadata)
        if colour_type == 3:  # there the background is a place in the palette
            metadata.blocks = [block for block in metadata.blocks if block.name != b"bKGD"]
        if len(density := self.first.get(b"pHYs", b"")) == 9 and density[8] == 1:
            x, y = struct.unpack_from(">II", density)
            metadata.dpi = x / _INCHES_A_METRE, y / _INCHES_A_METRE
        if len(cicp := self.first.get(b"cICP", b"")) == 4:
            colour.read_cicp(cicp[0], cicp[1], grey, metadata)
        elif b"sRGB" not in self.first:
            points = self._fractions(b"cHRM", 8) or colour.SRGB
            (power,) = self._fractions(b"gAMA", 1) or (0,)
            gamma = 1 / power if power and abs(power - 1 / 2.2) > 0.002 else None
            if gamma or not np.allclose(points, colour.SRGB, atol=0.002):
                with suppress(imagecodecs.CmsError, ValueError):  # viewers ignore nonsense too
                    metadata.stand_in_icc = colour.profile(points, gamma, grey)
        return metadata

    def _fractions(self, name: bytes, count: int) -> tuple[float, ...]:
        data = self.first.get(name, b"")
        return tuple(np.frombuffer(data, ">u4") / 100_000) if len(data) == 4 * count else ()


def write(picture: Picture, pixels: Array) -> bytes:
    height, width, channels = np.atleast_3d(pixels).shape
    header = struct.pack(">IIBB3x", width, height, 8 * pixels.itemsize, (0, 4, 2, 6)[channels - 1])
    chunks = [(b"IHDR", header), *_metadata_chunks(picture.metadata)]
    deflate = isal_zlib.compressobj(2)  # three times as fast as zlib
    for band in row_bands(pixels):
        steps = differences(band.astype(band.dtype.newbyteorder(">"), order="C").view(np.uint8))
        rows = np.insert(steps.reshape(len(band), -1), 0, 1, axis=1)  # each names its filter
        if data := deflate.compress(rows.tobytes()):
            chunks.append((b"IDAT", data))
    chunks += [(b"IDAT", deflate.flush()), (b"IEND", b"")]
    return b"".join([SIGNATURE, *(_chunk(*chunk) for chunk in chunks)])


def _metadata_chunks(metadata: Metadata) -> Iterator[tuple[bytes, bytes]]:
    copied = {block.name for block in metadata.blocks}
    if metadata.cicp and b"cICP" not in copied:
        yield b"cICP", bytes([*metadata.cicp, 0, 1])  # RGB, full range
    if metadata.icc:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(metadata.icc)
    if metadata.dpi and b"pHYs" not in copied:
        yield b"pHYs", struct.pack(">IIB", *(round(d * _INCHES_A_METRE) for d in metadata.dpi), 1)
    yield from ((block.name, block.data) for block in metadata.blocks)
    if exif := metadata.exif.to_bytes():
        yield b"eXIf", exif
    texts = [(keyword, value.encode()) for keyword, value in metadata.text]
    for kind, block in (("iptc", metadata.iptc), ("8bim", metadata.photoshop)):
        if block:
            lines = f"\n{kind}\n{len(block):8}\n{block.hex('\n', -36)}\n"
            yield b"tEXt", f"{_RAW_PROFILE}{kind}\0{lines}".encode()
    for keyword, value in [*texts, (_XMP, metadata.xmp)]:
        if value:
            yield b"iTXt", keyword.encode("latin-1") + bytes(5) + value


def _checksum(name: bytes, data: bytes) -> bytes:
    return isal_zlib.crc32(data, isal_zlib.crc32(name)).to_bytes(4)


def _chunk(name: bytes, data: bytes) -> bytes:
    return b"".join([len(data).to_bytes(4), name, data, _checksum(name, data)])
