"""Which input becomes which outputs. Whatever would lose a file is refused here, before work."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jddn.cli.common import describe
from jddn.errors import JddnError
from jddn.jobs import records
from jddn.jobs.options import Options
from jddn.jobs.views import view_names
from jddn.media import pictures
from jddn.models.contract import CLEAN

VIDEO_CONTAINERS = {
    ".mp4": "mp4",
    ".m4v": "mp4",
    ".mov": "mov",
    ".3gp": "3gp",
    ".mkv": "matroska",
    ".webm": "webm",
    ".avi": "avi",
    ".ts": "mpegts",
    ".mts": "mpegts",
    ".m2ts": "mpegts",
    ".mpg": "vob",
    ".mpeg": "vob",
    ".flv": "flv",
    ".wmv": "asf",
}


@dataclass(frozen=True)
class Job:
    source: Path
    outputs: dict[str, Path]
    """By view."""
    format: str | None
    """Of pictures. None keeps the source's."""

    @property
    def is_video(self) -> bool:
        return is_video(self.source)


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    passed_over: int = 0
    unreadable: list[str] = field(default_factory=list)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_CONTAINERS


def names_a_file(output: Path) -> bool:
    return is_video(output) or output.suffix.lower() in pictures.FORMATS | pictures.REFUSED


def picture_format(output: Path | None, options: Options) -> str | None:
    """The format that `--format` or the name of a single output asks for."""
    asked = pictures.FORMATS[f".{options.format}"] if options.format else None
    if output is None:
        return asked
    if (named := pictures.FORMATS.get(output.suffix.lower())) is None:
        raise JddnError(f"a picture cannot be written as {output.suffix}")
    if asked not in (None, named):
        raise JddnError(f"--format {options.format} contradicts the name {output}")
    return named


def make_plan(inputs: Sequence[Path], output: Path, options: Options) -> Plan:
    inputs = list({path.resolve(): path for path in inputs}.values())
    plan = Plan()
    if names_a_file(output):
        if len(inputs) != 1 or inputs[0].is_dir():
            raise JddnError(f"-o {output} names one file, so it takes exactly one input file")
        if is_video(inputs[0]) and not is_video(output):
            raise JddnError(f"a video cannot be written as {output.suffix}")
        format = None if is_video(inputs[0]) else picture_format(output, options)
        plan.jobs.append(_job(inputs[0], output, format, options))
    else:
        if output.exists() and not output.is_dir():
            raise JddnError(f"{output} is a file, but without a picture's or video's extension")
        for source, name in _sources(inputs, output, plan):
            format = None if is_video(source) else picture_format(None, options)
            if format and pictures.FORMATS.get(name.suffix.lower()) != format:
                stem = name.stem if names_a_file(name) else name.name
                name = name.with_name(f"{stem}.{options.format}")
            plan.jobs.append(_job(source, output / name, format, options))
    _refuse_collisions(plan.jobs)
    return plan


def _job(source: Path, target: Path, format: str | None, options: Options) -> Job:
    outputs = {
        view: target if view == CLEAN else target.with_name(f"{target.stem}.{view}{target.suffix}")
        for view in view_names(options)
    }
    return Job(source, outputs, format)


def _sources(inputs: Sequence[Path], output: Path, plan: Plan) -> Iterator[tuple[Path, Path]]:
    """Each file to clean, with its place under the output folder."""
    for given, name in zip(inputs, _distinct_names(inputs), strict=True):
        if not given.is_dir():
            yield given, name
            continue
        for path in _walk(given, {output.resolve()}, plan):
            if _is_media(path):
                yield path, (name if len(inputs) > 1 else Path()) / path.relative_to(given)
            else:
                plan.passed_over += 1


def _distinct_names(inputs: Sequence[Path]) -> list[Path]:
    """Each input's own name, with as many parent folders as it takes to tell them all apart."""
    parts = [Path(os.path.normpath(path.absolute())).parts[1:] for path in inputs]
    depth = 1
    while len({p[-depth:] for p in parts}) < len(parts) and depth < max(map(len, parts)):
        depth += 1
    return [Path(*p[-depth:]) for p in parts]


def _walk(folder: Path, barred: set[Path], plan: Plan) -> Iterator[Path]:
    """Follows links, but not into the output folder or round in a circle."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        plan.unreadable.append(describe(error))
        return
    barred = barred | {folder.resolve()}
    for path in entries:
        if not path.is_dir():
            yield path
        elif path.name != records.FOLDER and path.resolve() not in barred:
            yield from _walk(path, barred, plan)


def _is_media(path: Path) -> bool:
    if path.name.startswith("._") or (path.exists() and not path.is_file()):
        return False  # macOS keeps a file's attributes in ._name; a pipe would block
    return names_a_file(path) or pictures.looks_like_picture(path)


def _refuse_collisions(jobs: Sequence[Job]) -> None:
    sources = {_identity(job.source) for job in jobs}
    claimed: dict[str, list[tuple[Path, Path]]] = {}
    for job in jobs:
        for output in job.outputs.values():
            if _identity(output) in sources:
                raise JddnError(f"{output} is an input, and those are never overwritten")
            place = output.resolve()
            rivals = claimed.setdefault(str(place).casefold(), [])
            for other_source, other_place in rivals:
                if place == other_place or _ignores_case(place):
                    raise JddnError(f"{other_source} and {job.source} would both become {output}")
            rivals.append((job.source, place))


def _identity(path: Path) -> object:
    """The same for all names of one file."""
    status = path.stat() if path.exists() else None
    return (status.st_dev, status.st_ino) if status and status.st_ino else path.resolve()


def _ignores_case(place: Path) -> bool:
    folder = next(parent for parent in place.parents if parent.is_dir())
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".jddn-") as probe:
        return (folder / Path(probe.name).name.upper()).exists()
