"""One picture from standard input, or to standard output."""

import hashlib
import sys
from pathlib import Path

from jddn.errors import JddnError, naming
from jddn.jobs import records
from jddn.jobs.options import Options
from jddn.jobs.photo import clean_photo
from jddn.jobs.plan import is_video, names_a_file, picture_format
from jddn.jobs.worker import Outcome, check_outputs, left_out_message, origin
from jddn.media import pictures
from jddn.models.contract import CLEAN

STANDARD = Path("-")


def run_on_stream(inputs: list[Path], output: Path, options: Options) -> Outcome:
    source = inputs[0]
    if len(inputs) > 1 or source.is_dir() or is_video(source):
        raise JddnError("standard input and output carry one picture, not several or a video")
    if options.compare or options.layers:
        raise JddnError("--compare and --layers write several files, so they cannot be used with -")
    if output != STANDARD and not names_a_file(output):
        raise JddnError("standard input has no name: give -o a picture's file name, or -")
    format = picture_format(None if output == STANDARD else output, options)
    derainer = options.open_derainer()
    content = sys.stdin.buffer.read() if source == STANDARD else source.read_bytes()
    name = "standard input" if source == STANDARD else source
    with naming(name):
        picture = pictures.decode(content)
        files = clean_photo(picture, format, derainer, options)
    if output == STANDARD:
        sys.stdout.buffer.write(files[CLEAN])
    else:
        made_from = origin(hashlib.sha256(content).hexdigest(), format, derainer, options)
        check_outputs([output], made_from, options.overwrite)
        with records.recording(output, made_from) as scratch:
            scratch.write_bytes(files[CLEAN])
    return Outcome("cleaned", left_out_message(name, picture.left_out), derainer.description)
