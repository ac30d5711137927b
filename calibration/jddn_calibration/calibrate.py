"""One calibration, from the choice of pictures to the written file."""

from pathlib import Path

import onnx_ir as ir

from jddn import Derainer, JddnError
from jddn.atomic import replacing
from jddn.cli.common import say
from jddn.graph import read_info
from jddn_calibration import convert, gate
from jddn_calibration.examples import batches_of, examples_in


def calibrate(source: Path, precision: str, folder: Path, output: Path, max_loss: float) -> None:
    before = Derainer(source)
    info = read_info(source.read_bytes())
    if info.precision != "fp32":
        raise JddnError(f"{source} is {info.precision} already: start from the fp32 file")
    examples = examples_in(folder, bool(info.neighbours))
    for_ranges, for_judging = examples[::2], examples[1::2] or examples
    model = ir.load(source)
    if precision == "int8":
        converted = convert.to_int8(model, info, batches_of(for_ranges, info))
    else:
        converted = convert.to_fp16(model, info)

    with replacing(output) as scratch:
        scratch.write_bytes(converted)
        result = gate.compare(before, Derainer(scratch), for_judging)
        count = sum(len(example.rainy) for example in for_judging)
        say(f"{f'{count} pictures':<18}{'fp32':>9}{precision:>9}")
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
