"""Scoring models, and other tools' results, on a set of pairs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jddn import Derainer, JddnError
from jddn.arrays import Array
from jddn.media import pictures
from jddn_evaluation import fidelity, metrics
from jddn_evaluation.pairs import Pair, named_pictures

INPUT = "input"
Method = Callable[[Pair, Array], Array]
"""From a pair and its rainy picture to the result."""


@dataclass(frozen=True)
class Scored:
    pair: Pair
    clean: Array
    results: dict[str, Array]
    scores: dict[str, dict[str, float]]
    """By method, then by metric."""


def model_method(derainer: Derainer, keep_mist: bool) -> Method:
    return lambda _, rainy: derainer(rainy, keep_mist=keep_mist)


def folder_method(folder: Path, pairs: Sequence[Pair]) -> Method:
    """Another tool's results, named as the rainy pictures are."""
    found: dict[str, list[Path]] = {}
    for name, path in named_pictures(folder):
        found.setdefault(name, []).append(path)
    for pair in pairs:
        if len(matches := found.get(pair.name, [])) != 1:
            raise JddnError(f"{folder} has {len(matches) or 'no'} results for {pair.rainy}")
        if pictures.measure(matches[0]) != pictures.measure(pair.rainy):
            raise JddnError(f"{matches[0]} differs in size from {pair.rainy}")
    return lambda pair, _: pictures.read_rgb(found[pair.name][0])


def score_pairs(
    pairs: Sequence[Pair], methods: dict[str, Method], rgb: bool, with_fidelity: bool
) -> Iterator[Scored]:
    for pair in pairs:
        rainy, clean = pictures.read_rgb(pair.rainy), pictures.read_rgb(pair.clean)
        results = {INPUT: rainy} | {name: method(pair, rainy) for name, method in methods.items()}
        scores = {
            name: _score(result, clean, rgb, with_fidelity) for name, result in results.items()
        }
        yield Scored(pair, clean, results, scores)


def _score(result: Array, clean: Array, rgb: bool, with_fidelity: bool) -> dict[str, float]:
    luma = metrics.channels_of(result), metrics.channels_of(clean)
    scores = {"psnr": metrics.psnr(*luma), "ssim": metrics.ssim(*luma)}
    if rgb:
        colour = metrics.channels_of(result, rgb=True), metrics.channels_of(clean, rgb=True)
        scores |= {"psnr_rgb": metrics.psnr(*colour), "ssim_rgb": metrics.ssim(*colour)}
    if with_fidelity:
        scores |= {"vif": fidelity.vif(*luma), "fsim": fidelity.fsim(*luma)}
    return scores
