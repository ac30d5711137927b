"""`jddn-eval`."""

from pathlib import Path

import click
import numpy as np

from jddn import Derainer, JddnError
from jddn.atomic import write_atomically
from jddn.cli.common import FOLDER, OUTPUT_FILE, command, progress_bar
from jddn.inference import providers
from jddn.media import pictures
from jddn.models import catalog
from jddn_evaluation import reports, scoring
from jddn_evaluation.pairs import find_pairs
from jddn_evaluation.selection import spread

_SHEET_ROWS = 8


@command("jddn-eval Rain100L --model default --model rain100 --sheet sheet.jpg")
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option("--model", "models", metavar="NAME|FILE", multiple=True, help="Repeat to compare.")
@click.option("--results", type=FOLDER, multiple=True, help="A folder of another tool's results.")
@click.option("--provider", type=click.Choice(providers.PROVIDERS), default="auto")
@click.option("--precision", type=click.Choice(("auto", *catalog.PRECISIONS)), default="auto")
@click.option("--keep-mist", is_flag=True, help="Remove the streaks only.")
@click.option("--rgb", is_flag=True, help="Also give PSNR and SSIM on RGB.")
@click.option("--fidelity", is_flag=True, help="Also give VIF and FSIM.")
@click.option("--json", "report", flag_value="json", help="Print each picture's scores as JSON.")
@click.option("--csv", "report", flag_value="csv", help="Print each picture's scores as CSV.")
@click.option("--sheet", type=OUTPUT_FILE, help="Write a contact sheet to this picture file.")
def main(
    folder: Path,
    models: tuple[str, ...],
    results: tuple[Path, ...],
    provider: str,
    precision: str,
    keep_mist: bool,
    rgb: bool,
    fidelity: bool,
    report: str | None,
    sheet: Path | None,
) -> None:
    """Score the input and a model's output (`default` if none is named) on the pairs in DIR."""
    pairs = find_pairs(folder)
    if sheet and sheet.suffix.lower() not in pictures.FORMATS:
        raise JddnError(f"--sheet takes a picture's name, such as sheet.jpg, not {sheet}")
    if (
        sheet
        and sheet.exists()
        and any(sheet.resolve().is_relative_to(source.resolve()) for source in (folder, *results))
    ):
        raise JddnError(f"{sheet} lies among the inputs, and those are never overwritten")
    methods = {
        model: scoring.model_method(Derainer(model, provider, precision), keep_mist)
        for model in models or (() if results else ("default",))
    }
    methods |= {f"{path}/": scoring.folder_method(path, pairs) for path in results}

    scores, rows = [], []
    shown = set(spread(pairs, _SHEET_ROWS))
    with progress_bar(len(pairs), "pair") as bar:
        for scored in scoring.score_pairs(pairs, methods, rgb, fidelity):
            scores.append((scored.pair.name, scored.scores))
            if sheet and scored.pair in shown:
                rows.append(reports.sheet_row(scored))
            bar.update()
    writers = {"json": reports.as_json, "csv": reports.as_csv}
    text = writers.get(report or "", reports.as_table)(scores)
    click.echo(text.encode(errors="replace"), nl=False)
    if sheet:
        format = pictures.FORMATS[sheet.suffix.lower()]
        write_atomically(sheet, pictures.encode(pictures.Picture(np.vstack(rows)), format))
