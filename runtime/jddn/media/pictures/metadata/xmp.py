"""XMP packets. Single properties are edited in the text, so that all else stays byte for byte."""

import hashlib
import re

_POINTER = rb"xmpNote:HasExtendedXMP"
_CLIP = rb"G?Camera:(?:MotionPhoto|MicroVideo)\w*"
_GAIN_MAP = rb"(?:hdrgm|HDRGainMap):\w+"
_STALE = rb"tiff:Orientation|x[am]p:Thumbnails|G?Container:Directory|%b|%b" % (_CLIP, _GAIN_MAP)
_STUB = (
    b'<x:xmpmeta xmlns:x="adobe:ns:meta/">'
    b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
    b'<rdf:Description rdf:about="" xmlns:xmpNote="http://ns.adobe.com/xmp/note/"'
    b' xmpNote:HasExtendedXMP="%b"/></rdf:RDF></x:xmpmeta>'
)


def _valued(names: bytes, value: bytes) -> re.Pattern[bytes]:
    """A simple property, as an attribute or an element: what leads up to its value, and that."""
    return re.compile(rb"([\s<](?:%b)\s*(?:=\s*[\"']|>\s*))(%b)" % (names, value))


def _without(packet: bytes, names: bytes) -> bytes:
    attribute = rb"\s(?:%b)\s*=\s*(?:\"[^\"]*\"|'[^']*')" % names
    # Running on to the end keeps the search linear where elements are never closed.
    element = rb"<(%b)(?:\s[^<>]*?)?(?:/>|>.*?(?:</\1>|(\Z)))" % names
    pattern = re.compile(attribute + b"|" + element, re.DOTALL)
    return pattern.sub(lambda match: b"" if match[2] is None else match[0], packet)


def orientation(packet: bytes) -> int | None:
    match = _valued(rb"tiff:Orientation", rb"\d").search(packet)
    return int(match[2]) if match else None


def promises_clip(packet: bytes) -> bool:
    return bool(_valued(_CLIP, b"1").search(packet))


def promises_gain_map(packet: bytes) -> bool:
    return bool(re.search(_GAIN_MAP, packet))


def describe_upright(packet: bytes, height: int, width: int) -> bytes:
    """With the right sizes, and no orientation, thumbnails or pointers to attachments."""
    sizes = {
        rb"tiff:ImageWidth|exif:PixelXDimension": width,
        rb"tiff:ImageLength|exif:PixelYDimension": height,
    }
    for names, size in sizes.items():
        packet = _valued(names, rb"\d+").sub(rb"\g<1>%d" % size, packet)
    return _without(packet, _STALE)


def extension_id(packet: bytes) -> bytes | None:
    match = _valued(_POINTER, rb"\w{32}").search(packet)
    return match[2] if match else None


def split(packet: bytes, room: int) -> tuple[bytes, bytes]:
    """A packet that fits `room`, and the extension that it points to, if it needs one."""
    bare = re.sub(rb"<\?xpacket[^<>]*>", b"", packet).strip(b"\0 \t\r\n")  # padding goes too
    if len(bare) <= room:
        return bare, b""
    name = hashlib.md5(bare, usedforsecurity=False).hexdigest().upper()
    return _STUB % name.encode(), bare


def without_pointer(packet: bytes) -> bytes:
    return _without(packet, _POINTER)


def merged(packet: bytes, extension: bytes) -> bytes | None:
    """One packet for formats without JPEG's limit, or None if either part is not RDF."""
    head, start, rest = packet.partition(b"<rdf:RDF")
    own, end, tail = rest.rpartition(b"</rdf:RDF>")
    outside, _, inside = extension.partition(b"<rdf:RDF")
    attributes, _, descriptions = inside.rpartition(b"</rdf:RDF>")[0].partition(b">")
    if not end or not descriptions:
        return None
    # The extension may declare its namespaces on the elements that are left behind.
    known = _namespaces(head + own.partition(b">")[0])
    needed = _namespaces(outside + attributes).items()
    added = b"".join(b" %b=%b" % pair for pair in needed if pair[0] not in known)
    return b"".join([head, start, added, own, descriptions, end, tail])


def _namespaces(text: bytes) -> dict[bytes, bytes]:
    return dict(re.findall(rb"\s(xmlns:[\w.-]+)=(\"[^\"]*\"|'[^']*')", text))
