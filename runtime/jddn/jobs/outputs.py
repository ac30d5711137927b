"""Checking, recording and writing outputs, so that no file is lost, even to a second run."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from jddn.atomic import SCRATCH_PREFIX, replacing, scratch_stem, write_atomically
from jddn.errors import JddnError
from jddn.jobs import records
from jddn.jobs.options import Options
from jddn.jobs.outcome import Findings
from jddn.jobs.records import Record

type Writer = Callable[[dict[str, Path]], Findings]
"""Writes each view to its path."""


class OutputKept(JddnError):
    """A file that is not ours to replace lies in an output's place."""


@dataclass(frozen=True)
class Stream:
    """A source that is no file."""

    name: str
    """For messages, so without a password."""
    content: bytes | None = None
    """If it was read whole. If not, outputs are written in place, to outlast a kill."""

    def __str__(self) -> str:
        return self.name


def write_outputs(
    source: Path | Stream, outputs: dict[str, Path], settings: str, options: Options, write: Writer
) -> tuple[Findings, bool]:
    """Have `write` make the outputs unless they are up to date. Also gives whether it did."""
    if not outputs:
        return write({}), True
    before = fingerprint(source)
    made = _record_for(source, settings)

    def check() -> Record | None:
        found = [_replaceable(path, source, made, options) for path in outputs.values()]
        current = all(old and _is_up_to_date(old, made) for old in found)
        return found[0] if current else None

    if done := check():
        return done.findings, False
    like = source if isinstance(source, Path) else None
    with ExitStack() as stack:
        for path in sorted(outputs.values()):
            _make_folder(path.parent, like and like.parent)
            stack.enter_context(_locked(path))
        if done := check():  # another run may have held the lock
            return done.findings, False
        outdated = {records.place_of(path, path) for path in outputs.values() if path.is_file()}
        with ExitStack() as scratches:
            targets = {
                view: scratches.enter_context(replacing(path, like)) if made.source else path
                for view, path in outputs.items()
            }
            findings = write(targets)
            if fingerprint(source) != before:
                raise JddnError("it changed while it was being cleaned")
            if made.source:
                check()  # a video takes long enough for someone to put a file there
            # Before the outputs appear, so that a kill leaves nothing of ours unrecorded.
            for view, path in outputs.items():
                place = records.place_of(path, targets[view])
                # Syncing is slow, so it is spent only on a record that an output relies on.
                save = write_atomically if place in outdated else Path.write_bytes
                save(place, replace(made, findings=findings).to_bytes())
                outdated.discard(place)
        for place in outdated:
            place.unlink(missing_ok=True)
    return findings, True


def remove_leftovers(outputs: Iterable[Path]) -> None:
    """Delete the scratch files that a killed run left on its way to these outputs."""
    folders: dict[Path, dict[str, Path]] = defaultdict(dict)
    for output in outputs:
        folders[output.parent][scratch_stem(output)] = output
    for folder, by_stem in folders.items():
        for scratch in folder.glob(f"{SCRATCH_PREFIX}*-part"):
            if scratch.stem in by_stem:
                # A run that is alive holds the lock.
                with suppress(Timeout, OSError), _locked(by_stem[scratch.stem], timeout=0):
                    scratch.unlink()


def fingerprint(source: Path | Stream) -> object:
    """Changes when a file is written to or replaced."""
    if isinstance(source, Stream):
        return None
    status = source.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _record_for(source: Path | Stream, settings: str) -> Record:
    if isinstance(source, Path):
        return Record(records.digest(source), source.stat().st_size, settings)
    if source.content is None:
        return Record(None, 0, settings)
    return Record(hashlib.sha256(source.content).hexdigest(), len(source.content), settings)


def _is_up_to_date(old: Record, made: Record) -> bool:
    return bool(made.source) and (old.source, old.settings) == (made.source, made.settings)


def _replaceable(
    output: Path, source: Path | Stream, made: Record, options: Options
) -> Record | None:
    """The record of what lies in an output's place, if anything does and it may be replaced."""
    if not output.exists():
        return None
    if not output.is_file():
        raise OutputKept(f"{output} is in the way, and is not a file")
    if isinstance(source, Path) and output.samefile(source):
        raise OutputKept(f"{output} is the input, and those are never overwritten")
    old = records.find(output)
    if options.overwrite or (old and made.source and old.source == made.source):
        return old
    if old is None:
        raise OutputKept(f"{output} was not written by jddn-run, or was edited: use --overwrite")
    # A result of the source's first part gives way to one of the whole.
    may_grow = (old.findings.truncated or options.watch) and old.size < made.size
    if may_grow and isinstance(source, Path) and records.digest(source, old.size) == old.source:
        return old
    what = "another source" if old.source else "an earlier stream"
    raise OutputKept(f"{output} was made from {what}, so it is kept: use --overwrite")


def _make_folder(folder: Path, source_folder: Path | None) -> None:
    """One that mirrors a private folder is private too."""
    if source_folder and folder.name == source_folder.name and not folder.exists():
        _make_folder(folder.parent, source_folder.parent)
        folder.mkdir(source_folder.stat().st_mode & 0o777 | 0o700, exist_ok=True)
    else:
        folder.mkdir(parents=True, exist_ok=True)


@contextmanager
def _locked(output: Path, timeout: float = -1) -> Iterator[None]:
    path = output.parent / records.FOLDER / f"{scratch_stem(output)}.lock"
    path.parent.mkdir(exist_ok=True)
    with FileLock(path, timeout):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows refuses, and filelock removes it there
                path.unlink()
