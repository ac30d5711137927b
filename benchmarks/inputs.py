"""What the benchmark cleans: a photo that no model was trained or tuned on, with rendered rain."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np
from PIL import Image
from skimage import data

from jddn.arrays import Array
from jddn_training.synthesis.presets import PRESETS, render
from jddn_training.synthesis.scene import Scene

SMALL, HD, FULL_HD = (321, 481), (720, 1280), (1080, 1920)


def dry_picture(height: int, width: int, seed: int = 0) -> Array:
    """Mirrored to size, so that it stays sharp."""
    scene = np.roll(data.stereo_motorcycle()[0], 7 * seed, 1)
    return np.pad(scene, ((0, height), (0, width), (0, 0)), "symmetric")[:height, :width].copy()


def _scene(height: int, width: int, seed: int = 0) -> Scene:
    return render(np.random.default_rng(seed), dry_picture(height, width, seed), PRESETS["rain"])


def rainy_picture(height: int, width: int, seed: int = 0) -> Array:
    return _scene(height, width, seed).rainy


@dataclass(frozen=True)
class Still:
    pixels: Array
    file: Path

    @classmethod
    def written(cls, file: Path, size: tuple[int, int]) -> Self:
        pixels = rainy_picture(*size)
        Image.fromarray(pixels).save(file, quality=90)
        return cls(pixels, file)


def rainy_frames(height: int, width: int, count: int) -> Iterator[Array]:
    """A pan, with the rain elsewhere in each frame."""
    wide, scene = dry_picture(height, width + 3 * count), _scene(height, width)
    rain = cv2.subtract(scene.rainy, scene.clean)
    shifts = np.random.default_rng(0).integers((height, width), size=(count, 2)).tolist()
    for n, shift in enumerate(shifts):
        yield cv2.add(wide[:, 3 * n : 3 * n + width], np.roll(rain, shift, (0, 1)))


def write_clip(path: Path, frames: list[Array]) -> Path:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "veryfast"})
        stream.height, stream.width = frames[0].shape[:2]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())
    return path
