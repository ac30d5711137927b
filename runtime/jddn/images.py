"""The kinds of picture that the API takes: each as upright RGB, and the way back."""

from typing import Any

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from jddn.arrays import Array, check_image, check_size, side_by_side
from jddn.errors import JddnError, first_line

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_SURVEY_SIDE = 256
_ARRAY_MODES = ("L", "LA", "RGB", "RGBA", "I;16", "F")
_TURNS = {  # by EXIF orientation: quarter turns anticlockwise, and then whether to mirror
    2: (0, True),
    3: (2, False),
    4: (2, True),
    5: (3, True),
    6: (3, False),
    7: (1, True),
    8: (1, False),
}


class ArrayInput:
    """Grey or RGB, with or without alpha."""

    def __init__(self, pixels: Array) -> None:
        check_image(pixels)
        self._pixels = pixels
        channels = np.atleast_3d(pixels)
        self._grey = channels.shape[2] < 3
        self.rgb = channels[..., :1].repeat(3, 2) if self._grey else channels[..., :3]

    def for_survey(self) -> Array:
        """Where an editor blanked what is transparent, the mist is judged by the visible part."""
        channels = np.atleast_3d(self._pixels)
        if channels.shape[2] % 2:
            return self.rgb
        stride = max(1, min(channels.shape[:2]) // _SURVEY_SIDE)
        samples, hidden = self.rgb[::stride, ::stride], channels[::stride, ::stride, -1] == 0
        blanks = samples[hidden]
        if not 0 < len(blanks) < hidden.size or (blanks == np.median(blanks, 0)).mean() < 0.5:
            return self.rgb
        _, nearest = cv2.distanceTransformWithLabels(
            hidden.astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )
        return np.asarray(samples[~hidden][nearest.astype(np.intp) - 1])

    def like_input(self, rgb: Array) -> Any:
        """`rgb` in the input's channels, with its alpha."""
        if rgb.shape == self._pixels.shape:
            return rgb
        result = self._pixels.copy()
        if self._grey:
            grey = np.einsum("hwc,c->hw", rgb, _LUMA)
            np.atleast_3d(result)[..., 0] = grey if rgb.dtype.kind == "f" else np.rint(grey)
        else:
            result[..., :3] = rgb
        return result

    def as_layer(self, grey: Array) -> Any:
        return grey


class PillowInput(ArrayInput):
    """Cleaned upright, since rain falls, and given back as it was stored."""

    def __init__(self, image: Image.Image) -> None:
        check_size(image.height, image.width)
        try:
            image.load()
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
            pixels, self._info = _pixels_of(image)
        except (OSError, ValueError) as error:
            raise JddnError(f"Pillow cannot read the image: {first_line(error)}") from error
        self._turns, self._mirrored = _TURNS.get(orientation, (0, False))
        super().__init__(self._mirror(np.rot90(pixels, self._turns)))

    def like_input(self, rgb: Array) -> Image.Image:
        image = self.as_layer(super().like_input(rgb))
        image.info = self._info.copy()
        return image

    def as_layer(self, grey: Array) -> Image.Image:
        return Image.fromarray(np.rot90(self._mirror(grey), -self._turns))

    def _mirror(self, pixels: Array) -> Array:
        return pixels[:, ::-1] if self._mirrored else pixels


def _pixels_of(image: Image.Image) -> tuple[Array, dict[Any, Any]]:
    """With the metadata that still holds for them."""
    info = dict(image.info)
    if image.mode.startswith("I"):  # Pillow's own conversion would clip these to 8 bits
        return np.asarray(image).clip(0, 65535).astype(np.uint16), info
    if image.mode in ("CMYK", "LAB"):
        info.pop("icc_profile", None)
    if info.pop("transparency", None) is not None or image.mode not in _ARRAY_MODES:
        colours = "L" if image.mode in ("1", "L", "La") else "RGB"
        image = image.convert(colours + "A" * image.has_transparency_data)
    return np.asarray(image), info


def pillow_side_by_side(before: Image.Image, after: Image.Image) -> Image.Image:
    """Upright, so that the two stay left and right."""
    upright = [ImageOps.exif_transpose(image) for image in (before, after)]
    both = Image.fromarray(side_by_side(*(_pixels_of(image)[0] for image in upright)))
    both.info = upright[1].info
    return both


def take(image: object) -> ArrayInput:
    if isinstance(image, np.ndarray):
        return ArrayInput(image)
    if isinstance(image, Image.Image):
        return PillowInput(image)
    raise JddnError(f"expected a numpy array or a Pillow image, got {type(image).__name__}")
