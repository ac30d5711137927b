"""Video through the command and the API, beside the bare files."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from benchmarks.inputs import FULL_HD, HD, rainy_frames, write_clip
from benchmarks.interfaces import Model, bare_task
from benchmarks.measuring import Command, Task, Timer
from benchmarks.tables import cell, print_table
from jddn import Derainer
from jddn.arrays import Array
from jddn.models import catalog

CLIPS = {"720p": (HD, 70), "1080p": (FULL_HD, 24), "4K": ((2160, 3840), 10)}
"""Size and frames."""
_START = 2
"""Frames in the clip that stands for start-up. A shot's first goes to the still model."""

type Row = tuple[Model, str]


def _through_api(derainer: Derainer, frames: list[Array]) -> None:
    deque(derainer.frames(frames), 0)


def time_video(timer: Timer, models: Sequence[Model], beside: Model, folder: Path) -> None:
    """`beside` is a still model, whose bare file is the yardstick."""
    rates: dict[Row, dict[str, float]] = {}
    peaks: dict[Model, dict[str, float]] = {}
    for label, (size, count) in CLIPS.items():
        frames = list(rainy_frames(*size, _START + count))
        clips = {n: write_clip(folder / f"{n}.mp4", frames[:n]) for n in (_START, len(frames))}
        tasks: dict[tuple[Row, int], Task] = {}
        commands = {}
        for model in (m for m in models if size == HD or m.precision != "fp32"):
            for n, clip in clips.items():
                commands[model] = Command("jddn-run", clip, *model.options)
                tasks[(model, "command"), n] = commands[model]
                if size == HD and model.precision != "fp32":
                    tasks[(model, "API"), n] = partial(_through_api, model.open(), frames[:n])
            if size <= FULL_HD:
                temporal = Model(catalog.video_weights(model.name) or model.name, model.precision)
                tasks[(model, "bare temporal file"), 1] = bare_task(temporal.read(), frames[0])
        if size == HD:
            tasks[(beside, "bare still file"), 1] = bare_task(beside.read(), frames[0])
        times = timer.take_turns(tasks)
        for (row, n), seconds in times.items():
            if n != _START:
                rate = 1 / seconds if n == 1 else count / (seconds - times[row, _START])
                rates.setdefault(row, {})[label] = rate
        for model, command in commands.items():
            peaks.setdefault(model, {})[label] = command.peak

    yardstick = rates[beside, "bare still file"]["720p"]
    print_table(
        ["Frames a second", "Through", *CLIPS, "720p, against the bare still file"],
        (
            [
                *map(str, row),
                *(cell(rate.get(label), ".1f") for label in CLIPS),
                f"{rate['720p'] / yardstick:.2f}×",
            ]
            for row, rate in sorted(rates.items(), key=lambda item: item[0][1].lower())
        ),
    )
    print_table(
        ["`jddn-run` on video, peak MiB", *CLIPS],
        ([str(m), *(cell(peak.get(label), ".0f") for label in CLIPS)] for m, peak in peaks.items()),
    )
