"""Picture files, with all that must survive a trip through the network."""

from jddn.media.pictures.decoding import decode, looks_like_picture, measure, read_rgb
from jddn.media.pictures.encoding import encode
from jddn.media.pictures.picture import FORMATS, REFUSED, Picture

__all__ = [
    "FORMATS",
    "REFUSED",
    "Picture",
    "decode",
    "encode",
    "looks_like_picture",
    "measure",
    "read_rgb",
]
