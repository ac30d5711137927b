"""Picture files built for tests, and read back, without the code under test."""

import io
import struct
import zlib

import numpy as np
import pillow_heif
import tifffile
from PIL import Image

from helpers import rainy_photo
from jddn.media import pictures

ARTIST = "© José Müller, 王"


def saved(format, pixels=None, **options):
    image = Image.fromarray(rainy_photo() if pixels is None else pixels)
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def tiff_file(pixels=None, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, rainy_photo() if pixels is None else pixels, **options)
    return file.getvalue()


def heic_file(pixels=None, **options):
    pixels = rainy_photo() if pixels is None else pixels
    mode = {1: "L", 3: "RGB", 4: "RGBA"}[np.atleast_3d(pixels).shape[2]]
    mode += ";16" * (pixels.dtype == np.uint16)
    file = io.BytesIO()
    image = pillow_heif.from_bytes(mode, pixels.shape[1::-1], pixels.tobytes())
    image.save(file, quality=95, chroma=444, enc_params={"preset": "ultrafast"}, **options)
    return file.getvalue()


def jpeg_with(*segments, pixels=None):
    """Each segment is a marker and its data."""
    head = b"".join(struct.pack(">BBH", 255, m, len(data) + 2) + data for m, data in segments)
    plain = saved("JPEG", pixels)
    return plain[:20] + head + plain[20:]


def png_with(*chunks, pixels=None):
    """Each chunk is a name and its data."""
    head = b"".join(
        len(data).to_bytes(4) + name + data + zlib.crc32(name + data).to_bytes(4)
        for name, data in chunks
    )
    plain = saved("PNG", pixels)
    return plain[:33] + head + plain[33:]


def png_chunks(content):
    chunks, at = [], 8
    while at < len(content):
        length = int.from_bytes(content[at : at + 4])
        chunks.append((content[at + 4 : at + 8], content[at + 8 : at + 8 + length]))
        at += length + 12
    return chunks


def camera_exif(order="<", orientation=6):
    """With UTF-8 text, a size, a maker note at offset 400, and a thumbnail."""

    def directory(*entries, next=0):
        rows = [struct.pack(f"{order}HHI{code}", *entry) for code, *entry in entries]
        rows = b"".join(row.ljust(12, b"\0") for row in rows)
        return struct.pack(f"{order}H", len(entries)) + rows + struct.pack(f"{order}I", next)

    artist = ARTIST.encode() + b"\0"
    parts = {
        0: (b"II*\0" if order == "<" else b"MM\0*") + struct.pack(f"{order}I", 8),
        8: directory(
            ("H", 274, 3, 1, orientation),
            ("I", 315, 2, len(artist), 100),
            ("I", 34665, 4, 1, 200),
            next=300,
        ),
        100: artist,
        200: directory(("I", 37500, 7, 10, 400), ("H", 40962, 3, 1, 64), ("H", 40963, 3, 1, 48)),
        300: directory(("I", 513, 4, 1, 500), ("I", 514, 4, 1, 9)),
        400: b"maker note",
        500: b"THUMBNAIL",
    }
    block = b""
    for offset, part in parts.items():
        block = block.ljust(offset, b"\0") + part
    return b"Exif\0\0" + block


def xmp_packet(attributes="", elements=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description rdf:about="" xmlns:dc="http://purl.org/dc/elements/1.1/"'
        ' xmlns:tiff="http://ns.adobe.com/tiff/1.0/" xmlns:exif="http://ns.adobe.com/exif/1.0/"'
        ' xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:xmpNote="http://ns.adobe.com/xmp/note/"'
        ' xmlns:GCamera="http://ns.google.com/photos/1.0/camera/"'
        f" {attributes}>{elements}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()


def opened(content):
    image = Image.open(io.BytesIO(content))
    image.load()
    return image


def converted(content, format=None):
    """The file as it is written after cleaning, and all notices as one string."""
    picture = pictures.decode(content, salvage=True)
    result, notices = pictures.encode_with_notices(picture, format or picture.format)
    return result, "\n".join(notices)
