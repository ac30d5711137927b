"""Between a video's stored frames and upright RGB arrays.

OpenCV does the colour arithmetic. FFmpeg's fast path darkens by a level on each trip, and its
accurate one takes four times as long.
"""

import re
from collections.abc import Collection, Sequence
from fractions import Fraction
from typing import Any

import av
import cv2
import numpy as np
from av.filter import Graph
from av.video.frame import PictureType
from av.video.reformatter import ColorRange

from jddn.arrays import Array, to_depth, white_of

# The numbers are those of ITU-T H.273.
_RGB, _BT709, _UNSPECIFIED, _BT601 = 0, 1, 2, 6
_HDR_TRANSFERS = (16, 18)
_RED_AND_BLUE_IN_LUMA = {
    _BT709: (0.2126, 0.0722),
    _BT601: (0.299, 0.114),
    7: (0.212, 0.087),
    9: (0.2627, 0.0593),
    10: (0.2627, 0.0593),
}
_PLANAR_YUV = re.compile(r"yuv[aj]?4\d\dp(\d+le)?")
_SUBSAMPLINGS = ("420", "422", "444")
_DEPTHS = (8, 10, 12, 16)


class FrameFormat:
    """How a video stores its frames, as its first frame shows.

    An interlaced frame holds two moments, so it gives two images: its fields, in order of time.
    """

    def __init__(self, first: av.VideoFrame) -> None:
        stored = first.format
        self.size = first.width, first.height
        self.bits = _bits(stored)
        self.hdr = first.color_trc in _HDR_TRANSFERS
        self.primaries, self.transfer = first.color_primaries, first.color_trc
        self.chroma_location = first.chroma_location
        self.interlaced = first.interlaced_frame and first.height % 2 == 0 and first.height > 2
        self.bottom_first = self.interlaced and _is_bottom_first(first)
        fields = [slice(row, None, 2) for row in ((1, 0) if self.bottom_first else (0, 1))]
        self.rows = fields if self.interlaced else [slice(None)]
        """Of each of a frame's images."""
        self.turns = round(first.rotation / 90)
        display: Any = first.side_data.get("DISPLAYMATRIX")
        self.display_matrix = np.frombuffer(display, np.int32).tolist() if display else None
        self.grey = len(stored.components) < 3 and not stored.has_palette
        self.is_yuv = not (stored.is_rgb or stored.has_palette or self.grey)
        halved = (stored.chroma_width(4) < 4) + (stored.chroma_height(4) < 4)
        self.subsampling = _SUBSAMPLINGS[2 - halved] if self.is_yuv else "420"
        self.range = first.color_range if self.is_yuv else ColorRange.MPEG
        self.tagged = self.is_yuv and first.colorspace not in (_RGB, _UNSPECIFIED)
        self.matrix = first.colorspace if self.tagged else _usual_matrix(*self.size)
        self._planar = stored.name
        if not _PLANAR_YUV.fullmatch(stored.name):
            self._planar = _name(
                self.subsampling, min(b for b in _DEPTHS if b >= min(self.bits, 16))
            )
        to_yuv = self.rgb_to_yuv(_bits(av.VideoFormat(self._planar)))
        self._to_rgb = np.linalg.inv(np.vstack([to_yuv, [0, 0, 0, 1]]))[:3]

    def images(self, frame: av.VideoFrame) -> list[Array]:
        return [self.to_rgb(frame, rows) for rows in self.rows]

    def to_rgb(self, frame: av.VideoFrame, rows: slice = slice(None)) -> Array:
        if self.is_yuv:
            luma, *chroma = (p[rows] for p in _planes(frame.reformat(*self.size, self._planar))[:3])
            size = luma.shape[::-1]
            chroma = [cv2.resize(plane, size, interpolation=cv2.INTER_CUBIC) for plane in chroma]
            rgb = cv2.transform(cv2.merge([luma, *chroma]), self._to_rgb)
        else:
            format = "rgb48le" if self.bits > 8 else "rgb24"
            rgb = frame.reformat(*self.size, format).to_ndarray()[rows]
        return np.ascontiguousarray(np.rot90(rgb, self.turns))

    def rgb_to_yuv(self, bits: int) -> Array:
        """3×4 and affine: from 8-bit RGB to 8-bit YUV, or from 16-bit RGB to deeper YUV."""
        red, blue = _RED_AND_BLUE_IN_LUMA.get(self.matrix, _RED_AND_BLUE_IN_LUMA[_BT601])
        luma = np.array([red, 1 - red - blue, blue])
        rows = [luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)]
        step, full = 2 ** (bits - 8), self.range == ColorRange.JPEG
        spans = np.full(3, 256 * step - 1) if full else np.array([219, 224, 224]) * step
        offsets = np.array([0 if full else 16, 128, 128]) * step
        return np.column_stack([np.array(rows) * spans[:, None] / white_of(_dtype(bits)), offsets])


class OutputFormat:
    """The nearest to a source's format that an encoder offers, for images like `first`."""

    def __init__(
        self, source: FrameFormat, first: Array, offered: Collection[str], alpha: bool
    ) -> None:
        self._source = source
        height, self.width = np.rot90(first, source.turns).shape[:2]
        self.height = height * len(source.rows)
        # H.264 and HEVC halve only even sides.
        least = max(_SUBSAMPLINGS.index(source.subsampling), 2 * (self.width % 2), height % 2)
        self.name = next(
            name
            for subsampling in _nearest_first(_SUBSAMPLINGS, least)
            for bits in _nearest_first(_DEPTHS, sum(bits < source.bits for bits in _DEPTHS))
            if (name := _name("444" if alpha else subsampling, bits, alpha)) in offered
        )
        self.bits = _bits(av.VideoFormat(self.name))
        self._to_yuv = source.rgb_to_yuv(self.bits)
        # Untagged video stays so, unless players would now guess otherwise.
        guess = _usual_matrix(self.width, self.height)
        untagged = source.is_yuv and not source.tagged and guess == source.matrix
        self._matrix = _UNSPECIFIED if untagged else source.matrix

    def frame(self, images: Sequence[Array], original: av.VideoFrame) -> av.VideoFrame:
        """Paints over `original`, whose transparency, field order and captions thereby stay."""
        source = self._source
        frame = original.reformat(
            self.width, self.height, self.name, dst_colorspace=None if source.is_yuv else "ITU601"
        )
        frame.make_writable()
        frame.colorspace, frame.color_range = self._matrix, source.range
        frame.pict_type, frame.key_frame = PictureType.NONE, False
        planes = _planes(frame)[:3]
        for rows, image in zip(source.rows, images, strict=True):
            channels = cv2.split(cv2.transform(self._as_stored(image), self._to_yuv))
            for plane, channel in zip((p[rows] for p in planes), channels, strict=True):
                plane[:] = cv2.resize(channel, plane.shape[::-1], interpolation=cv2.INTER_AREA)
                if self.bits > 8:
                    np.minimum(plane, 2**self.bits - 1, out=plane)
        return frame

    def describe(self, stream: av.VideoStream) -> None:
        source, encoder = self._source, stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = self.width, self.height, self.name
        encoder.color_range, encoder.colorspace = source.range, self._matrix
        encoder.color_primaries, encoder.color_trc = source.primaries, source.transfer
        encoder.chroma_sample_location = source.chroma_location
        stream.set_display_matrix(source.display_matrix)

    def _as_stored(self, image: Array) -> Array:
        image = np.ascontiguousarray(np.rot90(image, -self._source.turns))
        if self._source.grey and image.ndim == 3:
            image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        if image.ndim == 2:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
        wanted = _dtype(self.bits)
        if image.dtype != wanted:
            image = to_depth(image, 8 * image.itemsize, 8 * wanted.itemsize)
        return image


def is_transparent(frame: av.VideoFrame) -> bool:
    if not any(component.is_alpha for component in frame.format.components):
        return False
    return bool(frame.reformat(format="rgba").to_ndarray()[..., 3].min() < 255)


def _is_bottom_first(frame: av.VideoFrame) -> bool:
    """PyAV does not show a frame's field order, but a filter acts on it."""
    probe = frame.reformat(2, 2, "gray")
    _planes(probe)[0][:] = [[0], [1]]
    graph = Graph()
    buffer = graph.add_buffer(template=probe, time_base=Fraction(1))
    graph.link_nodes(buffer, graph.add("separatefields"), graph.add("buffersink")).configure()
    graph.vpush(probe)
    return bool(_planes(graph.vpull())[0].any())


def _usual_matrix(width: int, height: int) -> int:
    """What players take untagged video for."""
    return _BT709 if width >= 1280 or height > 576 else _BT601


def _nearest_first[T](choices: Sequence[T], wanted: int) -> list[T]:
    """The wanted one, the better ones, and then the worse."""
    return [*choices[wanted:], *reversed(choices[:wanted])]


def _name(subsampling: str, bits: int, alpha: bool = False) -> str:
    return f"yuv{'a' * alpha}{subsampling}p{f'{bits}le' if bits > 8 else ''}"


def _bits(format: av.VideoFormat) -> int:
    return max(8, *(component.bits for component in format.components))


def _dtype(bits: int) -> np.dtype[Any]:
    return np.dtype(np.uint16 if bits > 8 else np.uint8)


def _planes(frame: av.VideoFrame) -> list[Array]:
    planes: Any = frame.planes
    dtype = _dtype(_bits(frame.format))
    return [np.frombuffer(p, dtype).reshape(p.height, -1)[:, : p.width] for p in planes]
