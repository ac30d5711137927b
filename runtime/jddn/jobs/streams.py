"""One picture from standard input, or to standard output."""

import sys
from pathlib import Path

from jddn.errors import JddnError
from jddn.jobs.options import Options
from jddn.jobs.outcome import Findings, Outcome
from jddn.jobs.outputs import Stream
from jddn.jobs.photo import clean_picture
from jddn.jobs.plan import names_a_file, picture_format
from jddn.jobs.worker import deliver
from jddn.media.video.containers import is_video
from jddn.models.contract import CLEAN

STANDARD = Path("-")


def is_stream(name: str) -> bool:
    return name == "-" or "://" in name


def run_on_stream(inputs: list[str], output: Path | None, options: Options) -> Outcome:
    source, output = Path(inputs[0]), output or STANDARD
    if len(inputs) > 1 or source.is_dir() or is_video(source):
        raise JddnError("standard input and output carry one picture, not several or a video")
    if options.compare or options.layers:
        raise JddnError("--compare and --layers write several files, so they cannot be used with -")
    if output != STANDARD and not names_a_file(output):
        raise JddnError("standard input has no name: give -o a picture's file name, or -")
    format = picture_format(None if output == STANDARD else output, options)
    derainer = options.open_derainer()
    content = sys.stdin.buffer.read() if source == STANDARD else source.read_bytes()

    def write(targets: dict[str, Path]) -> Findings:
        files, findings = clean_picture(content, format, derainer, options)
        (targets[CLEAN].write_bytes if targets else sys.stdout.buffer.write)(files[CLEAN])
        return findings

    origin = Stream("standard input", content) if source == STANDARD else source
    outputs = {} if output == STANDARD else {CLEAN: output}
    return deliver(origin, outputs, format, derainer, options, write)
