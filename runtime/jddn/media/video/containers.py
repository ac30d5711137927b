"""Which names are video. This needs no extra."""

from pathlib import Path

CONTAINERS = {
    ".mp4": "mp4",
    ".m4v": "mp4",
    ".mov": "mov",
    ".qt": "mov",
    ".3gp": "3gp",
    ".3g2": "3g2",
    ".mkv": "matroska",
    ".webm": "webm",
    ".avi": "avi",
    ".ts": "mpegts",
    ".m2t": "mpegts",
    ".mts": "mpegts",
    ".m2ts": "mpegts",
    ".mpg": "vob",
    ".mpeg": "vob",
    ".vob": "vob",
    ".flv": "flv",
    ".wmv": "asf",
    ".asf": "asf",
    ".h264": "h264",
    ".264": "h264",
    ".h265": "hevc",
    ".265": "hevc",
    ".hevc": "hevc",
    ".y4m": "yuv4mpegpipe",
}
"""FFmpeg's muxer for each extension."""

QUICKTIME = ("mp4", "mov", "3gp", "3g2")
"""The muxers of its family."""

CODECS = ("h264", "hevc", "vp9", "av1", "prores", "ffv1")
"""What `--codec` chooses from."""


def is_video(path: Path) -> bool:
    return path.suffix.lower() in CONTAINERS
