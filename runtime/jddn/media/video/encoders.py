"""Which video encoder is used, and its settings."""

import os
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import av
import numpy as np

from jddn.errors import JddnError
from jddn.media.video.frames import is_transparent
from jddn.media.video.source import Source

ENCODERS = {
    "h264": "libx264",
    "hevc": "libx265",
    "vp9": "libvpx-vp9",
    "av1": "libsvtav1",
    "prores": "prores_ks",
    "ffv1": "ffv1",
    "raw": "rawvideo",
}
WITH_ALPHA = ("prores", "ffv1")
WITH_FIELDS = ("h264", "prores", "ffv1", "raw")
_CRF = {"h264": (16, 51), "hevc": (17, 51), "vp9": (18, 63), "av1": (20, 63)}
"""The default and the highest."""
_HELD = {
    "mp4": ("h264", "hevc", "vp9", "av1"),
    "mov": ("h264", "hevc", "prores"),
    "matroska": ("h264", "hevc", "vp9", "av1", "prores", "ffv1"),
    "webm": ("vp9", "av1"),
    "avi": ("h264", "ffv1"),
    "mpegts": ("h264", "hevc"),
    "hevc": ("hevc",),
    "yuv4mpegpipe": ("raw",),
}
"""By muxer, the usual codec first. The others hold H.264 only."""
_WITHOUT_REORDERING = ("avi", "asf", "vob")
"""These cannot say when a B-frame is shown."""


@dataclass(frozen=True)
class Encoding:
    codec: str | None = None
    """One of `containers.CODECS`. None chooses by the source and the container."""
    crf: int | None = None
    quick: bool = False
    """Half the time, for a larger file of the same quality."""
    streaming: bool = False
    """Frames come out at once, and the output plays wherever it is cut off."""


def choose_codec(encoding: Encoding, muxer: str, source: Source) -> str:
    held = _HELD.get(muxer, ("h264",))
    if encoding.codec and encoding.codec not in held:
        raise JddnError(f"this container cannot hold {encoding.codec}, only {', '.join(held)}")
    stored = source.stream.codec_context.name
    wishes = [encoding.codec]
    if encoding.crf is None:
        wishes += ["prores"] * (stored == "prores")
        wishes += ["ffv1", "prores"] * is_transparent(source.first)
    wishes += ["hevc"] * source.format.hdr  # few devices play HDR in H.264
    wishes += ["av1"] * (muxer == "webm" and source.format.bits > 8)  # our VP9 has 8 bits
    codec = next((wish for wish in wishes if wish and wish in held), held[0])
    if encoding.crf is not None and codec not in _CRF:
        raise JddnError(f"{codec} has no CRF")
    if encoding.crf is not None and encoding.crf > _CRF[codec][1]:
        raise JddnError(f"the CRF of {codec} goes up to {_CRF[codec][1]}")
    return codec


def pixel_formats(codec: str) -> set[str]:
    """Raw video takes whatever FFV1 does."""
    formats = av.Codec(ENCODERS["ffv1" if codec == "raw" else codec], "w").video_formats
    return {format.name for format in formats or ()}


def encoder_options(codec: str, encoding: Encoding, muxer: str, source: Source) -> dict[str, str]:
    options = {}
    if codec in _CRF:
        options["crf"] = str(_CRF[codec][0] if encoding.crf is None else encoding.crf)
    if codec in _CRF and encoding.streaming:
        options["g"] = str(round(2 * min(float(source.rate), 60)))
    if codec in WITH_FIELDS and source.format.interlaced:
        options["flags"] = "+ildct+ilme"
    hurry = encoding.quick or encoding.streaming
    if codec in ("h264", "hevc"):
        options["preset"] = "superfast" if encoding.quick else "veryfast"
        if encoding.streaming:
            options["tune"] = "zerolatency"
    match codec:
        case "h264":
            options |= {"bf": "0"} if muxer in _WITHOUT_REORDERING else {}
            options["x264-params"] = ":".join(_hdr10(source.first, "mastering-display", "cll"))
        case "hevc":
            hdr10 = _hdr10(source.first, "master-display", "max-cll")
            options["x265-params"] = ":".join(["log-level=none", *hdr10])
        case "vp9":
            options |= {"b": "0", "row-mt": "1", "cpu-used": "8" if hurry else "5"}
            options |= {"deadline": "realtime", "lag-in-frames": "0"} if hurry else {}
        case "av1":
            os.environ.setdefault("SVT_LOG", "0")  # it has no other way to be quiet
            options["preset"] = "11" if hurry else "9"
            options |= {"svtav1-params": "pred-struct=1"} if encoding.streaming else {}
    return options


def _hdr10(frame: av.VideoFrame, display_key: str, light_key: str) -> list[str]:
    """The mastering display and light levels, as x264 and x265 take them."""
    parameters = []
    display: Any = frame.side_data.get("MASTERING_DISPLAY_METADATA")
    if display:
        ratios = np.frombuffer(display, np.int32, 20).reshape(10, 2).tolist()
        *points, darkest, brightest = (Fraction(top, bottom or 1) for top, bottom in ratios)
        red, green, blue, white = (
            f"({round(x * 50000)},{round(y * 50000)})"
            for x, y in zip(points[::2], points[1::2], strict=True)
        )
        if brightest > darkest >= 0:
            light = f"({round(brightest * 10000)},{round(darkest * 10000)})"
            parameters.append(f"{display_key}=G{green}B{blue}R{red}WP{white}L{light}")
    levels: Any = frame.side_data.get("CONTENT_LIGHT_LEVEL")
    if levels:
        peak, average = np.frombuffer(levels, np.uint32, 2)
        parameters.append(f"{light_key}={peak},{average}")
    return parameters
