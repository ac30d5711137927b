"""One job from start to finish. Local threads and Ray workers both run this."""

import errno
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from jddn.cli.common import describe, needs_extra
from jddn.derainer import Derainer
from jddn.errors import JddnError, first_line
from jddn.jobs import records
from jddn.jobs.options import Options
from jddn.jobs.photo import clean_photo
from jddn.jobs.plan import VIDEO_CONTAINERS, Job
from jddn.media import pictures
from jddn.models.contract import CLEAN
from jddn.version import __version__


@dataclass(frozen=True)
class Outcome:
    status: Literal["cleaned", "skipped", "failed"]
    message: str = ""
    provider: str = ""
    disk_full: bool = False


def origin(source_digest: str, format: str | None, derainer: Derainer, options: Options) -> str:
    """All that decides an output's content."""
    parts = (__version__, source_digest, derainer.fingerprint, options.keep_mist, format)
    return " ".join(map(str, parts))


def check_outputs(outputs: list[Path], made_from: str, overwrite: bool) -> bool:
    """Whether all are up to date. One that is not ours to replace is an error."""
    origins = {path: records.origin_of(path) for path in outputs if path.exists()}
    for path, found in origins.items():
        if found is None and not overwrite:
            raise JddnError(f"{path} was not written by jddn-run, or was edited: use --overwrite")
    return list(origins.values()) == [made_from] * len(outputs)


def left_out_message(source: object, left_out: str) -> str:
    return f"{source}: cleaned, but the output lacks {left_out}" if left_out else ""


def work_on(
    job: Job,
    derainer: Derainer,
    options: Options,
    on_frame: Callable[[int], None] = lambda _: None,
) -> Outcome:
    provider = derainer.description
    try:
        if kind := pictures.REFUSED.get(job.source.suffix.lower()):
            raise JddnError(f"{kind} is not supported: convert it to JPEG, PNG or TIFF first")
        made_from = origin(records.digest(job.source), job.format, derainer, options)
        if check_outputs(list(job.outputs.values()), made_from, options.overwrite):
            return Outcome("skipped", provider=provider)
        left_out = _write(job, made_from, derainer, options, on_frame)
    except (JddnError, MemoryError) as error:
        return Outcome("failed", f"{job.source}: {first_line(error)}", provider)
    except OSError as error:
        ours = error.filename == str(job.source)
        message = describe(error) if ours else f"{job.source}: {describe(error)}"
        return Outcome("failed", message, provider, error.errno == errno.ENOSPC)
    return Outcome("cleaned", left_out_message(job.source, left_out), provider)


def _write(
    job: Job, made_from: str, derainer: Derainer, options: Options, on_frame: Callable[[int], None]
) -> str:
    with ExitStack() as stack:

        def scratch_files() -> dict[str, Path]:
            return {
                view: stack.enter_context(records.recording(path, made_from))
                for view, path in job.outputs.items()
            }

        if job.is_video:
            with needs_extra("video"):
                from jddn.jobs.video import clean_video
            container = VIDEO_CONTAINERS[job.outputs[CLEAN].suffix.lower()]
            return clean_video(job.source, scratch_files(), container, derainer, options, on_frame)
        picture = pictures.decode(job.source.read_bytes())
        files = clean_photo(picture, job.format, derainer, options)
        for view, scratch in scratch_files().items():
            scratch.write_bytes(files[view])
        return picture.left_out
