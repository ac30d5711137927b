"""SMRNet's extra targets, stored in folders beside `rainy/` and `clean/`."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from jddn.arrays import Array
from jddn_training.synthesis.camera import to_bytes
from jddn_training.synthesis.library import PictureCache, read_bytes_grey
from jddn_training.synthesis.scene import Scene

_LAYERS = ("streaks-small", "streaks-middle", "streaks-large")


def target_pictures(scene: Scene) -> dict[str, Array]:
    """The pictures to store, by folder."""
    stored: dict[str, Array] = {}
    if scene.layers is not None:
        stored |= zip(_LAYERS, cv2.split(scene.layers), strict=True)
    if scene.transmission is not None and scene.light is not None:
        stored |= {"transmission": scene.transmission, "light": to_bytes(scene.light[None, None])}
    return stored


def has_targets(folder: Path) -> bool:
    return all((folder / layer).is_dir() for layer in _LAYERS)


def with_targets(scene: Scene, folder: Path, name: str, cache: PictureCache) -> Scene:
    def grey(kind: str) -> Array:
        return cache.read(folder / kind / f"{name}.png", read_bytes_grey)

    scene = replace(scene, layers=cv2.merge([grey(layer) for layer in _LAYERS]))
    if not (folder / "transmission").is_dir():
        return scene
    light = cache.read(folder / "light" / f"{name}.png")[0, 0].astype(np.float32) / 255
    return replace(scene, transmission=grey("transmission"), light=light)
