"""HEIC and AVIF, which share a container. Only AVIF is written: HEVC's free encoder is GPL."""

import io
import re
import struct
from typing import Any, BinaryIO

import cv2
import imagecodecs
import numpy as np

from jddn.arrays import Array, to_depth
from jddn.media.pictures import colour
from jddn.media.pictures.formats import Header, boxes, refuse_frames, swap_red_and_blue
from jddn.media.pictures.metadata import CLIP, GAIN_MAP, Metadata
from jddn.media.pictures.metadata.exif import Exif
from jddn.media.pictures.picture import Picture

_NCLX = b"\0\0\0\x13colrnclx"
_MAKERS_OWN = "its maker's own metadata"
_APPENDED = {b"mpvd": CLIP, b"sefd": _MAKERS_OWN}
_ORIENTATIONS = {  # by the axis of the mirror, and then by quarter turns anticlockwise
    None: (1, 8, 3, 6),
    0: (4, 5, 2, 7),
    1: (2, 7, 4, 5),
}


def read(file: BinaryIO) -> Header:
    import pillow_heif

    content = file.read()
    top = dict(boxes.inside(memoryview(content)))
    is_avif = re.search(rb"avi[fs]", top[b"ftyp"])
    frames = re.search(rb"stsz\0{4}.{4}(.{4})", top.get(b"moov", b""), re.DOTALL)
    if frames and (is_avif or b"meta" not in top):  # a HEIC burst has a still to clean
        refuse_frames(int.from_bytes(frames[1]))
    images = pillow_heif.open_heif(content, convert_hdr_to_8bit=False)
    image = images[images.primary_index]
    info: dict[str, Any] = image.info
    properties = boxes.primary_properties(top[b"meta"])
    metadata = _metadata(info, properties, grey=image.mode[0] in "LI")
    metadata.lost += [label for name, label in _APPENDED.items() if name in top]
    if len(images) > 1 or (frames and not is_avif):
        metadata.lost.append("its other pictures")
    if re.search(rb"infe.{8,10}tmap", top[b"meta"], re.DOTALL):
        metadata.lost.append(GAIN_MAP)
    (width, height), bits = image.size, info["bit_depth"]

    if is_avif:

        def load_avif() -> Array:
            pixels = imagecodecs.avif_decode(content, index=0)
            return to_depth(pixels, bits, 16) if bits > 8 else pixels

        orientation = _orientation(properties)
        if orientation >= 5:  # libheif gives the upright size
            width, height = height, width
        return Header("AVIF", height, width, metadata, load_avif, bits, False, orientation)

    def load_heic() -> Array:
        pixels = np.asarray(image)
        if bits > 8:  # libheif shifts them up, which leaves white short of the top
            pixels = pixels | pixels >> bits
        return colour.unpremultiplied(pixels) if image.premultiplied_alpha else pixels

    plain = bits == 8 and not image.has_alpha and not colour.is_hdr(metadata)
    format = "JPEG" if plain else "AVIF"
    return Header(format, height, width, metadata, load_heic, bits, False, 1, read_only="HEIC")


def _orientation(properties: dict[bytes, bytes]) -> int:
    axis = properties[b"imir"][0] & 1 if b"imir" in properties else None
    return _ORIENTATIONS[axis][properties.get(b"irot", b"\0")[0] & 3]


def _metadata(info: dict[str, Any], properties: dict[bytes, bytes], grey: bool) -> Metadata:
    metadata = Metadata(
        exif=Exif.from_block(info["exif"] or b""),
        xmp=info.get("xmp", b""),
        icc=info.get("icc_profile", b""),
    )
    if tags := info.get("nclx_profile"):
        colour.read_cicp(tags["color_primaries"], tags["transfer_characteristics"], grey, metadata)
    elif b"nclx" in properties:  # beside a profile, which is all that the binding gives
        primaries, transfer = struct.unpack(">4xHH", properties[b"nclx"])
        colour.read_cicp(primaries, transfer, grey, metadata)
    metadata.lost += metadata.attachments()
    if info["depth_images"] or info.get("aux"):
        metadata.lost.append(GAIN_MAP)
    if "content_light_level" in info or "mastering_display_colour_volume" in info:
        metadata.lost.append("its HDR light levels")
    for block in info["metadata"]:
        if block["type"] == "iptc":
            metadata.iptc = block["data"]
        else:
            metadata.lost.append(_MAKERS_OWN)
    return metadata


def write(picture: Picture, pixels: Array) -> bytes:
    metadata = picture.metadata
    metadata.lose("iptc", "photoshop")
    # Both encoders compress alpha as hard as colour, and it must stay exact.
    quality = 90 if picture.alpha is None else 100
    if pixels.dtype == np.uint8:
        content = _with_pillow(pixels, quality, metadata)
    else:
        bits = 10 if 8 < picture.bits <= 10 else 12
        content = _with_opencv(to_depth(pixels, 16, bits), bits, quality, metadata)
    if metadata.cicp:  # neither takes these, and decoders go by the container's
        at = content.index(_NCLX) + len(_NCLX)
        content = content[:at] + struct.pack(">HH", *metadata.cicp) + content[at + 4 :]
    return content


def _with_pillow(pixels: Array, quality: int, metadata: Metadata) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(pixels).save(
        file,
        "AVIF",
        quality=quality,
        subsampling="4:0:0" if pixels.ndim == 2 else "4:4:4",
        speed=8,
        exif=metadata.exif.to_bytes(),
        xmp=metadata.xmp,
        icc_profile=metadata.icc,
    )
    return file.getvalue()


def _with_opencv(pixels: Array, bits: int, quality: int, metadata: Metadata) -> bytes:
    blocks = {
        cv2.IMAGE_METADATA_EXIF: metadata.exif.to_bytes(),
        cv2.IMAGE_METADATA_XMP: metadata.xmp,
        cv2.IMAGE_METADATA_ICCP: metadata.icc,
    }
    written, content = cv2.imencodeWithMetadata(
        ".avif",
        swap_red_and_blue(pixels),
        [kind for kind, data in blocks.items() if data],
        [np.frombuffer(data, np.uint8) for data in blocks.values() if data],
        (cv2.IMWRITE_AVIF_DEPTH, bits, cv2.IMWRITE_AVIF_QUALITY, quality),
    )
    if not written:
        raise ValueError("the encoder refused it")
    return content.tobytes()
