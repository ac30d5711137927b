"""One job from start to finish. Local threads, Ray workers and streams all run this."""

import errno
import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from jddn.cli.common import describe, needs_extra
from jddn.derainer import Derainer
from jddn.errors import JddnError, first_line
from jddn.jobs.options import Options
from jddn.jobs.outcome import Findings, Outcome
from jddn.jobs.outputs import OutputKept, Stream, Writer, fingerprint, write_outputs
from jddn.jobs.photo import clean_picture
from jddn.jobs.plan import Job
from jddn.media import pictures
from jddn.media.video.containers import is_video
from jddn.models.contract import CLEAN
from jddn.version import __version__


def work_on(
    job: Job,
    derainer: Derainer,
    options: Options,
    on_frame: Callable[[int], None] = lambda _: None,
) -> Outcome:
    def write(targets: dict[str, Path]) -> Findings:
        if job.fingerprint not in (None, fingerprint(job.source)):
            raise JddnError("it is being written to")
        if job.is_video:
            with needs_extra("video"):
                from jddn.jobs.video import clean_video
            suffix = job.outputs[CLEAN].suffix.lower()
            findings = clean_video(job.source, targets, suffix, derainer, options, on_frame)
        else:
            if kind := pictures.REFUSED.get(job.source.suffix.lower()):
                raise JddnError(f"{kind} is not supported: convert it to JPEG, PNG or TIFF first")
            files, findings = clean_picture(job.source.read_bytes(), job.format, derainer, options)
            for view, target in targets.items():
                target.write_bytes(files[view])
        if findings.truncated and job.may_grow:
            raise JddnError("it is incomplete")
        return findings

    return deliver(job.source, job.outputs, job.format, derainer, options, write)


def deliver(
    source: Path | Stream,
    outputs: dict[str, Path],
    format: str | None,
    derainer: Derainer,
    options: Options,
    write: Writer,
) -> Outcome:
    """Have `write` make a source's outputs, by view. No outputs stand for standard output.

    Whatever goes wrong becomes the outcome, so that one source never stops the others.
    """
    started = time.monotonic()
    output = outputs.get(CLEAN, Path("-"))
    outcome = partial(
        Outcome,
        input=str(source),
        output=str(output),
        provider=derainer.provider,
        precision=derainer.precision,
    )
    try:
        settings = _settings(output, format, derainer, options)
        findings, written = write_outputs(source, outputs, settings, options, write)
    except OutputKept as error:
        result = outcome("kept", error=str(error))
    except Exception as error:
        full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        result = outcome("failed", error=explain(error, source), disk_full=full)
    else:
        result = outcome(
            "truncated" if findings.truncated else "cleaned" if written else "skipped",
            findings=findings,
        )
    return replace(result, seconds=time.monotonic() - started)


def explain(error: Exception, source: object = None) -> str:
    """One line, to follow the source's name."""
    match error:
        case OSError() if error.filename != str(source):
            return describe(error)
        case JddnError() | OSError():
            return first_line(error)
        case MemoryError():
            return "there is not enough memory for it"
    return f"unexpected {type(error).__name__}: {first_line(error)}"


def _settings(output: Path, format: str | None, derainer: Derainer, options: Options) -> str:
    """All but the source that decides an output's content."""
    names = ["keep_mist", "strength"]
    if is_video(output):
        names += ["start", "duration", "codec", "crf"]
    chosen = {name: getattr(options, name) for name in names}
    return json.dumps(
        {"release": __version__, "model": derainer.fingerprint, "format": format} | chosen
    )
