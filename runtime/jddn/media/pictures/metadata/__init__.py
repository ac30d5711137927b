"""What a file says about its picture, in a form that every format's writer can take."""

from dataclasses import dataclass, field
from typing import NamedTuple

from jddn.media.pictures.metadata import xmp
from jddn.media.pictures.metadata.exif import Exif


class Block(NamedTuple):
    """A PNG or WebP chunk, or a JPEG segment."""

    format: str
    name: bytes
    data: bytes
    label: str = ""
    """How a notice names it. Empty if other formats have its meaning from another field."""


@dataclass
class Metadata:
    exif: Exif = field(default_factory=Exif)
    xmp: bytes = b""
    extended_xmp: bytes = b""
    iptc: bytes = b""
    photoshop: bytes = b""
    """Image resources besides IPTC, such as clipping paths."""
    text: list[tuple[str, str]] = field(default_factory=list)
    """PNG's keywords and values. JPEG's comments have the keyword "Comment"."""
    icc: bytes = b""
    cicp: tuple[int, int] | None = None
    """Primaries and transfer function as ITU-T H.273 numbers them, unless they mean sRGB."""
    stand_in_icc: bytes = b""
    """Says what `cicp` or a PNG's gamma says, for formats that have only profiles."""
    dpi: tuple[float, float] | None = None
    orientation: int = 1
    """How the source stored its pixels."""
    blocks: list[Block] = field(default_factory=list)
    """Copied as they are into a file of their own format."""
    lost: list[str] = field(default_factory=list)
    """What the source has and the output will not."""
    notices: list[str] = field(default_factory=list)

    def add_text(self, keyword: str, value: bytes) -> None:
        """Programs write UTF-8 even where the format asks for Latin-1."""
        try:
            self.text.append((keyword, value.decode()))
        except UnicodeDecodeError:
            self.text.append((keyword, value.decode("latin-1")))

    def merge_xmp(self) -> None:
        if (packet := xmp.merged(self.xmp, self.extended_xmp)) is None:
            self.lost.append("its extended XMP")
            packet = xmp.merged(self.xmp, b"") or b""
        self.xmp, self.extended_xmp = packet, b""

    def drop(self, **labels: str) -> None:
        """Name these fields as lost, where they hold anything."""
        self.lost += [label for name, label in labels.items() if getattr(self, name)]
