"""The model card's scores: `python -m benchmarks.quality DATA`."""

import io
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import click
import cv2
import numpy as np
from PIL import Image

from benchmarks.oddities import oddities
from benchmarks.tables import print_table
from jddn import Derainer
from jddn.arrays import Array
from jddn.cli.common import FOLDER
from jddn.media.pictures import read_rgb
from jddn_evaluation import metrics
from jddn_evaluation.pairs import find_pairs
from jddn_evaluation.selection import spread
from jddn_training.sources.split import KEEP_ASIDE_EVERY
from jddn_training.sources.twins import twin_scene
from jddn_training.synthesis.library import pictures_in, read_streak_layers

_CEILING = 60
_VISIBLE_CHANGE = 38
_PAIRS_ENLARGED = 10


class Case(NamedTuple):
    rows: Sequence[str]
    image: Array
    reference: Array


class Group(NamedTuple):
    cases: Callable[[Path], Iterator[Case]]
    cell: Callable[[list[float], list[float]], str]
    """From a model's scores and the input's."""
    keep_mist: bool = False


def _pairs(data: Path, name: str, count: int = 1000) -> Iterator[Case]:
    for pair in spread(find_pairs(data / name), count):
        scene = [f"… {pair.name.rpartition('-')[0]}"] * (name == "real/pairs")
        yield Case([name, *scene], read_rgb(pair.rainy), read_rgb(pair.clean))


def _enlarged(picture: Array, factor: int) -> Array:
    """With the same noise on every picture of one size, as a finer sensor would add."""
    large = cv2.resize(picture, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)
    noise = 2 * np.random.default_rng(0).standard_normal(large.shape, np.float32)
    return cv2.add(large, noise, dtype=cv2.CV_8U)


def _test_sets(data: Path) -> Iterator[Case]:
    yield from _pairs(data, "Rain100H")
    for case in _pairs(data, "Rain100L"):
        yield case
        Image.fromarray(case.image).save(file := io.BytesIO(), "JPEG", quality=80)
        yield Case(["… as JPEG of quality 80"], np.asarray(Image.open(file)), case.reference)


def _rain(data: Path) -> Iterator[Case]:
    for name in ("Rain800-val", "video/ntu-val", "real/hd"):
        yield from _pairs(data, name)
    for path in pictures_in(data / "real/twins/val"):
        scene = twin_scene(read_rgb(path))
        yield Case(["real/twins/val"], scene.rainy, scene.clean)


def _sizes(data: Path) -> Iterator[Case]:
    for name in ("Rain800-val", "video/ntu-val"):
        for _, *pair in _pairs(data, name, _PAIRS_ENLARGED):
            yield Case([f"{name}, gain at 1×"], *pair)
            for factor in (2, 3, 5):
                yield Case([f"{name}, gain at {factor}×"], *(_enlarged(p, factor) for p in pair))


def _mist(data: Path) -> Iterator[Case]:
    for name in ("real/pairs", "mist/hazerd", "haze"):
        yield from _pairs(data, name)
    layers = iter(read_streak_layers(data / "streaks")[::10])
    for _, misty, clean in _pairs(data, "haze"):
        for _ in range(4):
            layer = cv2.resize(next(layers), misty.shape[1::-1])
            yield Case(["haze with streaks"], cv2.add(misty, np.dstack([layer] * 3)), clean)


def _real_fog(data: Path) -> Iterator[Case]:
    for photo in map(read_rgb, pictures_in(data / "mist/real")):
        yield Case(["mist/real"], photo, photo)


def _dry(data: Path) -> Iterator[Case]:
    photos = [read_rgb(path) for path in pictures_in(data / "photos")[::KEEP_ASIDE_EVERY]]
    for photo in photos:
        yield Case(["dry photos"], photo, photo)
        yield Case(["… enlarged 4×"], large := _enlarged(photo, 4), large)
    for kind, picture in oddities(photos):
        yield Case(["dry oddities", f"… {kind}"], picture, picture)


def _mean(scores: list[float], _: list[float]) -> str:
    return f"{fmean(scores):.2f}"


def _gain(scores: list[float], inputs: list[float]) -> str:
    return f"{fmean(scores) - fmean(inputs):.2f}"


def _changed(scores: list[float], _: list[float]) -> str:
    return f"{sum(score < _VISIBLE_CHANGE for score in scores)} of {len(scores)} changed"


def _harm(scores: list[float], inputs: list[float]) -> str:
    return f"mean {fmean(scores):.1f}, worst {min(scores):.1f}, {_changed(scores, inputs)}"


GROUPS = {
    "test": Group(_test_sets, _mean, keep_mist=True),
    "rain": Group(_rain, _mean, keep_mist=True),
    "sizes": Group(_sizes, _gain, keep_mist=True),
    "mist": Group(_mist, _mean),
    "fog": Group(_real_fog, _changed),
    "dry": Group(_dry, _harm),
}


def _rows(data: Path, group: Group, derainers: list[Derainer]) -> Iterator[list[str]]:
    scores: dict[str, list[list[float]]] = defaultdict(list)
    for rows, image, reference in group.cases(data):
        results = [image, *(derainer(image, keep_mist=group.keep_mist) for derainer in derainers)]
        found = [metrics.luma_psnr(result, reference, _CEILING) for result in results]
        for row in rows:
            scores[row].append(found)
    for row, cases in scores.items():
        inputs, *models = map(list, zip(*cases, strict=True))
        before = f"{fmean(inputs):.2f}" if min(inputs) < _CEILING else ""
        yield [row, before, *(group.cell(model, inputs) for model in models)]


@click.command()
@click.argument("data", type=FOLDER)
@click.option("--model", "models", multiple=True, default=("default",))
@click.option("--precision", default="auto")
@click.option("--only", multiple=True, type=click.Choice(list(GROUPS)[1:]), help="Repeat for more.")
@click.option("--test-sets", is_flag=True, help="Score Rain100H/L too: for finished runs only.")
def main(
    data: Path, models: tuple[str, ...], precision: str, only: tuple[str, ...], test_sets: bool
) -> None:
    """Y-channel PSNR on the sets under DATA (docs/model-card.md gives the layout)."""
    derainers = [Derainer(model, precision=precision) for model in models]
    names = ["test"] * test_sets + list(only or list(GROUPS)[1:])
    rows = (row for name in names for row in _rows(data, GROUPS[name], derainers))
    print_table(["Set", "Input", *models], rows)


if __name__ == "__main__":
    main()
