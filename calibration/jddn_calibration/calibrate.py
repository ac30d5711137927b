"""One calibration, from the choice of pictures to the written file."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import onnx

from jddn import Derainer, JddnError
from jddn.arrays import Array, to_tensor
from jddn.atomic import replacing
from jddn.cli.common import say
from jddn.graph import read_info
from jddn.inference import tiles
from jddn.media import pictures
from jddn.models.contract import ModelInfo
from jddn_calibration import convert, gate
from jddn_evaluation.pairs import find_pairs, has_pairs, list_pictures
from jddn_evaluation.selection import middle, spread

_MOST_PICTURES = 96
_CALIBRATION_SIDE = 256
_BATCH = 4
"""Ranges are the batches' mean extremes. Smaller ones clip heavy rain; larger ones waste levels."""


def calibrate(source: Path, precision: str, folder: Path, output: Path, max_loss: float) -> None:
    before = Derainer(source)
    info = read_info(source.read_bytes())
    if info.precision != "fp32":
        raise JddnError(f"{source} is {info.precision} already: start from the fp32 file")
    examples = spread(_examples_in(folder), _MOST_PICTURES)
    for_ranges, for_judging = examples[::2], examples[1::2] or examples
    model = onnx.load(source)
    if precision == "int8":
        converted = convert.to_int8(model, info, _tensors(for_ranges, info))
    else:
        converted = convert.to_fp16(model, info)

    with replacing(output) as scratch:
        scratch.write_bytes(converted)
        result = gate.compare(before, Derainer(scratch), for_judging)
        say(f"{f'{len(for_judging)} pictures':<18}{'fp32':>9}{precision:>9}")
        rows = {
            "PSNR (Y), dB": result.psnr,
            f"time on {result.provider}, ms": result.milliseconds,
            "size, MB": (source.stat().st_size / 1e6, len(converted) / 1e6),
        }
        for name, figures in rows.items():
            if figures:
                say(f"{name:<18}{figures[0]:9.2f}{figures[1]:9.2f}")
        say(f"The two agree to {result.agreement:.1f} dB.")
        loses = "loses" if result.psnr else "would lose a 30 dB result"
        if not result.loss <= max_loss:
            raise JddnError(
                f"{precision} {loses} {result.loss:.2f} dB, more than --max-loss {max_loss:g}: "
                "nothing was written"
            )
    say(f"Wrote {output}, which {loses} {result.loss:.2f} dB.")


def _examples_in(folder: Path) -> list[gate.Example]:
    if has_pairs(folder):
        return [gate.Example(pair.rainy, pair.clean) for pair in find_pairs(folder)]
    if not (paths := list_pictures(folder)):
        raise JddnError(f"there are no pictures in {folder}")
    return [gate.Example(path, None) for path in paths]


def _tensors(examples: Sequence[gate.Example], info: ModelInfo) -> Iterator[Array]:
    height, width = info.fixed_size or (_CALIBRATION_SIDE, _CALIBRATION_SIDE)
    batches = math.ceil(len(examples) / (1 if info.fixed_size else _BATCH))
    for first in range(batches):
        parts = (
            middle(pictures.read_rgb(e.rainy), height, width) for e in examples[first::batches]
        )
        yield np.concatenate([to_tensor(tiles.padded(part, height, width)) for part in parts])
