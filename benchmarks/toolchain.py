"""Cold start, `jddn-synth`, `jddn-eval` and a training step."""

import io
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks.inputs import SMALL, Still, dry_picture
from benchmarks.measuring import Command, Task, Timer
from benchmarks.tables import print_table
from jddn_training import cli

_COUNTS = (4, 40)
_STEPS = (2, 10)


def _train(name: str, pairs: Path, steps: int) -> None:
    """In this process, as loading PyTorch varies by more than the steps take."""
    with tempfile.TemporaryDirectory() as out, redirect_stderr(io.StringIO()):
        arguments = ["--init", name, "--data", str(pairs), "--out", out, "--steps", str(steps)]
        cli.main(arguments, standalone_mode=False)


def time_toolchain(timer: Timer, names: Sequence[str], folder: Path) -> None:
    (photos := folder / "photos").mkdir()
    for seed in range(_COUNTS[0]):
        Image.fromarray(dry_picture(*SMALL, seed)).save(photos / f"{seed}.png")
    pairs = {count: folder / f"pairs-{count}" for count in _COUNTS}
    for count, place in pairs.items():
        Command("jddn-synth", photos, "--count", count, "-o", place)()
    tiny = Still.written(folder / "tiny.jpg", (32, 32)).file

    starts: dict[str, Task] = {
        "`jddn-run --version`": Command("jddn-run", "--version"),
        **{
            f"`jddn-run --model {name}` on a 32×32 JPEG": Command("jddn-run", tiny, "--model", name)
            for name in names
        },
    }
    times = timer.take_turns(starts)
    print_table(["Cold start", "Seconds"], ([label, f"{t:.2f}"] for label, t in times.items()))

    jobs: dict[str, dict[int, Task]] = {
        "`jddn-synth`, a 481×321 pair": {
            n: Command("jddn-synth", photos, "--count", n, "-o", "pairs") for n in _COUNTS
        }
    }
    for name in names:
        jobs[f"`jddn-eval --model {name}`, a pair"] = {
            n: Command("jddn-eval", pairs[n], "--model", name) for n in _COUNTS
        }
    for name in names:
        jobs[f"`jddn-train --init {name}`, a step"] = {
            n: partial(_train, name, pairs[_COUNTS[0]], n) for n in _STEPS
        }
    _train(names[0], pairs[_COUNTS[0]], 1)  # the first run imports much
    rows = []
    for label, tasks in jobs.items():
        (few, short), (many, long) = timer.take_turns(tasks).items()
        each = (long - short) / (many - few)
        rows.append([label, f"{1000 * each:.0f}", f"{short - few * each:.1f}"])
    print_table(["The toolchain", "ms each", "Seconds once"], rows)
