"""Cleaning one picture file."""

from dataclasses import replace

import cv2
import numpy as np

from jddn.arrays import Array, side_by_side
from jddn.derainer import Derainer
from jddn.jobs.options import Options
from jddn.jobs.outcome import Findings
from jddn.jobs.views import COMPARE, view_names, views_of_picture
from jddn.layers import Amounts
from jddn.media import pictures
from jddn.models.contract import CLEAN


def clean_picture(
    content: bytes, format: str | None, derainer: Derainer, options: Options
) -> tuple[dict[str, bytes], Findings]:
    """A picture file's bytes to those of each view."""
    picture, amounts = pictures.decode(content, salvage=True), Amounts()
    image = picture.rgb if picture.alpha is None else np.dstack([picture.rgb, picture.alpha])
    views = views_of_picture(image, derainer, options, amounts)
    files, notices = {}, {}
    for name in view_names(options):
        files[name], notices[name] = pictures.encode_with_notices(
            _as_picture(name, views.pop(name), picture), format or picture.format
        )
    return files, Findings(tuple(notices[CLEAN]), picture.truncated, amounts.rain, amounts.mist)


def _as_picture(view: str, pixels: Array, original: pictures.Picture) -> pictures.Picture:
    if view not in (CLEAN, COMPARE):
        return pictures.Picture(pixels, bits=original.bits)
    pixels = np.ascontiguousarray(pixels[..., :3])
    if original.pixels.ndim == 2:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    elif _has_no_colour(original.pixels):
        pixels = cv2.cvtColor(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if (level := original.metadata.exif.no_data) is not None:
        outside = (np.atleast_3d(original.pixels) == level).all(axis=2)
        pixels[:, -outside.shape[1] :][outside] = original.pixels[outside]
    alpha, bands = (
        side_by_side(plane, plane) if view == COMPARE and plane is not None else plane
        for plane in (original.alpha, original.bands)
    )
    return replace(original, pixels=pixels, alpha=alpha, bands=bands)


def _has_no_colour(rgb: Array) -> bool:
    """Row by row, since a colour photo gives itself away in the first."""
    return all((row == row[:, :1]).all() for row in rgb)
