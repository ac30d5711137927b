"""Telling a video from one picture in a pipe, by content. This needs no extra."""

import re
from typing import BinaryIO

_CHUNK = 1 << 16
_PNG = b"\x89PNG\r\n\x1a\n"
_JPEG = b"\xff\xd8\xff"
_VIDEO = re.compile(
    rb"YUV4MPEG2|\x1a\x45\xdf\xa3|FLV\x01|RIFF....AVI |\x30\x26\xb2\x75|nut/multimedia|P6\s"
    rb"|(?!....ftyp)\0\0\0?\x01|....ftyp(iso|mp4|qt|3g|M4V|avc|dash|XAVC|MSNV)"
    rb"|\x47.{187}\x47.{187}\x47|....\x47.{191}\x47.{191}\x47",
    re.DOTALL,
)
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xff\x01\xd0-\xd8]")
_JPEG_FRAME_HEADERS = (0xC0, 0xC1, 0xC2)
_JPEG_END = 0xD9


class Pipe:
    """A stream of bytes whose start can be looked at before it is read."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self._ahead = bytearray()
        self.count = 0
        """Of bytes read."""

    def read(self, size: int, /) -> bytes:
        chunk = bytes(self._ahead[:size]) or self._stream.read(size)
        del self._ahead[:size]
        self.count += len(chunk)
        return chunk

    def read_all(self) -> bytes:
        return b"".join(iter(lambda: self.read(_CHUNK), b""))

    def peek(self, start: int, size: int) -> bytes:
        while len(self._ahead) < start + size and (chunk := self._stream.read(_CHUNK)):
            self._ahead += chunk
        return bytes(self._ahead[start : start + size])


def holds_video(pipe: Pipe) -> bool:
    """A container, a raw stream or a run of pictures."""
    head = pipe.peek(0, 512)
    if head.startswith(_PNG):
        return pipe.peek(_png_end(pipe), len(_PNG)) == _PNG
    if head.startswith(_JPEG):
        # A phone appends previews, depth and gain maps, which are JPEGs too.
        layout, end = _jpeg_layout(pipe, 0)
        follows = layout and pipe.peek(end, len(_JPEG)) == _JPEG
        return bool(follows) and _jpeg_layout(pipe, end)[0] == layout
    if head.startswith(b"BM"):
        size = int.from_bytes(head[2:6], "little")
        return size > 0 and pipe.peek(size, 6) == head[:6]
    return _VIDEO.match(head) is not None


def _png_end(pipe: Pipe) -> int:
    place = len(_PNG)
    while header := pipe.peek(place, 8):
        place += 12 + int.from_bytes(header[:4])
        if header[4:] == b"IEND":
            break
    return place


def _jpeg_layout(pipe: Pipe, place: int) -> tuple[bytes, int]:
    """A picture's depth, size and channels, and where it ends. Nothing if it has attachments."""
    layout = b""
    while len(window := pipe.peek(place, 256)) > 1:
        if (marker := _JPEG_MARKER.search(window)) is None:
            place += len(window) - 1
            continue
        kind, place = marker[0][1], place + marker.end()
        if kind == _JPEG_END:
            break
        segment = pipe.peek(place, 8)
        if segment[2:6] == b"MPF\0":
            return b"", place
        if kind in _JPEG_FRAME_HEADERS:
            layout = segment[2:]
        place += int.from_bytes(segment[:2])
    return layout, place
