"""The scores in docs/temporal.md: `python -m benchmarks.video_quality DATA`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from statistics import fmean

import click
import numpy as np

from benchmarks.tables import print_table
from jddn import Derainer
from jddn.arrays import Array
from jddn_evaluation import metrics
from jddn_evaluation.clips import read_clip
from jddn_evaluation.pairs import list_pictures

type Method = Callable[[Sequence[Array]], Iterable[Array]]

_DRY_CEILING = 60
_YARD_STILL = slice(0, 60)
_DRY_FRAMES = 70


def _psnr(results: Iterable[Array], references: Iterable[Array]) -> str:
    pairs = zip(results, references, strict=True)
    return f"{fmean(metrics.luma_psnr(*pair, _DRY_CEILING) for pair in pairs):.2f}"


def _flicker(results: Sequence[Array], references: Sequence[Array]) -> str:
    """The RMS change of the error from frame to frame, in levels of Y."""
    pairs = zip(results, references, strict=True)
    errors = [metrics.channels_of(result) - metrics.channels_of(clean) for result, clean in pairs]
    return f"{np.sqrt(np.square(np.diff(errors, axis=0)).mean()):.2f}"


def _scores(data: Path, method: Method) -> Iterator[tuple[str, str]]:
    rainy, clean = (
        list(read_clip(list_pictures(data / "video/ntu-val" / side))) for side in ("rainy", "clean")
    )
    results = list(method(rainy))
    yield "`video/ntu-val`", _psnr(results, clean)
    yield "… flicker", _flicker(results, clean)
    twice = np.repeat(range(len(rainy)), 2)
    doubled = method([rainy[n] for n in twice])
    yield "… every frame doubled", _psnr(doubled, (clean[n] for n in twice))

    # Shots of four frames, of which every other is mirrored.
    spliced, truth = (
        [frame[:, :: 1 - n // 4 % 2 * 2] for n, frame in enumerate(clip)] for clip in (rainy, clean)
    )
    results = list(method(spliced))
    yield "… first frame after a cut", _psnr(results[::4], truth[::4])
    yield "… last frame before a cut", _psnr(results[3::4], truth[3::4])
    yield "… every sixth frame only", _psnr(method(rainy[::6]), clean[::6])

    yard = list(islice(read_clip([data / "real/yard.mp4"]), _YARD_STILL.start, _YARD_STILL.stop))
    median = [np.median(yard, 0).round().astype(np.uint8)] * len(yard)
    results = list(method(yard))
    yield "`real/yard.mp4`, against its median", _psnr(results, median)
    yield "… flicker", _flicker(results, median)

    for name in ("road", "tennis"):
        dry = list(islice(read_clip([data / f"video/dry/{name}.mp4"]), _DRY_FRAMES))
        yield f"`video/dry/{name}`, against itself", _psnr(method(dry), dry)


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", "models", multiple=True, default=("default", "fast"))
@click.option("--still", "stills", multiple=True, default=("default",), help="Frame by frame.")
@click.option("--precision", default="auto")
@click.option("--keep-mist", is_flag=True)
def main(
    data: Path, models: tuple[str, ...], stills: tuple[str, ...], precision: str, keep_mist: bool
) -> None:
    """Y-channel PSNR on the clips under DATA (docs/model-card.md gives the layout)."""

    def method(model: str, as_video: bool) -> Method:
        derainer = Derainer(model, precision=precision)
        if as_video:
            return lambda frames: derainer.frames(frames, keep_mist=keep_mist)
        return lambda frames: (derainer(frame, keep_mist=keep_mist) for frame in frames)

    methods: dict[str, Method] = {"Input": iter}
    methods |= {f"`{model}`, frame by frame": method(model, False) for model in stills if model}
    methods |= {f"`{model}`": method(model, True) for model in models}
    rows = zip(*(_scores(data, each) for each in methods.values()), strict=True)
    print_table(["", *methods], ([row[0][0], *(score for _, score in row)] for row in rows))


if __name__ == "__main__":
    main()
