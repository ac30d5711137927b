"""Runs the benchmark, and prints the tables of docs/speed.md."""

import logging
import tempfile
import time
from pathlib import Path

import click

from benchmarks import plot
from benchmarks.interfaces import Model
from benchmarks.measuring import Timer, keep_freed_memory
from benchmarks.published import compare_published_jddn
from benchmarks.stills import INTERFACES, time_stills
from benchmarks.throughput import time_throughput
from benchmarks.toolchain import time_toolchain
from benchmarks.video import time_video
from jddn.cli.common import FOLDER, OUTPUT_FILE, say
from jddn.inference import providers

_USUAL_PARTS = ("stills", "video", "throughput", "toolchain")
_NAMES = ("default", "fast")


@click.command(context_settings={"show_default": True})
@click.argument("parts", nargs=-1, type=click.Choice((*_USUAL_PARTS, "published")))
@click.option(
    "--beside",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A further still model's ONNX file, to give ratios against.",
)
@click.option("--without", type=click.Choice(INTERFACES), multiple=True, help="For stills.")
@click.option("--data", type=FOLDER, help="Draw the plot, from the Rain100H and Rain100L in here.")
@click.option("--plot", "plot_file", type=OUTPUT_FILE, default="docs/speed.svg")
@click.option("--rounds", type=click.IntRange(min=1), default=3, help="Turns for each task.")
@click.option("--longest", type=click.IntRange(min=1), default=24, help="Seconds for one still.")
@click.option("--plain-malloc", is_flag=True, help="Let glibc return freed memory, as it would.")
def main(
    parts: tuple[str, ...],
    beside: Path | None,
    without: tuple[str, ...],
    data: Path | None,
    plot_file: Path,
    rounds: int,
    longest: int,
    plain_malloc: bool,
) -> None:
    """Time JDDN on this machine, which should be otherwise idle. By default, all but published."""
    parts = parts or _USUAL_PARTS
    if data and ("stills" not in parts or "api" in without):
        raise click.UsageError("the plot needs the API's times from the part stills")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    if not plain_malloc:
        keep_freed_memory()
    timer, provider = Timer(rounds, longest), providers.choose("auto")
    usual = [Model(name, provider.precision) for name in _NAMES]
    models = usual + [Model(name, "fp32") for name in _NAMES]
    further = Model.of_file(beside) if beside else None
    for part in parts:
        started = time.monotonic()
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            match part:
                case "stills":
                    times = time_stills(timer, models, further, {*INTERFACES} - {*without}, folder)
                case "video":
                    time_video(timer, models, further or usual[0], folder)
                case "throughput":
                    time_throughput(timer, usual, folder)
                case "toolchain":
                    time_toolchain(timer, _NAMES, folder)
                case "published":
                    compare_published_jddn(timer, folder)
        say(f"{part} took {time.monotonic() - started:.0f} s on {provider.name}")
    if data:
        plot.draw(times, provider.precision, data, plot_file)


if __name__ == "__main__":
    main()
