"""Quality against speed."""

from collections.abc import Mapping
from pathlib import Path
from statistics import fmean

import matplotlib
from matplotlib.figure import Figure

from benchmarks.interfaces import Model
from benchmarks.stills import API, EAGER, Row
from benchmarks.tables import print_table
from jddn.media.pictures import read_rgb
from jddn.models import catalog
from jddn_evaluation import metrics
from jddn_evaluation.pairs import find_pairs

_PRENET_SCORES = {"Rain100L": 37.65, "Rain100H": 29.50}
"""Of its authors' released weights for each set, as in docs/model-card.md."""


def _score(model: Model, folder: Path) -> float:
    derainer = model.open()
    return fmean(
        metrics.luma_psnr(derainer(read_rgb(pair.rainy), keep_mist=True), read_rgb(pair.clean))
        for pair in find_pairs(folder)
    )


def draw(times: Mapping[Row, float], precision: str, data: Path, file: Path) -> None:
    """From the times at 481×321, which is the size of these sets' pictures."""
    models = [Model(name, precision) for name in catalog.shipped_names()]
    speeds = {m.name: times[EAGER] / times[m, API] for m in models} | {"PReNet": 1}
    scores = {
        test: {m.name: _score(m, data / test) for m in models} | {"PReNet": theirs}
        for test, theirs in _PRENET_SCORES.items()
    }
    print_table(
        ["", "Speed", *scores],
        ([n, f"{s:.0f}×", *(f"{by[n]:.2f}" for by in scores.values())] for n, s in speeds.items()),
    )
    figure = Figure((8, 3), layout="constrained")
    for index, (test, by_name) in enumerate(scores.items(), 1):
        axes = figure.add_subplot(1, len(scores), index, xscale="log", title=test)
        axes.set(xlabel="Speed, against PReNet in eager PyTorch", ylabel="Y-channel PSNR, dB")
        axes.xaxis.set_major_formatter("{x:g}×")
        axes.tick_params(which="minor", bottom=False)
        axes.margins(0.14, 0.2)
        axes.grid(alpha=0.3)
        for name, score in by_name.items():
            point = speeds[name], score
            axes.plot(*point, "o", color="grey" if name == "PReNet" else "#1a5fb4")
            axes.annotate(name, point, (0, 6), textcoords="offset points", ha="center")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "jddn"}):
        figure.savefig(file, metadata={"Date": None})
