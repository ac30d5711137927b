"""Weather rendered on clean photos."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from jddn.arrays import Array
from jddn.errors import JddnError
from jddn_evaluation.selection import middle, spread
from jddn_training.recipe import SourceSettings, Validation
from jddn_training.sources.cache import PictureCache
from jddn_training.synthesis import backgrounds, graphics, library, lookalikes
from jddn_training.synthesis.presets import PRESETS, Preset, render
from jddn_training.synthesis.sampling import Random, pick
from jddn_training.synthesis.scene import Scene


def _is_plain(picture: Array) -> bool:
    """On such a ground, as on a drawn one, nothing tells mist from the ground itself."""
    edges = np.abs(cv2.Laplacian(cv2.resize(picture[..., 1], (32, 32)), cv2.CV_32F))
    return bool((edges > 24).mean() < 0.22)


class PhotoSource:
    knows_mist = True

    def __init__(self, root: Path, settings: SourceSettings) -> None:
        self._preset = PRESETS[str(settings.preset)]
        self.has_streaks = self._preset.layered
        self.backgrounds: Sequence[Path] = library.pictures_in(root / settings.folder)
        if len(self.backgrounds) < 2:
            raise JddnError(f"{root / settings.folder} needs two photos, as one is kept aside")
        self._layer_files = library.pictures_in(root / settings.streaks) if settings.streaks else []
        self.files: Sequence[Path] = [*self.backgrounds, *self._layer_files]

    def split(self, cache: PictureCache, aside: set[Path]) -> None:
        self._cache = cache
        self.examples: Sequence[Path] = [path for path in self.backgrounds if path not in aside]
        self._aside = [path for path in self.backgrounds if path in aside]

    def draw(self, rng: Random, side: int, wide: bool) -> Scene:
        preset = self._preset
        if wide and not preset.mist and rng.random() < 0.42:
            clean = backgrounds.low_contrast_view(rng, self._photo(rng), side)
            return self._rendered(rng, clean, preset)
        drawn = rng.random() < (preset.wide_graphics if wide else preset.graphics)
        if wide:
            clean = backgrounds.wide_view(rng, self._photo(rng), side)
        else:
            clean = self._close_view(rng, side, 1 if drawn else preset.searched)
        if drawn:
            clean = graphics.graphic(rng, clean, broad=wide)
            return self._rendered(rng, clean, replace(preset, rain=preset.rain * 0.6, mist=0))
        if rng.random() < (0.27 if wide else preset.lookalikes):
            clean = lookalikes.add_lookalike(rng, clean, broad=wide)
            if not wide:  # a lookalike teaches most when there is no rain beside it
                preset = replace(preset, rain=preset.rain * 0.6)
        clean = backgrounds.regrade(rng, clean)
        if wide and rng.random() < (0.05 if preset.mist == 1 else 0.2):
            clean = backgrounds.overcast(rng, clean)
        if wide and _is_plain(clean):
            preset = replace(preset, mist=0)
        if wide and rng.random() < 0.3:
            clean = backgrounds.under_open_sky(rng, clean)
        return self._rendered(rng, clean, preset)

    def validation_scenes(self, plan: Validation) -> list[Scene]:
        rng = np.random.default_rng(0)
        return [
            self._rendered(rng, middle(self._cache.read(path), plan.side, plan.side), self._preset)
            for path in spread(self._aside, plan.pictures)
        ]

    def _photo(self, rng: Random) -> Array:
        return self._cache.read(pick(rng, self.examples))

    def _close_view(self, rng: Random, side: int, searched: int) -> Array:
        """Few parts of a photo look like rain, and they teach most."""
        photos = (self._photo(rng) for _ in range(searched))
        views = (backgrounds.close_view(rng, photo, side) for photo in photos for _ in range(2))
        return max(views, key=backgrounds.streakiness)

    def _rendered(self, rng: Random, clean: Array, preset: Preset) -> Scene:
        files = [pick(rng, self._layer_files)] if self._layer_files else []
        return render(rng, clean, preset, [self._cache.read(path)[..., 1] for path in files])
