"""`jddn-synth`."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import click

from jddn.cli.common import FOLDER, OUTPUT_FOLDER, command, progress_bar, say
from jddn.errors import JddnError
from jddn_training.synthesis.dataset import backgrounds_in, write_pair, write_pictures
from jddn_training.synthesis.fixed_camera import pairs_from
from jddn_training.synthesis.library import read_streak_layers
from jddn_training.synthesis.presets import PRESETS


@command("jddn-synth dry-photos -o pairs --count 500")
@click.argument("source", metavar="CLEAN_DIR|VIDEO", type=click.Path(exists=True, path_type=Path))
@click.option("-o", "--output", type=OUTPUT_FOLDER, required=True, help="A new or empty folder.")
@click.option("--count", type=click.IntRange(min=1), help="How many pairs.")
@click.option("--fixed-camera", is_flag=True, help="The footage has rain: find its clean frames.")
@click.option("--preset", type=click.Choice(list(PRESETS)), default="mixed")
@click.option("--seed", type=click.IntRange(min=0), default=0)
@click.option("--streaks", type=FOLDER, help="Streak layers, grey on black, to draw on as well.")
@click.option("--depth", type=FOLDER, help="Depth maps named as the photos; brighter is farther.")
@click.option("--disparity", type=FOLDER, help="The same, but brighter is nearer.")
def main(
    source: Path,
    output: Path,
    count: int | None,
    fixed_camera: bool,
    preset: str,
    seed: int,
    streaks: Path | None,
    depth: Path | None,
    disparity: Path | None,
) -> None:
    """Render rain and mist on clean photos or video, as pairs for jddn-train and jddn-eval."""
    if depth and disparity:
        raise JddnError("give --depth or --disparity, not both")
    if output.exists() and any(output.iterdir()):
        raise JddnError(f"{output} is not empty: choose a new folder")
    if fixed_camera:
        _write_own_rain(source, output, count)
        return
    if count is None:
        raise click.UsageError("give --count, or --fixed-camera")
    layers = read_streak_layers(streaks)
    numbered = enumerate(backgrounds_in(source, depth or disparity, bool(disparity), count), 1)
    workers = min((os.process_cpu_count() or 1), 8)
    with ThreadPoolExecutor(workers) as pool, progress_bar(count, "pair") as bar:
        # A few at a time, so that a video's frames do not pile up.
        while some := list(islice(numbered, 8 * workers)):
            for _ in pool.map(
                lambda n: write_pair(output, n[0], n[1], PRESETS[preset], layers, seed), some
            ):
                bar.update()
    say(f"Wrote {count} pairs to {output}")


def _write_own_rain(source: Path, output: Path, most: int | None) -> None:
    written = 0
    with progress_bar(most, "pair") as bar:
        for name, scene in islice(pairs_from(source), most):
            write_pictures(output, name, {"clean": scene.clean, "rainy": scene.rainy})
            written += 1
            bar.update()
    say(f"Wrote {written} pairs to {output}")
