"""Picture files, with all that must survive a trip through the network."""

from jddn.media.pictures.decoding import (
    TooLargeError,
    decode,
    format_of,
    looks_like_picture,
    measure,
    output_suffix,
    read_rgb,
)
from jddn.media.pictures.encoding import encode, encode_with_notices
from jddn.media.pictures.picture import FORMATS, READABLE, REFUSED, Picture

__all__ = [
    "FORMATS",
    "READABLE",
    "REFUSED",
    "Picture",
    "TooLargeError",
    "decode",
    "encode",
    "encode_with_notices",
    "format_of",
    "looks_like_picture",
    "measure",
    "output_suffix",
    "read_rgb",
]
