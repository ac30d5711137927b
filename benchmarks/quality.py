"""The model card's scores: `python -m benchmarks.quality DATA`."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import click
import cv2
import numpy as np

from benchmarks.tables import print_table
from jddn import Derainer
from jddn.arrays import Array
from jddn.media.pictures import read_rgb
from jddn_evaluation import metrics
from jddn_evaluation.pairs import find_pairs
from jddn_training.synthesis.library import pictures_in, read_streak_layers

Case = tuple[list[str], Array, Array]
"""The rows that it counts in, the input and the reference."""

CLEAN_PHOTOS = "clean photos"
_CLEAN_CEILING = 60


def _cases(data: Path, test_sets: bool) -> Iterator[Case]:
    names = ["Rain100H", "Rain100L"] * test_sets + ["Rain800-val", "real/pairs", "haze"]
    for name in names:
        for pair in find_pairs(data / name):
            scene = [f"… {pair.name.rpartition('-')[0]}"] * (name == "real/pairs")
            yield [name, *scene], read_rgb(pair.rainy), read_rgb(pair.clean)
    layers = iter(read_streak_layers(data / "streaks")[::10])
    for pair in find_pairs(data / "haze"):
        misty, clean = read_rgb(pair.rainy), read_rgb(pair.clean)
        for _ in range(4):
            layer = cv2.resize(next(layers), misty.shape[1::-1])
            yield ["haze with streaks"], cv2.add(misty, np.dstack([layer] * 3)), clean
    for path in pictures_in(data / "photos")[::10]:
        yield [CLEAN_PHOTOS], read_rgb(path), read_rgb(path)


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", "models", multiple=True, default=("default", "rain100"))
@click.option("--precision", default="auto")
@click.option("--test-sets", is_flag=True, help="Score Rain100H/L too: for finished runs only.")
def main(data: Path, models: tuple[str, ...], precision: str, test_sets: bool) -> None:
    """Y-channel PSNR / SSIM on the sets under DATA (docs/model-card.md gives the layout)."""
    derainers = [Derainer(model, precision=precision) for model in models]
    rows: dict[str, list[list[tuple[float, float]]]] = defaultdict(list)
    for names, image, reference in _cases(data, test_sets):
        luma = metrics.channels_of(reference)
        results = map(metrics.channels_of, [image, *(derainer(image) for derainer in derainers)])
        scores = [(metrics.psnr(result, luma), metrics.ssim(result, luma)) for result in results]
        for name in names:
            rows[name].append(scores)

    def cell(name: str, scores: tuple[tuple[float, float], ...]) -> str:
        psnrs, ssims = zip(*scores, strict=True)
        if name == CLEAN_PHOTOS:
            capped = [min(_CLEAN_CEILING, psnr) for psnr in psnrs]
            return f"mean {fmean(capped):.1f}, worst {min(capped):.1f}"
        return f"{fmean(psnrs):.2f} / {fmean(ssims):.4f}"

    print_table(
        ["Set", "Input", *models],
        ([name, *(cell(name, c) for c in zip(*row, strict=True))] for name, row in rows.items()),
    )


if __name__ == "__main__":
    main()
