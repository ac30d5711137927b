"""Cleaning one picture file."""

from dataclasses import replace

import cv2
import numpy as np

from jddn.arrays import Array
from jddn.derainer import Derainer
from jddn.jobs.options import Options
from jddn.jobs.views import COMPARE, view_names, views_of
from jddn.media import pictures
from jddn.models.contract import CLEAN


def clean_photo(
    picture: pictures.Picture, format: str | None, derainer: Derainer, options: Options
) -> dict[str, bytes]:
    """The file for each view."""
    views = next(views_of([picture.rgb], derainer, options))
    return {
        name: pictures.encode(_dressed(name, views[name], picture), format or picture.format)
        for name in view_names(options)
    }


def _dressed(view: str, pixels: Array, original: pictures.Picture) -> pictures.Picture:
    if view not in (CLEAN, COMPARE):
        return pictures.Picture(pixels, bits=original.bits)
    if original.pixels.ndim == 2:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    elif _has_no_colour(original.pixels):
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    alpha = original.alpha
    if view == COMPARE and alpha is not None:
        alpha = np.hstack([alpha, alpha])
    return replace(original, pixels=pixels, alpha=alpha)


def _has_no_colour(rgb: Array) -> bool:
    """Row by row, since a colour photo gives itself away in the first."""
    return all((row == row[:, :1]).all() for row in rgb)
