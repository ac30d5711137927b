"""The size that a video file says it has. FFmpeg reads a shorter one without complaint."""

import os
import re
import struct
import uuid
from typing import BinaryIO

_ASF_FILE_PROPERTIES = uuid.UUID("8cabdca1-a947-11cf-8ee4-00c00c205365").bytes_le
_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_PACK = b"\0\0\x01\xba"
_PACKET = re.compile(rb"\0\0\x01[\xbb-\xff](..)", re.DOTALL)


def stated_size(file: BinaryIO) -> int:
    """In bytes, or 0 if it does not say."""
    head = file.read(4096).ljust(4200, b"\0")
    size = file.seek(0, os.SEEK_END)
    if head.startswith(b"RIFF") and head[4:8] != b"\xff" * 4:
        return int.from_bytes(head[4:8], "little") + 8
    if head[4:8] in _FIRST_BOXES:
        return _end_of_boxes(file, size)
    if head.startswith(_PACK):
        return _end_of_last_pack(file, size)
    if head.startswith(b"FLV") and (place := head.find(b"\x08filesize\0")) > 0:
        (stated,) = struct.unpack_from(">d", head, place + 10)
        return int(stated) if 0 < stated < 2**63 else 0
    if (place := head.find(_ASF_FILE_PROPERTIES)) > 0:
        stated, flags = struct.unpack_from("<40xQ40xI", head, place)
        return 0 if flags & 1 else int(stated)  # a broadcast does not know its size
    return 0


def _end_of_boxes(file: BinaryIO, size: int) -> int:
    """Of those that matter: cameras append data of their own that is no box."""
    place = end = 0
    while place < size:
        file.seek(place)
        length, kind, long_length = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        if (length := long_length if length == 1 else length) < 8:
            break
        place += length
        if kind in (b"moov", b"moof", b"mdat"):
            end = place
    return end


def _end_of_last_pack(file: BinaryIO, size: int) -> int:
    start = file.seek(max(0, size - 2**17))
    tail = file.read()
    if (place := tail.rfind(_PACK)) < 0:
        return 0
    while packet := _PACKET.search(tail, place):
        place = packet.end() + int.from_bytes(packet[1])
    return start + place
