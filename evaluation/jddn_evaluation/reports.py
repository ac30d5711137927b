"""Scores as a table, JSON or CSV, and results as a contact sheet."""

import csv
import io
import json
from statistics import fmean

import cv2
import numpy as np

from jddn.arrays import Array, to_eight_bits
from jddn_evaluation.metrics import PSNR_CEILING
from jddn_evaluation.scoring import INPUT, Scored
from jddn_evaluation.selection import middle

PictureScores = list[tuple[str, dict[str, dict[str, float]]]]
"""Each picture's name, and its scores by method and metric."""

_CELL_HEIGHT, _CELL_WIDTH, _CAPTION_HEIGHT = 240, 360, 22


def means(pictures: PictureScores) -> dict[str, dict[str, float]]:
    return {
        method: {metric: fmean(s[method][metric] for _, s in pictures) for metric in metrics}
        for method, metrics in pictures[0][1].items()
    }


def _apart(pictures: PictureScores) -> tuple[PictureScores, PictureScores]:
    """The pairs that differ, and the identical ones, whose scores would swamp a mean."""
    groups: tuple[PictureScores, PictureScores] = ([], [])
    for name, scores in pictures:
        groups[scores[INPUT]["psnr"] == PSNR_CEILING].append((name, scores))
    return groups


def as_table(pictures: PictureScores) -> str:
    groups = zip(_apart(pictures), ("pairs", "identical pairs"), strict=True)
    return "\n".join(_table(f"{len(group)} {kind}", group) for group, kind in groups if group)


def _table(title: str, pictures: PictureScores) -> str:
    rows = means(pictures)
    width = max(map(len, [title, *rows]))
    lines = [title.ljust(width) + "".join(f"{m.upper():>10}" for m in next(iter(rows.values())))]
    for method, scores in rows.items():
        cells = (f"{v:10.2f}" if "psnr" in m else f"{v:10.4f}" for m, v in scores.items())
        lines.append(method.ljust(width) + "".join(cells))
    return "\n".join(lines) + "\n"


def as_json(pictures: PictureScores) -> str:
    differing, identical = _apart(pictures)
    report = {
        "mean": means(differing or identical),
        "identical": {"count": len(identical), "mean": means(identical)} if identical else None,
        "pictures": [{"name": name, "scores": scores} for name, scores in pictures],
    }
    return json.dumps(report, indent=2) + "\n"


def as_csv(pictures: PictureScores) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["picture", "method", *next(iter(pictures[0][1].values()))])
    for name, methods in pictures:
        for method, scores in methods.items():
            writer.writerow([_inert(name), _inert(method), *(f"{v:.5f}" for v in scores.values())])
    return text.getvalue()


def _inert(cell: str) -> str:
    """Spreadsheets run a cell that starts like a formula."""
    return f"'{cell}" if cell.lstrip()[:1] in ("=", "+", "-", "@") else cell


def sheet_row(scored: Scored) -> Array:
    captions = {
        f"{name}  {s['psnr']:.2f} dB": scored.results[name] for name, s in scored.scores.items()
    }
    captions[f"clean: {scored.name}"] = scored.clean
    return np.hstack([_cell(caption, picture) for caption, picture in captions.items()])


def _cell(caption: str, picture: Array) -> Array:
    """The middle of the picture at full size, since shrinking would hide streaks."""
    cell = np.zeros((_CAPTION_HEIGHT + _CELL_HEIGHT, _CELL_WIDTH + 4, 3), np.uint8)
    part = middle(picture, _CELL_HEIGHT, _CELL_WIDTH)
    cell[_CAPTION_HEIGHT:][: part.shape[0], : part.shape[1]] = to_eight_bits(part)
    text = caption[-42:].encode(errors="replace").decode()
    cv2.putText(cell, text, (2, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,) * 3, 1, cv2.LINE_AA)
    return cell
