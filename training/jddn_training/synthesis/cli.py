"""`jddn-synth`."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import click

from jddn.cli.common import FOLDER, OUTPUT_FOLDER, command, progress_bar, say
from jddn.errors import JddnError
from jddn_training.synthesis.dataset import backgrounds_in, write_pair
from jddn_training.synthesis.library import read_streak_layers
from jddn_training.synthesis.presets import PRESETS


@command("jddn-synth dry-photos -o pairs --count 500")
@click.argument("source", metavar="CLEAN_DIR|VIDEO", type=click.Path(exists=True, path_type=Path))
@click.option("-o", "--output", type=OUTPUT_FOLDER, required=True, help="A new or empty folder.")
@click.option("--count", type=click.IntRange(min=1), required=True, help="How many pairs.")
@click.option("--preset", type=click.Choice(list(PRESETS)), default="mixed")
@click.option("--seed", type=click.IntRange(min=0), default=0)
@click.option("--streaks", type=FOLDER, help="Streak layers, grey on black, to draw on as well.")
@click.option("--depth", type=FOLDER, help="Depth maps named as the photos; brighter is farther.")
@click.option("--disparity", type=FOLDER, help="The same, but brighter is nearer.")
def main(
    source: Path,
    output: Path,
    count: int,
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
