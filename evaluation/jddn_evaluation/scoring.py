"""Scoring models, and other tools' results, on a set of pairs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jddn import Derainer, JddnError
from jddn.arrays import Array
from jddn.media import pictures
from jddn.media.video.containers import is_video
from jddn_evaluation import fidelity, metrics
from jddn_evaluation.clips import Clip, in_step, read_clip
from jddn_evaluation.pairs import Pair, named_pictures

INPUT = "input"
type Method = Callable[[Clip], Iterator[Array]]
"""From a clip, which may be one pair of pictures, to its results."""


@dataclass(frozen=True)
class Scored:
    name: str
    clean: Array
    results: dict[str, Array]
    scores: dict[str, dict[str, float]]
    """By method, then by metric."""


def _rainy(clip: Clip) -> Iterator[Array]:
    return read_clip(pair.rainy for pair in clip)


def model_method(derainer: Derainer, keep_mist: bool) -> Method:
    def results(clip: Clip) -> Iterator[Array]:
        if len(clip) > 1 or is_video(clip[0].rainy):
            return derainer.frames(_rainy(clip), keep_mist=keep_mist)
        return (derainer(picture, keep_mist=keep_mist) for picture in _rainy(clip))

    return results


def folder_method(folder: Path, pairs: Sequence[Pair]) -> Method:
    """Another tool's results, named as the rainy files are."""
    found: dict[str, list[Path]] = {}
    for name, path in named_pictures(folder, videos=True):
        found.setdefault(name, []).append(path)
    for pair in pairs:
        if len(matches := found.get(pair.name, [])) != 1:
            raise JddnError(f"{folder} has {len(matches) or 'no'} results for {pair.rainy}")
        if len({pictures.measure(p) for p in (*matches, pair.rainy) if not is_video(p)}) > 1:
            raise JddnError(f"{matches[0]} differs in size from {pair.rainy}")
    return lambda clip: read_clip(found[pair.name][0] for pair in clip)


def score_clip(
    clip: Clip, methods: dict[str, Method], rgb: bool, with_fidelity: bool
) -> Iterator[Scored]:
    methods = {INPUT: _rainy} | methods
    first = clip[0]
    streams = [read_clip(pair.clean for pair in clip), *(each(clip) for each in methods.values())]
    for index, (clean, *frames) in enumerate(in_step(first.rainy, *streams)):
        results = dict(zip(methods, frames, strict=True))
        scores = {
            name: _score(result, clean, rgb, with_fidelity) for name, result in results.items()
        }
        name = f"{first.name}/{index}" if is_video(first.rainy) else clip[index].name
        yield Scored(name, clean, results, scores)


def _score(result: Array, clean: Array, rgb: bool, with_fidelity: bool) -> dict[str, float]:
    luma = metrics.channels_of(result), metrics.channels_of(clean)
    scores = {"psnr": metrics.psnr(*luma), "ssim": metrics.ssim(*luma)}
    if rgb:
        colour = metrics.channels_of(result, rgb=True), metrics.channels_of(clean, rgb=True)
        scores |= {"psnr_rgb": metrics.psnr(*colour), "ssim_rgb": metrics.ssim(*colour)}
    if with_fidelity:
        scores |= {"vif": fidelity.vif(*luma), "fsim": fidelity.fsim(*luma)}
    return scores
