"""The boxes of a HEIF file, for the little that libheif's binding does not tell."""

import io
import struct
from collections.abc import Iterator

from jddn.errors import JddnError
from jddn.media.pictures.formats import MAX_BLOCKS, TRUNCATED

_NEEDED = (b"ftyp", b"meta", b"moov", b"mdat")


def inside(content: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """Each box's name and content."""
    at = 0
    for _ in range(MAX_BLOCKS):
        if at + 8 > len(content):
            return
        length, name = struct.unpack_from(">I4s", content, at)
        start = at + 8
        if length == 1:
            length, start = int.from_bytes(content[start : start + 8]), start + 8
        at = at + length if length >= 8 else len(content)
        if name in _NEEDED and at > len(content):
            raise JddnError(TRUNCATED)
        yield name, content[start:at]


def primary_properties(meta: memoryview) -> dict[bytes, bytes]:
    """The first 8 bytes of each, by name. A colour box goes by its kind, such as b"nclx"."""
    boxes = dict(inside(meta[4:]))
    primary = int.from_bytes(boxes[b"pitm"][4:])
    parts = dict(inside(boxes[b"iprp"]))
    listed = list(inside(parts[b"ipco"]))
    table = io.BytesIO(parts[b"ipma"])
    version, flags, _ = struct.unpack(">B2xBI", table.read(8))
    step, mask = (2, 0x7FFF) if flags & 1 else (1, 0x7F)
    while item := table.read(4 if version else 2):
        places = [int.from_bytes(table.read(step)) & mask for _ in range(sum(table.read(1)))]
        if int.from_bytes(item) == primary:
            found = [listed[place - 1] for place in places if place]
            return {
                bytes(data[:4]) if name == b"colr" else name: bytes(data[:8])
                for name, data in found
            }
    return {}
