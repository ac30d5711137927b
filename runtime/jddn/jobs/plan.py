"""Which input becomes which outputs. Whatever would lose a file is refused here, before work."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from jddn.atomic import SCRATCH_PREFIX
from jddn.errors import JddnError, first_line
from jddn.jobs import records
from jddn.jobs.options import Options
from jddn.jobs.outcome import Outcome
from jddn.jobs.views import view_names
from jddn.media import pictures
from jddn.media.video.containers import is_video
from jddn.models.contract import CLEAN

NOT_MEDIA = "not pictures or videos"
EARLIER_RESULTS = "earlier results"


@dataclass(frozen=True)
class Job:
    source: Path
    outputs: dict[str, Path]
    """By view."""
    format: str | None
    """Of pictures. None keeps the source's."""
    may_grow: bool = False
    """Its writer may only have paused, so nothing is written if it ends early."""
    fingerprint: object = None
    """If given, the source must still have it when its turn comes."""

    @property
    def is_video(self) -> bool:
        return is_video(self.source)


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    """By what they are."""
    failures: list[Outcome] = field(default_factory=list)


def names_a_file(output: Path) -> bool:
    return is_video(output) or output.suffix.lower() in pictures.READABLE | pictures.REFUSED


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
        for given, place in places(inputs, output).items():
            if given.is_dir():
                for source in _sources_in(given, output, plan):
                    plan.jobs.append(job_for(source, place / source.relative_to(given), options))
            else:
                plan.jobs.append(job_for(given, place, options))
    _refuse_collisions(plan.jobs)
    return plan


def places(inputs: Sequence[Path], output: Path) -> dict[Path, Path]:
    """Where each input goes: its own name, with as many parent folders as tell them all apart."""
    if len(inputs) == 1 and inputs[0].is_dir():
        return {inputs[0]: output}
    parts = [Path(os.path.normpath(path.absolute())).parts[1:] for path in inputs]
    depth = 1
    while len({p[-depth:] for p in parts}) < len(parts) and depth < max(map(len, parts)):
        depth += 1
    return {path: output.joinpath(*p[-depth:]) for path, p in zip(inputs, parts, strict=True)}


def job_for(source: Path, place: Path, options: Options) -> Job:
    """`place` is the output's path if the format stays."""
    if is_video(source):
        return _job(source, place, None, options)
    format = picture_format(None, options)
    suffix = f".{options.format}" if format else pictures.output_suffix(source)
    if pictures.FORMATS.get(place.suffix.lower()) != pictures.FORMATS.get(suffix.lower()):
        stem = place.stem if names_a_file(place) and not _has_twin(source) else place.name
        place = place.with_name(stem + suffix)
    return _job(source, place, format, options)


def _has_twin(source: Path) -> bool:
    """Phones export IMG_1.JPG beside IMG_1.HEIC, and both would get one name."""
    return pictures.READABLE.get(source.suffix.lower()) == "HEIC" and any(
        source.with_suffix(spelling).exists()
        for suffix in pictures.FORMATS
        for spelling in (suffix, suffix.upper())
    )


def why_pass_over(path: Path) -> str | None:
    """Why a file that was found in a folder is not to be cleaned."""
    # macOS keeps a file's attributes in ._name, and a pipe would block.
    if path.name.startswith("._") or (path.exists() and not path.is_file()):
        return NOT_MEDIA
    if not (names_a_file(path) or pictures.looks_like_picture(path)):
        return NOT_MEDIA
    try:
        return EARLIER_RESULTS if records.find(path) else None
    except OSError:
        return None  # its worker will name the cause


def walk(folder: Path, barred: set[Path], failures: list[Outcome]) -> Iterator[Path]:
    """Follows links, but not into a barred folder or round in a circle."""
    if (real := folder.resolve()) in barred:
        return
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        failures.append(Outcome("failed", str(folder), error=first_line(error)))
        return
    for path in entries:
        if is_bookkeeping(path.name):
            continue
        if path.is_dir():
            yield from walk(path, barred | {real}, failures)
        else:
            yield path


def barred_in(folder: Path, output: Path) -> set[Path]:
    """The output folder, unless it is the input too."""
    return {output.resolve()} - {folder.resolve()}


def is_bookkeeping(name: str) -> bool:
    return name == records.FOLDER or name.startswith(SCRATCH_PREFIX)


def _job(source: Path, target: Path, format: str | None, options: Options) -> Job:
    outputs = {
        view: target if view == CLEAN else target.with_name(f"{target.stem}.{view}{target.suffix}")
        for view in view_names(options)
    }
    return Job(source, outputs, format)


def _sources_in(folder: Path, output: Path, plan: Plan) -> list[Path]:
    paths = walk(folder, barred_in(folder, output), plan.failures)
    reasons = {path: why_pass_over(path) for path in paths}
    # Whoever names a folder of results and nothing else means them.
    only_results = None not in reasons.values() and (folder / records.FOLDER).is_dir()
    wanted = EARLIER_RESULTS if only_results else None
    plan.passed_over.update(why for why in reasons.values() if why and why != wanted)
    return [path for path, why in reasons.items() if why == wanted]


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
    with tempfile.NamedTemporaryFile(dir=folder, prefix=SCRATCH_PREFIX) as probe:
        return (folder / Path(probe.name).name.upper()).exists()
