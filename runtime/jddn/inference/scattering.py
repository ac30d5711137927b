"""The scattering model's inverse, for drops and for mist."""

from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np

from jddn.arrays import Array, Tensors, bands, depth_of, white_of
from jddn.models.contract import IMAGE, LIGHT, MIST, RAIN

_FAINTEST_MIST = 0.5 / 255
_DROP_LIGHT = 1.1
"""Drops are taken to be white, which tells what colour they hid. Above 1, so white has a gain."""


def clean_of(layers: Tensors, light: Array | None, dtype: np.dtype[Any]) -> Array:
    """H×W×C of `dtype`, from the C×H×W `image` and `rain`, and `mist` if there is a `light`."""
    image, white = layers[IMAGE], white_of(dtype)
    depth = depth_of(dtype) if light is None else cv2.CV_32F
    planes = (
        cv2.addWeighted(plane, white, rain, -white, 0, dtype=depth)
        for plane, rain in zip(image, np.broadcast_to(layers[RAIN], image.shape), strict=True)
    )
    if light is None:
        return _merged(planes, dtype)
    return _unveiled(planes, 1 / (1 - layers[MIST][0]), light, dtype)


def without_drops(rgb: Array, luma: Array, clean_luma: Array) -> Array:
    result, light = np.empty_like(rgb), np.full(3, _DROP_LIGHT)
    for rows in bands(*luma.shape):
        gain = (_DROP_LIGHT - clean_luma[rows]) / (_DROP_LIGHT - luma[rows])
        result[rows] = _unveiled(cv2.split(rgb[rows]), gain, light, rgb.dtype)
    return result


def without_mist(rgb: Array, survey: Tensors) -> Array:
    if MIST not in survey or LIGHT not in survey or survey[MIST].max() < _FAINTEST_MIST:
        return rgb
    result, transmission = np.empty_like(rgb), cv2.resize(1 - survey[MIST][0, 0], rgb.shape[1::-1])
    for rows in bands(*transmission.shape):
        gain = 1 / transmission[rows]
        result[rows] = _unveiled(cv2.split(rgb[rows]), gain, survey[LIGHT], rgb.dtype)
    return result


def _unveiled(planes: Iterable[Array], gain: Array, light: Array, dtype: np.dtype[Any]) -> Array:
    """(picture − light) × gain + light. The planes have `dtype`'s scale, and `light` 0 to 1."""
    excess = gain - 1

    def lifted(plane: Array, level: float) -> Array:
        gained = cv2.multiply(plane, gain, dtype=cv2.CV_32F)
        return cv2.addWeighted(gained, 1, excess, -level, 0, dtype=depth_of(dtype))

    levels = (light.ravel() * white_of(dtype)).tolist()
    return _merged(map(lifted, planes, levels, strict=True), dtype)


def _merged(planes: Iterable[Array], dtype: np.dtype[Any]) -> Array:
    merged = cv2.merge(list(planes))  # whole numbers have saturated by themselves
    return merged.clip(0, 1) if dtype.kind == "f" else merged
