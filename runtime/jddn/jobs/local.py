"""Running jobs on this machine."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from jddn.cli.common import frame_counter
from jddn.derainer import Derainer
from jddn.jobs.options import Options
from jddn.jobs.outcome import Outcome
from jddn.jobs.plan import Job
from jddn.jobs.worker import work_on
from jddn.media import pictures

MEMORY_IN_FLIGHT = 1_500_000_000
"""In bytes, however many cores there are."""


def memory_for(pixels: int) -> int:
    """About how many bytes it takes to clean a picture: its copies, and the tiles."""
    return 20 * pixels + 150 * min(pixels, 4_000_000)


def run_locally(
    jobs: Sequence[Job], options: Options, derainer: Derainer | None = None
) -> Iterator[Outcome]:
    """Several pictures are in flight at once, so decoding and encoding overlap with inference."""
    photos = [job for job in jobs if not job.is_video]
    videos = [job for job in jobs if job.is_video]
    cores = os.process_cpu_count() or 1
    largest = max((_pixels(job) for job in photos), default=1)
    # One more than the cores, as one is often waiting for the disk.
    workers = max(1, min(cores + 1, len(photos), MEMORY_IN_FLIGHT // memory_for(largest)))
    # A core to each picture beats all cores on one, as no thread waits for another.
    a_core_each = workers >= cores and len(photos) >= 4 * cores and not videos
    derainer = derainer or options.open_derainer(threads=1 if a_core_each else 0)

    pool = ThreadPoolExecutor(workers)
    try:
        futures = [pool.submit(work_on, job, derainer, options) for job in photos]
        yield from (future.result() for future in as_completed(futures))
    finally:
        pool.shutdown(cancel_futures=True)
    # Videos stay on the main thread, where Ctrl-C reaches them.
    yield from (_with_frame_bar(job, derainer, options) for job in videos)


def _pixels(job: Job) -> int:
    try:
        height, width = pictures.measure(job.source)
    except Exception:
        return 1  # its worker will name the cause
    return max(1, height * width)


def _with_frame_bar(job: Job, derainer: Derainer, options: Options) -> Outcome:
    with frame_counter() as on_frame:
        return work_on(job, derainer, options, on_frame)
