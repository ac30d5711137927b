"""`jddn-run` on files, beside the bare ONNX file on as many pixels."""

import shutil
import subprocess
import sysconfig
from functools import partial
from pathlib import Path

import av
import numpy as np
from PIL import Image

from benchmarks.inference import SMALL, bare
from benchmarks.measuring import peak_mebibytes, rainy_picture, take_turns
from benchmarks.tables import print_table
from jddn import Derainer, model_path

COUNT = 100
HD = (720, 1280)


def _command(source: Path) -> list[str]:
    """A clip is named after the model that cleans it."""
    model = source.stem if source.is_file() else "default"
    output = source.parent / "out"
    shutil.rmtree(output, ignore_errors=True)
    script = Path(sysconfig.get_path("scripts")) / "jddn-run"
    return [str(script), str(source), "-o", str(output), "--model", model]


def _run(source: Path) -> None:
    subprocess.run(_command(source), check=True, stderr=subprocess.DEVNULL)


def _write_pictures(folder: Path, suffix: str, size: tuple[int, int], count: int) -> Path:
    folder.mkdir()
    pictures = [Image.fromarray(rainy_picture(*size, seed)) for seed in range(min(count, 5))]
    for n in range(count):
        path = folder / f"{n}{suffix}"
        if n < len(pictures):
            pictures[n].save(path, quality=90)
        else:
            shutil.copy(folder / f"{n % len(pictures)}{suffix}", path)
    return folder


def _write_video(path: Path) -> Path:
    scene = rainy_picture(*HD)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "veryfast"})
        stream.height, stream.width = HD
        for n in range(COUNT):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(scene, 3 * n, 1))))
        container.mux(stream.encode())
    return path


def time_the_command(rounds: int, folder: Path) -> None:
    one = "one 481×321 JPEG, from a cold start"
    jobs = {
        one: (_write_pictures(folder / "one", ".jpg", SMALL, 1), None),
        f"{COUNT} 481×321 JPEGs": (_write_pictures(folder / "jpg", ".jpg", SMALL, COUNT), SMALL),
        f"{COUNT} 481×321 PNGs": (_write_pictures(folder / "png", ".png", SMALL, COUNT), SMALL),
        f"{COUNT} 720p JPEGs": (_write_pictures(folder / "hd", ".jpg", HD, COUNT), HD),
        **{
            f"{COUNT} frames of 720p H.264, `{model}`": (_write_video(folder / f"{model}.mp4"), HD)
            for model in ("default", "fast")
        },
        "one 24 MP JPEG": (_write_pictures(folder / "large", ".jpg", (4000, 6000), 1), None),
    }
    runner = bare(model_path(precision=Derainer().precision).read_bytes())
    times = take_turns(
        {name: partial(_run, source) for name, (source, _) in jobs.items()}
        | {str(size): runner(rainy_picture(*size)) for size in (SMALL, HD)},
        rounds,
    )

    def row(name: str, source: Path, size: tuple[int, int] | None) -> list[str]:
        # The one-picture run stands for start-up, and takes one picture's time with it.
        start_up = times[one] - times[str(SMALL)]
        ratio = f"{(times[name] - start_up) / (COUNT * times[str(size)]):.2f}×" if size else ""
        return [name, f"{times[name]:.2f}", ratio, f"{peak_mebibytes(_command(source)):.0f}"]

    print_table(
        ["`jddn-run`", "Seconds", "Of bare inference, start-up aside", "Peak MiB"],
        [row(name, *job) for name, job in jobs.items()],
    )
