"""`jddn-calibrate`."""

from pathlib import Path

import click

from jddn.cli.common import FOLDER, OUTPUT_FILE, command, needs_extra
from jddn.errors import JddnError
from jddn.graph import check_replaceable
from jddn.models.catalog import find_onnx, is_shipped
from jddn_calibration.gate import DEFAULT_MAX_LOSS


@command("jddn-calibrate mine.onnx --precision int8 --images my-pairs")
@click.argument("model", metavar="MODEL.onnx")
@click.option("--precision", type=click.Choice(("int8", "fp16")), required=True)
@click.option("--images", type=FOLDER, required=True, help="Rainy pictures or clips, or pairs.")
@click.option("-o", "--output", type=OUTPUT_FILE, help="By default, MODEL.PRECISION.onnx.")
@click.option("--max-loss", type=click.FloatRange(min=0), default=DEFAULT_MAX_LOSS, help="In dB.")
@click.option("--overwrite", is_flag=True, help="Replace a file that this command did not write.")
def main(
    model: str, precision: str, images: Path, output: Path | None, max_loss: float, overwrite: bool
) -> None:
    """Convert an fp32 model to int8 or fp16, unless that loses too much on your pictures."""
    source = find_onnx(model)
    output = output or (Path(model) if is_shipped(model) else source).with_suffix(
        f".{precision}.onnx"
    )
    if output.exists() and output.samefile(source):
        raise JddnError(f"{output} is the input, which is never overwritten")
    check_replaceable(output, precision, overwrite)
    with needs_extra("train"):
        from jddn_calibration.calibrate import calibrate
    calibrate(source, precision, images, output, max_loss)
