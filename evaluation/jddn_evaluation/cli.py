"""`jddn-eval`."""

from pathlib import Path

import click
import numpy as np

from jddn import Derainer, JddnError
from jddn.arrays import Array
from jddn.atomic import replacing, write_atomically
from jddn.cli.common import FOLDER, OUTPUT_FILE, command, progress_bar
from jddn.inference import providers
from jddn.jobs import records
from jddn.media import pictures
from jddn.media.video.containers import is_video
from jddn.models import catalog
from jddn_evaluation import reports, scoring
from jddn_evaluation.clips import as_clips
from jddn_evaluation.pairs import find_pairs
from jddn_evaluation.selection import spread

_SHEET_ROWS = 8
_SHEET_STRIDE = 5
"""Frames between a clip's rows."""
_SHEET_RECORD = records.Record(None, 0, "jddn-eval --sheet")


@command("jddn-eval Rain100L --model default --model rain100 --sheet sheet.jpg")
@click.argument("folder", metavar="DIR", type=FOLDER)
@click.option("--model", "models", metavar="NAME|FILE", multiple=True, help="Repeat to compare.")
@click.option("--results", type=FOLDER, multiple=True, help="A folder of another tool's results.")
@click.option("--provider", type=click.Choice(providers.PROVIDERS), default="auto")
@click.option("--precision", type=click.Choice(("auto", *catalog.PRECISIONS)), default="auto")
@click.option("--keep-mist", is_flag=True, help="Remove the streaks only.")
@click.option("--frames", is_flag=True, help="Each folder's pictures are the frames of a clip.")
@click.option("--rgb", is_flag=True, help="Also give PSNR and SSIM on RGB.")
@click.option("--fidelity", is_flag=True, help="Also give VIF and FSIM.")
@click.option("--json", "report", flag_value="json", help="Print each picture's scores as JSON.")
@click.option("--csv", "report", flag_value="csv", help="Print each picture's scores as CSV.")
@click.option("--sheet", type=OUTPUT_FILE, help="Write a contact sheet to this picture file.")
@click.option("--overwrite", is_flag=True, help="Let the sheet replace a file that is not ours.")
def main(
    folder: Path,
    models: tuple[str, ...],
    results: tuple[Path, ...],
    provider: str,
    precision: str,
    keep_mist: bool,
    frames: bool,
    rgb: bool,
    fidelity: bool,
    report: str | None,
    sheet: Path | None,
    overwrite: bool,
) -> None:
    """Score the input and a model's output (`default` if none is named) on the pairs in DIR."""
    pairs = find_pairs(folder, videos=True)
    if sheet:
        _check_sheet(sheet, (folder, *results), overwrite)
    methods = {
        model: scoring.model_method(Derainer(model, provider, precision), keep_mist)
        for model in models or (() if results else ("default",))
    }
    methods |= {f"{path}/": scoring.folder_method(path, pairs) for path in results}

    scores, rows = [], []
    clips = as_clips(pairs, frames)
    shown = {clip[0] for clip in spread(clips, _SHEET_ROWS)}
    with progress_bar(None if any(is_video(p.rainy) for p in pairs) else len(pairs), "pair") as bar:
        for clip in clips:
            for index, scored in enumerate(scoring.score_clip(clip, methods, rgb, fidelity)):
                scores.append((scored.name, scored.scores))
                wanted = clip[0] in shown and index % _SHEET_STRIDE == 0
                if sheet and wanted and index < _SHEET_STRIDE * (_SHEET_ROWS // len(shown)):
                    rows.append(reports.sheet_row(scored))
                bar.update()
    writers = {"json": reports.as_json, "csv": reports.as_csv}
    text = writers.get(report or "", reports.as_table)(scores)
    click.echo(text.encode(errors="replace"), nl=False)
    if sheet:
        _write_sheet(sheet, np.vstack(rows))


def _check_sheet(sheet: Path, inputs: tuple[Path, ...], overwrite: bool) -> None:
    if sheet.suffix.lower() not in pictures.FORMATS:
        raise JddnError(f"--sheet takes a picture's name, such as sheet.jpg, not {sheet}")
    if not sheet.exists() or records.find(sheet) == _SHEET_RECORD:
        return
    if any(sheet.resolve().is_relative_to(folder.resolve()) for folder in inputs):
        raise JddnError(f"{sheet} lies among the inputs, and those are never overwritten")
    if not overwrite:
        raise JddnError(f"{sheet} was not written by jddn-eval, or was edited: use --overwrite")


def _write_sheet(sheet: Path, pixels: Array) -> None:
    if sheet.exists():
        records.place_of(sheet, sheet).unlink(missing_ok=True)
    with replacing(sheet) as scratch:
        format = pictures.FORMATS[sheet.suffix.lower()]
        scratch.write_bytes(pictures.encode(pictures.Picture(pixels), format))
        write_atomically(records.place_of(sheet, scratch), _SHEET_RECORD.to_bytes())
