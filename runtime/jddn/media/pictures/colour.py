"""Colour spaces: into sRGB where pixels must change, and into profiles where only tags must."""

from collections.abc import Sequence

import imagecodecs
import numpy as np

from jddn.arrays import Array
from jddn.errors import JddnError
from jddn.media.pictures.metadata import Metadata

_D65 = (0.3127, 0.329)
SRGB = (*_D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
"""The x and y of white, red, green and blue."""
_PRIMARIES = {
    **dict.fromkeys((1, 2, 5, 6), SRGB),  # unspecified and BT.601 are shown as sRGB
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    12: (*_D65, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
_GAMMAS = dict.fromkeys((1, 2, 6, 13, 14, 15)) | {4: 2.2, 5: 2.8, 8: 1.0}  # None is sRGB's curve
_HDR_TRANSFERS = (16, 18)  # PQ and HLG


def profile(chromaticities: Sequence[float], gamma: float | None, grey: bool) -> bytes:
    return imagecodecs.cms_profile(
        "gray" if grey else "rgb",
        whitepoint=chromaticities[:2],
        primaries=None if grey else chromaticities[2:],
        transferfunction=None if gamma else "srgb",
        gamma=gamma,
    )


def read_cicp(primaries: int, transfer: int, grey: bool, metadata: Metadata) -> None:
    known = primaries in _PRIMARIES and transfer in _GAMMAS
    if known and _PRIMARIES[primaries] == SRGB and _GAMMAS[transfer] is None:
        return
    metadata.cicp = primaries, transfer
    if known:
        metadata.stand_in_icc = profile(_PRIMARIES[primaries], _GAMMAS[transfer], grey)


def is_hdr(metadata: Metadata) -> bool:
    return metadata.cicp is not None and metadata.cicp[1] in _HDR_TRANSFERS


def space_of(icc: bytes) -> str:
    """Such as "rgb", "gray", "cmyk" or "lab"."""
    return icc[16:20].decode("latin-1").strip().lower()


def to_srgb(pixels: Array, space: str, metadata: Metadata) -> Array:
    """From "gray", "cmyk" or "lab", through the profile, which is used up."""
    icc, metadata.icc = metadata.icc, b""
    metadata.notices.append(f"converted from {space.upper().replace('GRAY', 'grey')} to sRGB")
    if space == "lab":
        icc = imagecodecs.cms_profile("lab4")
    elif space_of(icc) != space:
        white = np.iinfo(pixels.dtype).max
        light = (white - pixels[..., :3]).astype(np.uint32) * (white - pixels[..., 3:])
        return np.asarray((light + white // 2) // white, pixels.dtype)
    try:
        return imagecodecs.cms_transform(
            np.ascontiguousarray(pixels),
            icc,
            imagecodecs.cms_profile("srgb"),
            colorspace=space,
            outcolorspace="rgb",
            planar=False,
        )
    except imagecodecs.CmsError as error:
        raise JddnError("its colour profile is damaged") from error


def unpremultiplied(pixels: Array) -> Array:
    """The last channel is alpha."""
    white, alpha = np.iinfo(pixels.dtype).max, pixels[..., -1:]
    colours = np.rint(pixels[..., :-1] * (np.float32(white) / np.maximum(alpha, 1)))
    return np.dstack([colours.clip(max=white).astype(pixels.dtype), alpha])
