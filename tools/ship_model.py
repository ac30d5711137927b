"""Make a checkpoint a shipped model: its weights alone, and its fp32, fp16 and int8 files."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from jddn.atomic import replacing
from jddn.cli.common import FOLDER, command
from jddn.models import catalog
from jddn_calibration.calibrate import calibrate
from jddn_calibration.gate import DEFAULT_MAX_LOSS
from jddn_export import cli as export
from jddn_training import checkpoint


@command("python tools/ship_model.py default runs/default/best.pt --images calibration-pairs")
@click.argument("name")
@click.argument("weights", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--images", type=FOLDER, required=True, help="Pairs from no test set.")
def main(name: str, weights: Path, images: Path) -> None:
    """NAME is a stem in manifest.toml. All four files are replaced, or none."""
    with tempfile.TemporaryDirectory() as folder:
        base = Path(folder) / name
        # Rounded to 16 bits, weights do the same and take half the room in a wheel.
        checkpoint.save(base.with_suffix(".pt"), checkpoint.load_network(weights).half().float())
        export.main(["--ckpt", str(base.with_suffix(".pt"))], standalone_mode=False)
        for precision in ("fp16", "int8"):
            converted = base.with_suffix(f".{precision}.onnx")
            calibrate(base.with_suffix(".onnx"), precision, images, converted, DEFAULT_MAX_LOSS)
        install(list(Path(folder).iterdir()), catalog.FOLDER)


def install(files: list[Path], folder: Path) -> None:
    """All are written before the first is renamed into place."""
    with ExitStack() as stack:
        for file in files:
            stack.enter_context(replacing(folder / file.name)).write_bytes(file.read_bytes())


if __name__ == "__main__":
    main()
