"""Many pictures at once: a folder through the command, and 32 clients on the server."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks import interfaces
from benchmarks.inputs import SMALL, Still
from benchmarks.interfaces import Model
from benchmarks.measuring import Command, Task, Timer
from benchmarks.tables import print_table

_COUNT = 64
_CLIENTS = 32
_WAYS = ("API on arrays, a core each", "server", "command, start-up aside")


def _repeat(task: Task, threads: int) -> None:
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda _: task(), range(_COUNT)))


def time_throughput(timer: Timer, models: Sequence[Model], folder: Path) -> None:
    (pictures := folder / "pictures").mkdir()
    still = Still.written(pictures / "first.jpg", SMALL)
    for n in range(_COUNT):
        shutil.copy(still.file, pictures / f"{n}.jpg")
    rows = []
    for model in models:
        arrays = partial(model.open(threads=1), still.pixels)
        with interfaces.server(model) as server:
            times = timer.take_turns(
                {
                    "API": partial(_repeat, arrays, os.process_cpu_count() or 1),
                    "server": partial(_repeat, server(still), _CLIENTS),
                    "folder": Command("jddn-run", pictures, *model.options),
                    "first": Command("jddn-run", still.file, *model.options),
                }
            )
        seconds = times["API"], times["server"], times["folder"] - times["first"]
        rows.append([str(model), *(f"{_COUNT / each:.1f}" for each in seconds)])
    print_table(["481×321 JPEGs a second", *_WAYS], rows)
