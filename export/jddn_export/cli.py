"""`jddn-export`."""

import re
from pathlib import Path

import click

from jddn.arrays import check_size
from jddn.atomic import write_atomically
from jddn.cli.common import OUTPUT_FILE, command, needs_extra, say
from jddn.errors import JddnError
from jddn.graph import check_replaceable
from jddn.models.catalog import find_checkpoint, is_shipped


@command("jddn-export --ckpt runs/mine/best.pt -o mine.onnx")
@click.option("--ckpt", metavar="FILE|NAME", required=True, help="A checkpoint or shipped model.")
@click.option("-o", "--output", type=OUTPUT_FILE, help="By default, the checkpoint's name + .onnx.")
@click.option("--size", metavar="HxW", help="A fixed input size, for hosts that need one.")
@click.option("--overwrite", is_flag=True, help="Replace a file that jddn-export did not write.")
def main(ckpt: str, output: Path | None, size: str | None, overwrite: bool) -> None:
    """Write a checkpoint as one ONNX file, if ONNX Runtime agrees with PyTorch on it."""
    fixed_size = _parse_size(size) if size else ()
    source = find_checkpoint(ckpt)
    output = output or (Path(ckpt) if is_shipped(ckpt) else source).with_suffix(".onnx")
    if output.suffix == ".pt" or (output.exists() and output.samefile(source)):
        raise JddnError(f"{output} would take a checkpoint's place: choose another -o")
    check_replaceable(output, "fp32", overwrite)
    with needs_extra("train"):
        from jddn_export.convert import to_onnx
        from jddn_export.margin import widen_margin
        from jddn_export.parity import TOLERANCE, largest_error
        from jddn_training.checkpoint import load_network

        network = load_network(source)
        exported = to_onnx(network, fixed_size)
    error = largest_error(network, exported.SerializeToString(), fixed_size)
    if not error <= TOLERANCE:
        raise JddnError(
            f"ONNX Runtime differs from PyTorch by {error:.1e}, above {TOLERANCE:.0e}: "
            "nothing was written"
        )
    if not fixed_size and widen_margin(exported, network):
        say(f"These weights see far, so the tile margin is widened to {network.tile_margin}.")
    model = exported.SerializeToString()
    write_atomically(output, model)
    say(f"Wrote {output} ({len(model) / 1e6:.1f} MB). Largest error against PyTorch: {error:.1e}")


def _parse_size(text: str) -> tuple[int, ...]:
    if not (match := re.fullmatch(r"([1-9]\d*)[xX×]([1-9]\d*)", text)):
        raise JddnError(f"--size takes HEIGHTxWIDTH, such as 720x1280, not {text!r}")
    size = tuple(map(int, match.groups()))
    check_size(*size)
    return size
