"""`jddn-serve` under 32 clients, beside the API on the same pictures and cores.

"With codecs", the API also decodes and encodes each file, as the server must, so the ratio shows
what HTTP costs. "On arrays alone" it does not, so codec time counts against the server. The
clients' own time always does, as they share its cores.
"""

import io
import os
import subprocess
import sysconfig
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import psutil
from PIL import Image

from benchmarks.measuring import Task, rainy_picture, take_turns
from benchmarks.tables import print_table
from jddn import Derainer
from jddn.jobs.options import Options
from jddn.jobs.photo import clean_picture
from jddn.media import pictures

CLIENTS = 32
CASES = {  # size, format, and pictures in a turn
    "481×321 JPEG": ((321, 481), "JPEG", 128),
    "481×321 PNG": ((321, 481), "PNG", 128),
    "720p JPEG": ((720, 1280), "JPEG", 32),
}


@contextmanager
def _server() -> Iterator[tuple[psutil.Process, Callable[[bytes], None]]]:
    """Its process, and a function that posts a picture on the calling thread's connection."""
    command = [str(Path(sysconfig.get_path("scripts")) / "jddn-serve"), "--port", "0"]
    local = threading.local()

    def post(content: bytes) -> None:
        if not hasattr(local, "connection"):
            local.connection = HTTPConnection("127.0.0.1", port)
        local.connection.request("POST", "/derain", content)
        response = local.connection.getresponse()
        body = response.read()
        assert response.status == 200, body

    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            port = int(process.stderr.readline().rpartition(":")[2])
            yield process, post
        finally:
            process.terminate()


def _repeat(task: Task, times: int, threads: int) -> None:
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda _: task(), range(times)))


def time_the_server(rounds: int) -> None:
    # The API gets the better of its two ways to fill the cores.
    cores = os.process_cpu_count() or 1
    ways = {1: Derainer(), cores: Derainer(threads=1)}
    rows = []
    with _server() as (process, post):
        for name, (size, format, count) in CASES.items():
            Image.fromarray(rainy_picture(*size)).save(file := io.BytesIO(), format, quality=90)
            content = file.getvalue()
            pixels = pictures.decode(content).rgb
            tasks: dict[str, tuple[Task, int]] = {"server": (partial(post, content), CLIENTS)}
            for threads, derainer in ways.items():
                whole = partial(clean_picture, content, None, derainer, Options())
                tasks[f"files {threads}"] = whole, threads
                tasks[f"arrays {threads}"] = partial(derainer, pixels), threads
            times = take_turns(
                {key: partial(_repeat, task, count, n) for key, (task, n) in tasks.items()}, rounds
            )
            best = (min(times[f"{kind} {n}"] for n in ways) for kind in ("files", "arrays"))
            ratios = [f"{seconds / times['server']:.2f}" for seconds in best]
            memory = process.memory_info().rss / 2**20
            rows.append([name, f"{count / times['server']:.1f}", *ratios, f"{memory:.0f}"])
    print_table(
        ["`jddn-serve`", "Pictures a second", "Of the API with codecs", "On arrays alone", "MiB"],
        rows,
    )


if __name__ == "__main__":
    time_the_server(rounds=3)
