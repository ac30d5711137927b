"""What a file says about its picture, in a form that every format's writer can take."""

from dataclasses import dataclass, field
from typing import NamedTuple

from jddn.media.pictures.metadata import xmp
from jddn.media.pictures.metadata.exif import Exif

CLIP = "its motion clip"
GAIN_MAP = "its HDR gain or depth map"
CREDENTIALS = "its content credentials"  # they are signed for the source's pixels
_LABELS = {
    "exif": "its EXIF",
    "xmp": "its XMP",
    "extended_xmp": "its extended XMP",
    "iptc": "its IPTC",
    "photoshop": "its Photoshop resources",
    "icc": "its colour profile",
    "cicp": "its cICP colour tags",
}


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

    def attachments(self) -> list[str]:
        """What a phone says that it has appended to the picture."""
        return [CLIP] * xmp.promises_clip(self.xmp) + [GAIN_MAP] * xmp.promises_gain_map(self.xmp)

    def merge_xmp(self) -> None:
        self.xmp = xmp.without_pointer(self.xmp)
        if self.extended_xmp and (packet := xmp.merged(self.xmp, self.extended_xmp)):
            self.xmp = packet
        else:
            self.lose("extended_xmp")
        self.extended_xmp = b""

    def lose(self, *names: str) -> None:
        """Name these fields as lost, where they hold anything."""
        self.lost += [_LABELS[name] for name in names if getattr(self, name)]
