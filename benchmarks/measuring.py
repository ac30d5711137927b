"""Clocks and memory for the benchmark."""

import ctypes
import platform
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

type Task = Callable[[], object]

_SECONDS_A_TURN = 0.15
_WARM_UP_SECONDS = 1
"""A first call that takes longer is no slower than the rest, so it counts."""


@dataclass(frozen=True)
class Timer:
    rounds: int
    longest: float
    """Seconds. A task is left out if one call would take longer, and a sixth ends its turns."""

    def take_turns[K](self, tasks: Mapping[K, Task]) -> dict[K, float]:
        """Median seconds of each task. Taking turns lets a noisy neighbour hit all alike."""
        times: dict[K, list[float]] = {key: [] for key in tasks}
        for turn in range(self.rounds):
            for key, task in tasks.items():
                if sum(times[key]) > self.longest / 6:
                    continue
                time.sleep(0.03)  # the task before may have left threads spinning
                if not turn and (first := _seconds(task)) > _WARM_UP_SECONDS:
                    times[key].append(first)
                    continue
                end = time.perf_counter() + _SECONDS_A_TURN
                while time.perf_counter() < end:
                    times[key].append(_seconds(task))
        return {key: median(values) for key, values in times.items()}

    def at_each_size[K](
        self, sizes: Iterable[tuple[int, Mapping[K, Task]]]
    ) -> Iterator[dict[K, float]]:
        """Takes each size's pixels and tasks, from the smallest up."""
        earlier: dict[K, list[tuple[int, float]]] = {}
        for pixels, tasks in sizes:
            quick = [k for k in tasks if _extended(earlier.get(k, []), pixels) <= self.longest]
            times = self.take_turns({key: tasks[key] for key in quick})
            for key, seconds in times.items():
                earlier.setdefault(key, []).append((pixels, seconds))
            yield times


def _extended(points: list[tuple[int, float]], x: int) -> float:
    """Along the line from the first point to the last, which leaves fixed costs fixed."""
    if len(points) < 2:
        return 0
    (x0, y0), *_, (x1, y1) = points
    return y1 + (y1 - y0) * (x - x1) / (x1 - x0)


def _seconds(task: Task) -> float:
    started = time.perf_counter()
    task()
    return time.perf_counter() - started


def script(name: str) -> str:
    return str(Path(sysconfig.get_path("scripts")) / name)


class Command:
    """A task that runs one of our commands in a new, empty folder."""

    def __init__(self, name: str, *arguments: object) -> None:
        self._line = [script(name), *map(str, arguments)]
        self.peak = 0.0
        """MiB resident, sampled every 5 ms."""

    def __call__(self) -> None:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
            with psutil.Popen(self._line, cwd=folder, stdout=log, stderr=log) as process:
                while process.poll() is None:
                    with suppress(psutil.NoSuchProcess):
                        self.peak = max(self.peak, process.memory_info().rss / 2**20)
                    time.sleep(0.005)
            if process.returncode:
                log.seek(0)
                raise RuntimeError(f"{self._line} failed: {log.read()}")


def keep_freed_memory() -> None:
    """glibc returns large blocks at once, and the page faults can triple eager PyTorch's time."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)
