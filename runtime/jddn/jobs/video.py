"""Cleaning one video, from a file or a stream."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import BinaryIO

import av

from jddn.derainer import Derainer
from jddn.errors import JddnError, first_line
from jddn.jobs.options import Options
from jddn.jobs.outcome import Findings
from jddn.jobs.views import views_of
from jddn.layers import Amounts
from jddn.media.video.encoders import Encoding
from jddn.media.video.inputs import Inputs
from jddn.media.video.piped import Pipe
from jddn.media.video.pipeline import Pipeline
from jddn.media.video.sink import Sink
from jddn.media.video.source import Source
from jddn.models.contract import CLEAN


def clean_video(
    origin: Path | Pipe | Inputs,
    targets: Mapping[str, Path | BinaryIO],
    suffix: str,
    derainer: Derainer,
    options: Options,
    on_frame: Callable[[int], None],
    streaming: bool = False,
) -> Findings:
    """Write each view to its target, in the container that `suffix` names.

    `on_frame` is told the number of frames expected, or 0. With `streaming`, the targets play at
    any moment, and Ctrl-C is a way to finish.
    """
    encoding = Encoding(options.codec, options.crf, options.model == "fast", streaming)
    amounts, stopped = Amounts(), False
    process = partial(views_of, derainer=derainer, options=options, amounts=amounts)
    try:
        source = Source(origin, options.start or 0, options.duration)
        with ExitStack() as stack:
            sinks = {
                view: stack.enter_context(Sink(target, suffix, source, encoding, view == CLEAN))
                for view, target in targets.items()
            }
            pipeline = Pipeline(source, process, sinks)
            try:
                pipeline.run(partial(on_frame, source.expected))
            except KeyboardInterrupt:
                if not (streaming and pipeline.written):
                    raise
                stopped = True
    except av.FFmpegError as error:
        if isinstance(error, OSError) and not isinstance(error, PermissionError):
            raise
        raise JddnError(f"it cannot be written as {suffix} ({first_line(error)})") from error
    notices = [*source.notices, *sinks[CLEAN].notices]
    if source.live:
        dropped = source.count - pipeline.written
        notices.append(f"{pipeline.written} frames written, {dropped} dropped")
    elif stopped:
        notices.append(f"stopped after {pipeline.written} frames")
    return Findings(tuple(notices), source.truncated, amounts.rain, amounts.mist)
