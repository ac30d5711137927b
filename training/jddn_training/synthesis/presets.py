"""Kinds of weather, and the renderer that applies one to a clean picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from jddn.arrays import Array, to_bytes
from jddn_training.synthesis import camera, mist, rain, streaks
from jddn_training.synthesis.sampling import Random
from jddn_training.synthesis.scene import Scene

STREAK_AREAS = ((0, 60), (60, 300), (300, 600))
ORIENTATIONS = np.radians(np.linspace(-30, 30, 11))


@dataclass(frozen=True)
class Preset:
    rain: float
    """The share of pictures that get streaks."""
    mist: float
    strength: float = 1
    fog: float = 0.55
    """The share of mist that thickens with distance. The rest veils the whole picture."""
    dark_mist: float = 0.38
    """The share of mist that is as dark as its scene, and so looks like a dull, dry day."""
    lookalikes: float = 0.12
    """The share of close training views that get something that looks like rain."""
    graphics: float = 0.04
    """The share of close training views that are replaced by a page, a night sky or the like."""
    wide_graphics: float = 0.04
    """The same of wide views, which teach what is not mist."""
    searched: int = 1
    """How many photos are searched for a close training view that looks like rain."""
    layered: bool = False
    """SMRNet's model: three added layers, sorted by streak size, and a perfect camera."""


PRESETS = {
    "mixed": Preset(rain=0.88, mist=0.25),
    "rain": Preset(rain=1, mist=0),
    "drizzle": Preset(rain=1, mist=0, strength=0.5),
    "downpour": Preset(rain=1, mist=1, strength=1.5),
    "mist": Preset(rain=0.5, mist=0.5),
    "fog": Preset(rain=0.25, mist=1, fog=0.6, dark_mist=0, graphics=0, wide_graphics=0),
    "dry": Preset(rain=0, mist=0, lookalikes=0.45, graphics=0.55, wide_graphics=0.45, searched=8),
    "smrnet": Preset(rain=1, mist=0, graphics=0, wide_graphics=0, layered=True),
    "smrnet-veil": Preset(rain=1, mist=1, graphics=0, wide_graphics=0, layered=True),
}


def render(
    rng: Random,
    clean: Array,
    preset: Preset,
    streak_layers: Sequence[Array] = (),
    depth: Array | None = None,
    camera_rng: Random | None = None,
) -> Scene:
    """Put weather on a uint8 RGB picture. `depth` is in [0, 1], with 1 the farthest."""
    size = (clean.shape[0], clean.shape[1])
    picture = clean.astype(np.float32) / 255
    misty = rng.random() < preset.mist
    if preset.layered:
        return _layered(rng, clean, picture, _veil(rng, picture, preset, depth) if misty else None)

    views = [picture]
    if misty and rng.random() < preset.fog:
        views.append(_fogged(rng, picture, preset, depth))
    elif misty:
        views.append(mist.scatter(picture, *_veil(rng, picture, preset, depth)))
    streakless_index = len(views) - 1
    raining = rng.random() < preset.rain
    if raining:
        # In one still view, a wider drop cannot be told from a pillar or the gloss on a fold.
        opacity = rain.shower(rng, size, streak_layers, preset.strength, widest=min(size) / 9)
        views.append(rain.lay_over(rng, views[-1], opacity))
    views = camera.photograph(camera_rng or rng, views)
    if rng.random() < 0.4:
        # In a dry picture the compression is part of what must be left alone.
        views[-1] = camera.compress(rng, views[-1])
    return Scene(rainy=views[-1], clean=views[0], streakless=views[streakless_index], misty=misty)


def _veil(rng: Random, picture: Array, preset: Preset, depth: Array | None) -> tuple[Array, Array]:
    size = (picture.shape[0], picture.shape[1])
    depth = mist.made_up_depth(rng, size) if depth is None else depth
    return mist.transmission(rng, depth), mist.airlight(rng, picture, preset.dark_mist)


def _fogged(rng: Random, picture: Array, preset: Preset, depth: Array | None) -> Array:
    through = mist.fog(rng, mist.scene_depth(rng, picture) if depth is None else depth)
    light = mist.airlight(rng, picture, preset.dark_mist)
    light = mist.smog(rng, light) if rng.random() < 0.15 else light
    scatter = mist.in_linear_light if rng.random() < 0.5 else mist.scatter
    return scatter(picture, through, light)


def _layered(rng: Random, clean: Array, picture: Array, veil: tuple[Array, Array] | None) -> Scene:
    size = (clean.shape[0], clean.shape[1])
    angle = rng.choice(ORIENTATIONS)
    layers = [streaks.by_area(rng, size, angle, *areas) for areas in STREAK_AREAS]
    rainy = picture + np.sum(layers, axis=0)[..., None]  # SMRNet Eq. 2
    targets = to_bytes(cv2.merge(layers))
    if veil is None:
        return Scene(to_bytes(rainy), clean, streakless=clean, streaks=targets)
    return Scene(
        rainy=to_bytes(mist.scatter(rainy, *veil)),  # Eq. 3
        clean=clean,
        streakless=to_bytes(mist.scatter(picture, *veil)),
        misty=True,
        streaks=targets,
        transmission=to_bytes(veil[0]),
        light=veil[1],
    )
