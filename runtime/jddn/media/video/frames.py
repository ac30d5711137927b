"""Between a video's stored frames and upright RGB arrays.

OpenCV does the colour arithmetic: FFmpeg's is slower, and tints full-range video on each trip.
"""

from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange

from jddn.arrays import Array
from jddn.errors import JddnError

# The numbers are those of ITU-T H.273.
_HDR_TRANSFERS = {16: "PQ", 18: "HLG"}
_UNSPECIFIED, _BT601 = 2, 6
_RED_AND_BLUE_IN_LUMA = {1: (0.2126, 0.0722), _BT601: (0.299, 0.114), 9: (0.2627, 0.0593)}


class FrameFormat:
    """How a video stores its frames, as its first frame shows."""

    def __init__(self, first: av.VideoFrame) -> None:
        stored = first.format
        if kind := _HDR_TRANSFERS.get(first.color_trc):
            raise JddnError(f"HDR video ({kind}) cannot be kept")
        if any(component.is_alpha for component in stored.components) and not stored.has_palette:
            raise JddnError("a video's transparency cannot be kept")
        if first.interlaced_frame:
            raise JddnError("interlaced video cannot be kept: deinterlace it first")
        if (bits := max(component.bits for component in stored.components)) > 10:
            raise JddnError(f"{bits}-bit video cannot be kept")
        self._size = (first.width, first.height)
        self._deep = bits > 8
        self._dtype = np.uint16 if self._deep else np.uint8
        self._grey = len(stored.components) == 1 and not stored.has_palette
        is_yuv = not (stored.is_rgb or stored.has_palette or self._grey)
        halved = (stored.chroma_width(4) < 4) + (stored.chroma_height(4) < 4)
        self._subsampling = ("444", "422", "420")[halved] if is_yuv else "420"
        self._range = first.color_range if is_yuv else ColorRange.MPEG
        self._matrix = (first.colorspace or _UNSPECIFIED) if is_yuv else _BT601
        self._primaries, self._transfer = first.color_primaries, first.color_trc
        self._is_planar_yuv = stored.name.replace("j", "") == self._name(self._subsampling)
        self._to_yuv = _rgb_to_yuv(self._matrix, self._range == ColorRange.JPEG, self._deep)
        self._to_rgb = np.linalg.inv(np.vstack([self._to_yuv, [0, 0, 0, 1]]))[:3]
        self._turns = round(first.rotation / 90)
        display: Any = first.side_data.get("DISPLAYMATRIX")
        self._display_matrix = np.frombuffer(display, np.int32).tolist() if display else None

    def to_rgb(self, frame: av.VideoFrame) -> Array:
        if (frame.width, frame.height) != self._size:
            raise JddnError("its frame size changes part-way, which cannot be kept")
        if self._is_planar_yuv:
            planes = [
                cv2.resize(p, self._size, interpolation=cv2.INTER_CUBIC)
                for p in self._planes(frame)
            ]
            rgb = cv2.transform(cv2.merge(planes), self._to_rgb)
        else:
            rgb = frame.to_ndarray(format="rgb48le" if self._deep else "rgb24")
        return np.ascontiguousarray(np.rot90(rgb, self._turns))

    def from_rgb(self, image: Array) -> av.VideoFrame:
        image = np.ascontiguousarray(np.rot90(image, -self._turns))
        if self._grey and image.ndim == 3:
            image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        if image.ndim == 2:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
        height, width = image.shape[:2]
        subsampling = "444" if height % 2 or width % 2 else self._subsampling  # as H.264 demands
        frame = av.VideoFrame(width, height, self._name(subsampling))
        frame.colorspace, frame.color_range = self._matrix, self._range
        channels = cv2.split(cv2.transform(image, self._to_yuv))
        for plane, channel in zip(self._planes(frame), channels, strict=True):
            plane[:] = cv2.resize(channel, plane.shape[::-1], interpolation=cv2.INTER_AREA)
            if self._deep:
                np.minimum(plane, 1023, out=plane)
        return frame

    def describe(self, stream: av.VideoStream, frame: av.VideoFrame) -> None:
        """Tag an output stream, given a frame from `from_rgb`."""
        encoder = stream.codec_context
        encoder.width, encoder.height = frame.width, frame.height
        encoder.pix_fmt = frame.format.name
        encoder.color_range, encoder.colorspace = self._range, self._matrix
        encoder.color_primaries, encoder.color_trc = self._primaries, self._transfer
        stream.set_display_matrix(self._display_matrix)

    def _name(self, subsampling: str) -> str:
        return f"yuv{subsampling}p{'10le' if self._deep else ''}"

    def _planes(self, frame: av.VideoFrame) -> list[Array]:
        planes: Any = frame.planes
        return [np.frombuffer(p, self._dtype).reshape(p.height, -1)[:, : p.width] for p in planes]


def _rgb_to_yuv(matrix: int, full_range: bool, deep: bool) -> Array:
    """3×4 and affine: from 8-bit RGB to 8-bit YUV, or from 16-bit RGB to 10-bit YUV."""
    red, blue = _RED_AND_BLUE_IN_LUMA.get(matrix, _RED_AND_BLUE_IN_LUMA[_BT601])
    luma = np.array([red, 1 - red - blue, blue])
    rows = [luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)]
    step, white = (4, 65535) if deep else (1, 255)
    spans = np.full(3, 256 * step - 1) if full_range else np.array([219, 224, 224]) * step
    offsets = np.array([0 if full_range else 16, 128, 128]) * step
    return np.column_stack([np.array(rows) * spans[:, None] / white, offsets])
