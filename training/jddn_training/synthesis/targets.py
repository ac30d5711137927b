"""SMRNet's extra targets, stored in folders beside `rainy/` and `clean/`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from jddn.arrays import Array, to_bytes
from jddn_training.synthesis.scene import Scene

_LAYERS = ("streaks-small", "streaks-middle", "streaks-large")


def target_pictures(scene: Scene) -> dict[str, Array]:
    """The pictures to store, by folder."""
    stored: dict[str, Array] = {}
    if scene.streaks is not None:
        stored |= zip(_LAYERS, cv2.split(scene.streaks), strict=True)
    if scene.transmission is not None and scene.light is not None:
        stored |= {"transmission": scene.transmission, "light": to_bytes(scene.light[None, None])}
    return stored


def has_targets(folder: Path) -> bool:
    return all((folder / layer).is_dir() for layer in _LAYERS)


def target_files(folder: Path, names: Sequence[str]) -> list[Path]:
    kinds = [kind for kind in (*_LAYERS, "transmission", "light") if (folder / kind).is_dir()]
    return [
        folder / kind / f"{name}.png" for kind in kinds for name in names if has_targets(folder)
    ]


def with_targets(scene: Scene, folder: Path, name: str, read: Callable[[Path], Array]) -> Scene:
    def stored(kind: str) -> Array:
        return read(folder / kind / f"{name}.png")

    scene = replace(scene, streaks=np.dstack([stored(layer)[..., 0] for layer in _LAYERS]))
    if not (folder / "transmission").is_dir():
        return scene
    light = stored("light")[0, 0].astype(np.float32) / 255
    return replace(scene, transmission=stored("transmission")[..., 0], light=light)
