"""Running jobs on a Ray cluster whose machines see the same files under the same paths."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import ray

from jddn import environment
from jddn.derainer import Derainer
from jddn.errors import JddnError, first_line
from jddn.inference import providers
from jddn.jobs.options import Options
from jddn.jobs.outcome import Outcome
from jddn.jobs.plan import Job
from jddn.jobs.worker import work_on
from jddn.models import catalog

_RETRIES = 3


class JddnWorker:
    """One session. Ray starts it again if it dies, and a job is safe to run twice."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._derainer: Derainer | None = None

    def work_on(self, job: Job) -> Outcome:
        self._derainer = self._derainer or self._options.open_derainer(threads=1)
        return work_on(job, self._derainer, self._options)


def run_on_cluster(jobs: Sequence[Job], options: Options, address: str) -> Iterator[Outcome]:
    if not catalog.is_shipped(options.model):
        options = replace(options, model=str(catalog.find_onnx(options.model).absolute()))
    try:
        with environment.variable("RAY_USAGE_STATS_ENABLED", "0"):  # for a head that we start
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise JddnError(f"cannot reach Ray at {address}: {first_line(error)}") from error
    try:
        yield from _share_out([_with_absolute_paths(job) for job in jobs], options)
    finally:
        ray.shutdown()


def _with_absolute_paths(job: Job) -> Job:
    outputs: dict[str, Path] = {view: path.absolute() for view, path in job.outputs.items()}
    return replace(job, source=job.source.absolute(), outputs=outputs)


def _usable_gpus(listed: int, options: Options) -> int:
    """Ray counts GPUs that ONNX Runtime may be unable to use, so one of them is tried."""
    if options.provider == "cpu":
        return 0
    reason: str | None = "the cluster has no GPU"
    if listed:  # Ray shows a worker its own GPU as device 0
        probe: Any = ray.remote(providers.why_no_cuda).options(num_gpus=1)
        try:
            reason = ray.get(probe.remote(0))
        except ray.exceptions.RayError as error:
            reason = first_line(error)
    if reason is None:
        return listed
    providers.fall_back(options.provider, options.fallback, reason)
    return 0


def _share_out(jobs: list[Job], options: Options) -> Iterator[Outcome]:
    resources = ray.cluster_resources()
    gpus = _usable_gpus(int(resources.get("GPU", 0)), options)
    options = replace(options, device=0) if gpus else replace(options, provider="cpu")
    remote: Any = ray.remote(JddnWorker).options(
        num_cpus=1, num_gpus=int(gpus > 0), max_restarts=-1, max_task_retries=_RETRIES
    )
    waiting = deque(jobs)
    count = min(len(jobs), gpus or max(1, int(resources.get("CPU", 0))))
    # A worker gets a job once it has answered, so none waits behind a worker that has no room.
    workers = [remote.remote(options) for _ in range(count)]
    asked: dict[Any, tuple[Any, Job | None]] = {
        w.__ray_ready__.remote(): (w, None) for w in workers
    }
    while waiting or any(job for _, job in asked.values()):
        (answer,), _ = ray.wait(list(asked))
        worker, job = asked.pop(answer)
        if waiting:
            following = waiting.popleft()
            asked[worker.work_on.remote(following)] = worker, following
        if job:
            yield _outcome(answer, job)


def _outcome(answer: Any, job: Job) -> Outcome:
    try:
        outcome: Outcome = ray.get(answer)
    except ray.exceptions.RayTaskError as error:
        raise JddnError(f"on a Ray worker: {first_line(error.cause)}") from error
    except ray.exceptions.RayError as error:
        cause = f"its workers kept dying ({first_line(error)})"
        return Outcome("failed", str(job.source), error=cause)
    return outcome
