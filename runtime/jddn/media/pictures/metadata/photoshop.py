"""Photoshop's image resources, which is where IPTC lives."""

import struct

from jddn.media.pictures.metadata import Metadata

_IPTC = 0x0404
_MAX_RESOURCES = 2**16
_THUMBNAILS = (0x0409, 0x040C)


def read(block: bytes, metadata: Metadata) -> None:
    kept, at = [metadata.photoshop], 0
    for _ in range(_MAX_RESOURCES):
        if block[at : at + 4] not in (b"8BIM", b"PHUT", b"AgHg", b"DCSR") or at + 12 > len(block):
            break
        code, name_length = struct.unpack_from(">HB", block, at + 4)
        start = at + 12 + name_length // 2 * 2
        length = int.from_bytes(block[start - 4 : start])
        if start + length > len(block):
            break
        if code == _IPTC:
            metadata.iptc = metadata.iptc or block[start : start + length]
        elif code not in _THUMBNAILS:
            kept.append(block[at : start + length] + bytes(length % 2))
        at = start + length + length % 2
    if block[at:].strip(b"\0"):
        metadata.lost.append("some damaged IPTC or Photoshop data")
    metadata.photoshop = b"".join(kept)


def with_iptc(metadata: Metadata) -> bytes:
    iptc = metadata.iptc
    resource = struct.pack(">4sHHI", b"8BIM", _IPTC, 0, len(iptc)) + iptc + bytes(len(iptc) % 2)
    return (resource if iptc else b"") + metadata.photoshop
