"""Users' arrays: what is accepted, and the way to and from the network's tensors."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from jddn.errors import JddnError

Array = NDArray[Any]
Tensors = dict[str, Array]
MAX_PIXELS = 200_000_000
_BAND_PIXELS = 80_000
_DEPTHS = {np.dtype(np.uint8): cv2.CV_8U, np.dtype(np.uint16): cv2.CV_16U}


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise JddnError(f"{width}×{height} is past the limit of {MAX_PIXELS // 10**6} megapixels")


def check_image(image: Array) -> None:
    if image.ndim < 2 or image.shape[2:] not in ((), (1,), (2,), (3,), (4,)) or not image.size:
        raise JddnError(
            f"expected an H×W×3 RGB, H×W×4 RGBA or H×W grey array, got shape {image.shape}"
        )
    check_size(*image.shape[:2])
    if image.dtype.kind == "f":
        low, high = image.min(), image.max()
        if not (np.isfinite(low) and np.isfinite(high)):
            raise JddnError("expected floats in [0, 1], got NaN or infinity")
        if low < -0.25 or high > 1.25:  # resampling overshoots a little
            raise JddnError(f"expected floats in [0, 1], got {low:g} to {high:g}")
    elif image.dtype not in _DEPTHS:
        raise JddnError(f"expected uint8, uint16 or float pixels, got {image.dtype}")


def white_of(dtype: np.dtype[Any]) -> int:
    return 1 if dtype.kind == "f" else int(np.iinfo(dtype).max)


def depth_of(dtype: np.dtype[Any]) -> int:
    """OpenCV's name for it."""
    return _DEPTHS.get(dtype, cv2.CV_32F)


def luma_of(rgb: Array) -> Array:
    """H×W float32 in [0, 1], by BT.601, from whole numbers or float32."""
    luma = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return luma.clip(0, 1) if rgb.dtype.kind == "f" else luma / np.float32(white_of(rgb.dtype))


def bands(height: int, width: int) -> list[slice]:
    """Rows to work on at a time. Their temporaries stay in the cache, and need no new pages."""
    step = max(1, _BAND_PIXELS // width)
    return [slice(top, min(top + step, height)) for top in range(0, height, step)]


def to_tensor(image: Array) -> Array:
    """H×W×C of any accepted type to 1×C×H×W float32 in [0, 1]."""
    if image.shape[2] == 1 and image.dtype == np.float32:  # luma, which is one already
        return np.ascontiguousarray(image[None, None, ..., 0])
    tensor = np.empty((1, image.shape[2], *image.shape[:2]), np.float32)
    if image.dtype.kind == "f":
        np.clip(image.transpose(2, 0, 1), 0, 1, out=tensor[0])
        return tensor
    for rows in bands(*image.shape[:2]):
        # OpenCV's split is several times faster than a transposing copy.
        for plane, channel in zip(tensor[0, :, rows], cv2.split(image[rows]), strict=True):
            np.divide(channel, np.float32(white_of(image.dtype)), out=plane)
    return tensor


def from_planes(planes: Array, dtype: np.dtype[Any]) -> Array:
    """C×H×W floats in [0, 1] to H×W×C of `dtype`, rounded."""
    if dtype.kind == "f":
        return planes.transpose(1, 2, 0).astype(dtype, order="C")
    return np.atleast_3d(cv2.merge([_rounded(plane, dtype) for plane in planes]))


def as_map(planes: Array, dtype: np.dtype[Any]) -> Array:
    """A C×H×W layer as an H×W grey picture."""
    return from_planes(planes.mean(0, keepdims=True).clip(0, 1), dtype)[..., 0]


def to_bytes(floats: Array) -> Array:
    """A picture of floats in [0, 1] as uint8, rounded and saturated."""
    return _rounded(floats, np.dtype(np.uint8))


def _rounded(floats: Array, dtype: np.dtype[Any]) -> Array:
    return cv2.addWeighted(floats, white_of(dtype), floats, 0, 0, dtype=_DEPTHS[dtype])


def blend(before: Array, after: Array, share: float) -> Array:
    """`share` of the way from one picture to another."""
    if share == 1:
        return after
    if before.dtype.kind == "f":
        return np.asarray(before + (after - before) * share, before.dtype)
    return cv2.addWeighted(before, 1 - share, after, share, 0)


def side_by_side(before: Array, after: Array) -> Array:
    return np.hstack([before, after])


def to_depth(pixels: Array, bits: int, new_bits: int) -> Array:
    """Rescale whole-number pixels to another bit depth."""
    scale = np.float32((2**new_bits - 1) / (2**bits - 1))
    return np.asarray(np.rint(pixels * scale), np.uint8 if new_bits == 8 else np.uint16)


def to_eight_bits(pixels: Array) -> Array:
    return pixels if pixels.dtype == np.uint8 else to_depth(pixels, 16, 8)
