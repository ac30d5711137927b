"""EXIF and TIFF tags. Values stay bytes, since libraries that decode them ruin UTF-8 text."""

import io
import struct
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple, Self

# Directories, by the tag that points to each.
MAIN, PHOTO, GPS, INTEROP = 0, 34665, 34853, 40965
_PARENTS = {PHOTO: MAIN, GPS: MAIN, INTEROP: PHOTO}

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, _IFD = 1, 2, 3, 4, 5, 7, 13
_SIZES = dict(enumerate((1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4), 1)) | {16: 8, 17: 8, 18: 8, 129: 1}
_CODES = {BYTE: "B", SHORT: "H", LONG: "I", RATIONAL: "I", _IFD: "I", 16: "Q", 18: "Q"}

WIDTH, HEIGHT, ORIENTATION, MAKER_NOTE = 256, 257, 274, 37500
X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 282, 283, 296
_PIXEL_WIDTH, _PIXEL_HEIGHT, _NO_DATA = 40962, 40963, 42113
_GEO_TAGS = {33550, 33922, 34264, 34735, 50844}
_LAYOUT = {  # how and where the source stored its pixels and previews
    *(254, 255, 258, 259, 262, 266, 273, 277, 278, 279, 280, 281, 284, 288, 289, 292, 293, 317),
    *(320, 322, 323, 324, 325, 330, 332, 333, 334, 336, 338, 339, 340, 341, 347, 400),
    *(*range(512, 522), 529, 530, 532, 32997, 32998, 50674),
}
_MAX_ENTRIES = 4096
_MAX_PINNED_OFFSET = 2**15


class Field(NamedTuple):
    type: int
    data: bytes
    offset: int = 0
    """Where the value lay in the source."""


@dataclass
class Exif:
    order: str = "<"
    directories: dict[int, dict[int, Field]] = field(
        default_factory=lambda: {name: {} for name in (MAIN, *_PARENTS)}
    )
    damaged: bool = False

    @classmethod
    def from_block(cls, block: bytes) -> Self:
        block = block.removeprefix(b"Exif\0\0").removeprefix(b"Exif\0\0")  # some say it twice
        return cls.read(io.BytesIO(block)) if block else cls()

    @classmethod
    def read(cls, file: BinaryIO, first: int | None = None) -> Self:
        """What can be read of the first directory, or the one at `first`. No thumbnail is."""
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        head = file.read(16)
        if head[:2] not in (b"II", b"MM") or len(head) < 8:
            return cls(damaged=True)
        exif = cls("<" if head[:2] == b"II" else ">")
        big = b"+" in head[2:4]
        reader = _Reader(file, size, exif, big, budget=2 * size)
        (start,) = struct.unpack_from(exif.order + "I", head, 4)
        reader.directory(MAIN, start if first is None else first)
        for name, parent in _PARENTS.items():
            if offset := exif.number(name, parent):
                reader.directory(name, offset)
            exif.directories[parent].pop(name, None)
        for fields in exif.directories.values():
            for tag in [tag for tag in fields if fields[tag].type == _IFD or tag in _PARENTS]:
                del fields[tag]  # it would point to nothing
        return exif

    def __bool__(self) -> bool:
        return any(self.directories.values())

    @property
    def main(self) -> dict[int, Field]:
        return self.directories[MAIN]

    @property
    def is_georeferenced(self) -> bool:
        return not _GEO_TAGS.isdisjoint(self.main)

    @property
    def no_data(self) -> int | None:
        """The level that marks pixels outside a map."""
        text = self.main.get(_NO_DATA, Field(ASCII, b"")).data[:6].strip(b"\0 ")
        return int(text) if text.isdigit() else None

    @property
    def dpi(self) -> tuple[float, float] | None:
        scale = {None: 1, 2: 1, 3: 2.54}.get(self.number(RESOLUTION_UNIT))
        match [self._numbers(tag, MAIN) for tag in (X_RESOLUTION, Y_RESOLUTION)]:
            case [(x, per_x), (y, per_y)] if scale and per_x and per_y:
                return scale * x / per_x, scale * y / per_y
        return None

    def number(self, tag: int, directory: int = MAIN) -> int | None:
        return next(iter(self._numbers(tag, directory)), None)

    def _numbers(self, tag: int, directory: int) -> tuple[int, ...]:
        found = self.directories[directory].get(tag)
        if not found or not (code := _CODES.get(found.type)):
            return ()
        count = min(2, len(found.data) // struct.calcsize(self.order + code))
        return struct.unpack_from(f"{self.order}{count}{code}", found.data)

    def put(self, tag: int, type: int, *numbers: int, directory: int = MAIN) -> None:
        data = struct.pack(f"{self.order}{len(numbers)}{_CODES[type]}", *numbers)
        self.directories[directory][tag] = Field(type, data)

    def put_dpi(self, dpi: tuple[float, float]) -> None:
        for tag, value in zip((X_RESOLUTION, Y_RESOLUTION), dpi, strict=True):
            self.put(tag, RATIONAL, round(value * 100), 100)
        self.put(RESOLUTION_UNIT, SHORT, 2)

    def describe_upright(self, height: int, width: int) -> None:
        """Correct the sizes that it has, and take out the orientation."""
        self.main.pop(ORIENTATION, None)
        sizes = {WIDTH: width, HEIGHT: height, _PIXEL_WIDTH: width, _PIXEL_HEIGHT: height}
        for directory in (MAIN, PHOTO):
            for tag in sizes.keys() & self.directories[directory].keys():
                self.put(tag, LONG, sizes[tag], directory=directory)

    def drop_largest(self) -> int:
        """Returns its tag."""
        _, name, tag = max(
            (len(value.data), name, tag)
            for name, fields in self.directories.items()
            for tag, value in fields.items()
        )
        del self.directories[name][tag]
        return tag

    def to_bytes(self) -> bytes:
        """A TIFF file without pixels, or nothing if there are no tags."""
        return _Writer(self).finish() if self else b""


@dataclass
class _Reader:
    file: BinaryIO
    size: int
    exif: Exif
    big: bool
    budget: int
    """Values may overlap, so a small file could otherwise fill the memory."""

    def directory(self, name: int, offset: int) -> None:
        count, entry, pointer = (
            struct.Struct(self.exif.order + codes)
            for codes in (("Q", "HHQ8s", "Q") if self.big else ("H", "HHI4s", "I"))
        )
        if not (head := self._bytes(offset, count.size)):
            return
        for index in range(min(count.unpack(head)[0], _MAX_ENTRIES)):
            if not (row := self._bytes(offset + count.size + index * entry.size, entry.size)):
                return
            tag, type, number, inline = entry.unpack(row)
            if name == MAIN and tag in _LAYOUT:
                continue
            if type not in _SIZES:
                self.exif.damaged |= any(row)  # some writers pad with empty entries
            elif (length := number * _SIZES[type]) <= len(inline):
                self.exif.directories[name][tag] = Field(type, inline[:length])
            elif data := self._bytes(at := pointer.unpack(inline)[0], length):
                self.exif.directories[name][tag] = Field(type, data, at)

    def _bytes(self, offset: int, length: int) -> bytes:
        if offset + length > self.size or length > self.budget:
            self.exif.damaged = True
            return b""
        self.budget -= length
        self.file.seek(offset)
        return self.file.read(length)


class _Writer:
    """Lays everything out around the maker note, whose inner offsets break if it moves."""

    def __init__(self, exif: Exif) -> None:
        self._exif = exif
        self._file = io.BytesIO()
        self._end = 8
        note = exif.directories[PHOTO].get(MAKER_NOTE)
        self._pinned = note if note and 8 <= note.offset <= _MAX_PINNED_OFFSET else None

    def finish(self) -> bytes:
        order = self._exif.order
        first = struct.pack(order + "I", self._directory(MAIN))
        self._write(0, (b"II*\0" if order == "<" else b"MM\0*") + first)
        return self._file.getvalue()

    def _directory(self, name: int) -> int:
        order, fields = self._exif.order, self._exif.directories[name]
        children = [child for child in _PARENTS if _PARENTS[child] == name and self._has(child)]
        tags = sorted([*fields, *children])
        start = self._reserve(6 + 12 * len(tags))
        table = [struct.pack(order + "H", len(tags))]
        for tag in tags:
            value = fields.get(tag) or Field(LONG, struct.pack(order + "I", self._directory(tag)))
            inline = value.data
            if len(inline) > 4:
                at = value.offset if value is self._pinned else self._reserve(len(inline))
                self._write(at, inline)
                inline = struct.pack(order + "I", at)
            count = len(value.data) // _SIZES[value.type]
            table.append(struct.pack(order + "HHI4s", tag, value.type, count, inline))
        self._write(start, b"".join(table) + bytes(4))
        return start

    def _has(self, name: int) -> bool:
        directories = self._exif.directories
        return bool(directories[name] or (name == PHOTO and directories[INTEROP]))

    def _reserve(self, length: int) -> int:
        start = self._end
        if self._pinned:
            after = self._pinned.offset + len(self._pinned.data)
            if start < after and start + length > self._pinned.offset:
                start = after + after % 2
        self._end = start + length + length % 2
        return start

    def _write(self, offset: int, data: bytes) -> None:
        self._file.seek(offset)
        self._file.write(data)
