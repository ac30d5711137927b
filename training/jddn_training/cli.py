"""`jddn-train`."""

import json
import time
from pathlib import Path
from typing import Any

import click

from jddn.cli.common import FOLDER, OUTPUT_FOLDER, command, needs_extra
from jddn.errors import JddnError

_POSITIVE = click.FloatRange(min=0, min_open=True)


@command("jddn-train --init default --data my-pairs --out runs/mine --minutes 10")
@click.option("--arch", metavar="NAME", help="jddn-fast (default), jddn, smrnet or smrnet-veil.")
@click.option("--data", type=FOLDER, required=True, help="Pairs, or the folders a recipe names.")
@click.option("--out", type=OUTPUT_FOLDER, required=True, help="For checkpoints and logs.")
@click.option("--recipe", metavar="NAME|FILE", help="By default, the architecture's own.")
@click.option("--init", metavar="NAME|FILE", help="A shipped model or checkpoint to fine-tune.")
@click.option("--teacher", metavar="NAME|FILE", help="A shipped model or checkpoint to shrink.")
@click.option("--epochs", type=_POSITIVE, help="Budget, in patches per training picture.")
@click.option("--minutes", type=_POSITIVE, help="Budget, in time.")
@click.option("--steps", type=click.IntRange(min=1), help="Budget, in steps.")
@click.option("--set", "settings", metavar="KEY=JSON", multiple=True, help="A network setting.")
@click.option(
    "--workers", type=click.IntRange(min=0), help="Loader processes. By default, only for a GPU."
)
def main(
    arch: str | None,
    data: Path,
    out: Path,
    recipe: str | None,
    init: str | None,
    teacher: str | None,
    settings: tuple[str, ...],
    workers: int | None,
    **budgets: float | None,
) -> None:
    """Train a network, writing best.pt and last.pt. The same command resumes a stopped run."""
    started = time.monotonic()
    budget = {unit: amount for unit, amount in budgets.items() if amount is not None}
    if len(budget) > 1:
        raise JddnError("give only one of --epochs, --minutes and --steps")
    with needs_extra("train"):
        from jddn_training import run
    planned = run.plan(arch, recipe, budget, dict(map(_setting, settings)), init, teacher)
    if not run.train(planned, data, out, init, started, workers):
        raise SystemExit(130)


def _setting(text: str) -> tuple[str, Any]:
    key, _, value = text.partition("=")
    try:
        return key, json.loads(value)
    except ValueError as error:
        raise JddnError(f"--set takes KEY=JSON, such as lstm=false, not {text!r}") from error
