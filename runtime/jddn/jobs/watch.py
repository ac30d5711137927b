"""Cleaning each file of a folder as it arrives, once its writer has finished."""

import signal
import sys
import time
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import watchfiles

from jddn.derainer import Derainer
from jddn.jobs import plan
from jddn.jobs.local import run_locally
from jddn.jobs.options import Options
from jddn.jobs.outcome import Outcome
from jddn.jobs.outputs import fingerprint, remove_leftovers
from jddn.media.video.containers import is_video

# Seconds for which a file must have stayed the same.
QUIET = 1.0
QUIET_IF_UNSURE = 5.0
"""For video, which may not show that it is incomplete, and where writers cannot be seen."""
QUIET_IF_OPEN = 60.0
"""Not for ever, since network shares can call every file open."""
PATIENCE = 10.0
"""Before a file that fails is taken for damaged rather than unfinished."""

_RESCAN = 60.0
"""Seconds. Events get lost in a flood, and network shares send none."""
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".download", ".tmp", ".temp")


class _State(NamedTuple):
    fingerprint: object
    mode: int
    """So that a file which becomes readable gets another try."""


@dataclass
class _Arrival:
    place: Path
    state: _State
    since: float
    failed_once: bool = False


def watch(
    folders: Sequence[Path],
    output: Path,
    options: Options,
    derainer: Derainer,
    passed_over: Counter[str],
) -> Generator[Outcome]:
    """Goes on until interrupted, and counts the files that it passes over."""
    inbox = _Inbox(plan.places(folders, output), output, options, passed_over)
    for changed in _changes(folders):
        if changed is None:
            yield from inbox.rescan()
        for path in changed or ():
            inbox.notice(path)
        jobs = list(inbox.ready())
        remove_leftovers(path for job in jobs for path in job.outputs.values())
        for outcome in run_locally(jobs, options, derainer):
            if inbox.settle(Path(outcome.input), outcome):
                yield outcome


def _changes(folders: Sequence[Path]) -> Iterator[set[Path] | None]:
    """Several times a second, the paths that changed, or None if any may have."""
    given = {folder.resolve(): folder for folder in folders}
    while True:
        events = watchfiles.watch(
            *given,
            watch_filter=None,
            debounce=200,
            rust_timeout=200,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        )
        rescan_at = 0.0  # the first comes once the watch is set, so nothing falls between
        try:
            for changes in events:
                if time.monotonic() > rescan_at:
                    yield None
                    rescan_at = time.monotonic() + _RESCAN
                yield {
                    folder / Path(name).relative_to(real)
                    for _, name in changes
                    for real, folder in given.items()
                    if Path(name).is_relative_to(real)
                }
        except RuntimeError:  # watchfiles gives up at a name that is not UTF-8
            time.sleep(QUIET)
            yield None


class _Inbox:
    def __init__(
        self, places: dict[Path, Path], output: Path, options: Options, passed_over: Counter[str]
    ) -> None:
        self._places, self._output, self._options = places, output, options
        self._passed_over = passed_over
        self._waiting: dict[Path, _Arrival] = {}
        self._settled: dict[Path, _State] = {}
        """The state of each file that needs nothing more unless it changes."""
        self._unreadable: set[str] = set()

    def rescan(self) -> list[Outcome]:
        """Gives the folders that have become unreadable."""
        failures: list[Outcome] = []
        present = set()
        for folder in self._places:
            paths = list(plan.walk(folder, plan.barred_in(folder, self._output), failures))
            self._look_at(paths, folder)
            present.update(paths)
        self._settled = {path: seen for path, seen in self._settled.items() if path in present}
        news = [failure for failure in failures if failure.input not in self._unreadable]
        self._unreadable = {failure.input for failure in failures}
        return news

    def notice(self, path: Path) -> None:
        for folder in self._places:
            if path.is_relative_to(folder):
                barred = plan.barred_in(folder, self._output)
                parents = (folder / parent for parent in path.relative_to(folder).parents)
                if not any(parent.resolve() in barred for parent in parents):
                    self._look_at(plan.walk(path, barred, []) if path.is_dir() else [path], folder)

    def _look_at(self, paths: Iterable[Path], folder: Path) -> None:
        for path in paths:
            name = path.relative_to(folder)
            # Copying programs use such names until a file is whole, and then rename it.
            if any(part[0] == "." or part.lower().endswith(_UNFINISHED) for part in name.parts):
                continue
            seen = _state_of(path)
            if seen is None:
                self._settled.pop(path, None)
            elif path not in self._waiting and seen != self._settled.get(path):
                self._waiting[path] = _Arrival(self._places[folder] / name, seen, time.monotonic())

    def ready(self) -> Iterator[plan.Job]:
        for path, arrival in sorted(self._waiting.items()):
            if self._has_changed(path) or (quiet := time.monotonic() - arrival.since) < QUIET:
                continue
            is_open = _is_open_for_writing(path)
            unsure = is_open is None or is_video(path)
            needed = QUIET_IF_OPEN if is_open else QUIET_IF_UNSURE if unsure else QUIET
            if quiet < max(needed, PATIENCE * arrival.failed_once):
                continue
            if why := plan.why_pass_over(path):
                self._passed_over[why] += 1
                self._settled[path] = self._waiting.pop(path).state
            else:
                job = plan.job_for(path, arrival.place, self._options)
                may_grow = bool(is_open) or not arrival.failed_once
                yield replace(job, may_grow=may_grow, fingerprint=arrival.state.fingerprint)

    def settle(self, path: Path, outcome: Outcome) -> bool:
        """Whether the outcome is to be reported. If not, the file gets another try."""
        if self._has_changed(path):
            return outcome.succeeded
        arrival = self._waiting[path]
        if outcome.status == "failed" and not (arrival.failed_once or outcome.disk_full):
            arrival.failed_once = True
            return False
        self._settled[path] = self._waiting.pop(path).state
        return True

    def _has_changed(self, path: Path) -> bool:
        """If so, its wait starts again, or ends because it is gone."""
        seen, arrival = _state_of(path), self._waiting[path]
        if seen is None:
            del self._waiting[path]
        elif seen != arrival.state:
            self._waiting[path] = _Arrival(arrival.place, seen, time.monotonic())
        return seen is None or seen != arrival.state


def _state_of(path: Path) -> _State | None:
    try:
        return _State(fingerprint(path), path.stat().st_mode) if path.is_file() else None
    except OSError:
        return None


def _is_open_for_writing(path: Path) -> bool | None:
    """None if that cannot be told. Linux refuses a read lease on a file that has a writer."""
    if sys.platform != "linux":
        return None
    import fcntl

    try:
        with path.open("rb") as file:
            # A writer that comes during the lease raises a signal, and the usual one is fatal.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return True
    except OSError:
        return None
    return False
