"""Opening a file or a pipe, so that its content cannot lead FFmpeg anywhere else."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer

from jddn.errors import JddnError
from jddn.media.video.damage import complaints
from jddn.media.video.piped import Pipe
from jddn.media.video.sizes import stated_size

# No playlists, which would make FFmpeg open other files and URLs.
_DEMUXERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,nut,h264,hevc,yuv4mpegpipe"
_PICTURE_RUNS = "mjpeg,mpjpeg,jpeg_pipe,png_pipe,bmp_pipe,ppm_pipe"
OPTIONS = {
    "format_whitelist": f"{_DEMUXERS},{_PICTURE_RUNS}",
    "protocol_whitelist": "none",
    "fflags": "-genpts",  # the times that it makes up are out of order
    "merge_pmt_versions": "1",  # joined recordings may number their tracks differently
}
# It looks this far only for a track that starts late.
_FILE_OPTIONS = {"format_whitelist": _DEMUXERS, "probesize": "50M", "analyzeduration": "30M"}


@dataclass(frozen=True)
class Input:
    container: InputContainer
    size: Callable[[], int]
    """In bytes, once it has been read."""
    truncated: bool = False
    """Whether opening it showed that already."""
    live: bool = False


type Inputs = Generator[Input]
"""One after another, each closed when the next is asked for. Only a camera has several."""


def from_file(path: Path) -> Inputs:
    if not (size := path.stat().st_size):
        raise JddnError("the file is empty")
    with path.open("rb") as file:
        stated = stated_size(file)
        file.seek(0)
        container, truncated = _open(file, OPTIONS | _FILE_OPTIONS)
        with container:
            yield Input(container, lambda: size, truncated or stated > size)


def from_pipe(pipe: Pipe) -> Inputs:
    container, truncated = _open(pipe, OPTIONS)
    with container:
        yield Input(container, lambda: pipe.count, truncated)


def _open(file: Any, options: dict[str, str]) -> tuple[InputContainer, bool]:
    try:
        with complaints() as found:  # opening reads a short file to its end
            container = av.open(file, "r", container_options=options)
    except (av.FFmpegError, OSError) as error:
        raise JddnError("truncated, damaged or not a video") from error
    return container, says_truncated(found)


def says_truncated(found: list[str]) -> bool:
    return any("ended prematurely" in text for text in found)
