"""Whatever comes from standard input or a URL, or goes to standard output."""

import math
import os
import re
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from jddn.cli.common import frame_counter, needs_extra, say
from jddn.errors import JddnError
from jddn.jobs.options import Options
from jddn.jobs.outcome import Findings, Outcome
from jddn.jobs.outputs import Stream
from jddn.jobs.photo import clean_picture
from jddn.jobs.plan import job_for, names_a_file, picture_format
from jddn.jobs.worker import deliver
from jddn.media.video.containers import is_video
from jddn.media.video.piped import Pipe, holds_video
from jddn.models.contract import CLEAN

if TYPE_CHECKING:
    from jddn.media.video.inputs import Inputs

STANDARD = Path("-")
_STANDARD_INPUT = "standard input"
_PIPED_SUFFIX = ".mkv"
"""Matroska holds every codec and any frame times, and needs no seeking."""


def is_stream(name: str) -> bool:
    return name == "-" or "://" in name


def run_on_stream(inputs: list[str], output: Path | None, options: Options) -> Outcome:
    name = inputs[0]
    if len(inputs) > 1 or (not is_stream(name) and Path(name).is_dir()):
        raise JddnError("a URL, standard input and standard output take one input, not several")
    if "://" in name:
        return _run_on_camera(name, output or Path("derained"), options)
    output = output or STANDARD
    if name != "-":
        source = Path(name)
        if is_video(source):
            return _run_on_video(source, source, output, options)
        return _run_on_picture(source, source.read_bytes(), output, options)
    # Unbuffered, since Python cannot exit while a thread waits on a buffered standard input.
    stdin: BinaryIO = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)
    pipe = Pipe(stdin)
    if is_video(output) or holds_video(pipe):
        _refuse_own_input(output)
        output = _recording_path(output, "stream")
        return _run_on_video(Stream(_STANDARD_INPUT), pipe, output, options)
    content = pipe.read_all()
    return _run_on_picture(Stream(_STANDARD_INPUT, content), content, output, options)


def _run_on_picture(
    source: Path | Stream, content: bytes, output: Path, options: Options
) -> Outcome:
    if options.compare or options.layers:
        raise JddnError("--compare and --layers write several files, so they cannot be used with -")
    if output != STANDARD and not names_a_file(output):
        raise JddnError("standard input has no name: give -o a picture's file name, or -")
    format = picture_format(None if output == STANDARD else output, options)
    derainer = options.open_derainer()

    def write(targets: dict[str, Path]) -> Findings:
        files, findings = clean_picture(content, format, derainer, options)
        (targets[CLEAN].write_bytes if targets else sys.stdout.buffer.write)(files[CLEAN])
        return findings

    outputs = {} if output == STANDARD else {CLEAN: output}
    return deliver(source, outputs, format, derainer, options, write)


def _run_on_camera(url: str, output: Path, options: Options) -> Outcome:
    with needs_extra("video"):
        from jddn.media.video.camera import Camera
    seconds = (options.start or 0) + (options.duration or math.inf)
    with closing(Camera(url)) as camera:
        output = _recording_path(output, re.sub(r"[^\w.]+", "-", camera.host).strip("-"))
        source = Stream(camera.name)
        return _run_on_video(source, camera.inputs(say, seconds), output, options)


def _run_on_video(
    source: Path | Stream, origin: Path | Pipe | Inputs, output: Path, options: Options
) -> Outcome:
    with needs_extra("video"):
        from jddn.jobs.video import clean_video
    piped = output == STANDARD
    if piped and (options.compare or options.layers):
        raise JddnError("--compare and --layers write several files, so they cannot go to -")
    if piped and sys.stdout.isatty():
        raise JddnError("standard output is a terminal: pipe the video on, or give -o a file")
    suffix = _PIPED_SUFFIX if piped else output.suffix.lower()
    derainer = options.open_derainer()

    def write(files: dict[str, Path]) -> Findings:
        targets: dict[str, Path | BinaryIO] = {CLEAN: sys.stdout.buffer, **files}
        try:
            with frame_counter() as on_frame:
                return clean_video(origin, targets, suffix, derainer, options, on_frame, True)
        except BrokenPipeError:
            raise JddnError("standard output was closed before the end") from None

    outputs = {} if piped else job_for(output, output, options).outputs
    return deliver(source, outputs, None, derainer, options, write)


def _recording_path(output: Path, name: str) -> Path:
    """In a folder, each recording is named by the time that it starts."""
    if output == STANDARD or is_video(output):
        return output
    if names_a_file(output):
        raise JddnError(f"the input is a video, which cannot be written as {output.suffix}")
    return output / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}.mp4"


def _refuse_own_input(output: Path) -> None:
    with suppress(OSError):  # no such file yet, or a standard input that is no file
        if os.path.samestat(os.fstat(sys.stdin.fileno()), output.stat()):
            raise JddnError(f"{output} is the input, and that is never overwritten")
