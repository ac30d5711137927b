"""Rainy pictures with their clean counterparts, and their rain moved to other backgrounds."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

import cv2

from jddn.arrays import Array
from jddn_evaluation.pairs import Pair, find_pairs, refuse_unequal_sizes
from jddn_evaluation.selection import middle, spread
from jddn_training.recipe import SourceSettings, Validation
from jddn_training.sources.cache import PictureCache
from jddn_training.synthesis import backgrounds, camera, library, targets
from jddn_training.synthesis.sampling import Random, pick
from jddn_training.synthesis.scene import Scene


def rain_between(rainy: Array, clean: Array) -> Array:
    """The light that rain added. A clipped channel hides some, and so takes the largest seen."""
    rain = cv2.subtract(rainy, clean)
    largest = reduce(cv2.max, cv2.split(rain))
    return cv2.max(rain, cv2.merge([largest] * 3) * (rainy == 255))


class PairSource:
    def __init__(self, root: Path, settings: SourceSettings) -> None:
        self._settings, self._folder = settings, root / settings.folder
        self._pairs = self._find_pairs()
        self._photos = (
            library.pictures_in(root / settings.backgrounds) if settings.backgrounds else []
        )
        self.knows_mist, self.has_streaks = settings.clear_air, targets.has_targets(self._folder)
        self.backgrounds: Sequence[Path] = [pair.clean for pair in self._pairs]
        self.files: Sequence[Path] = [
            *self.backgrounds,
            *(pair.rainy for pair in self._pairs),
            *self._photos,
            *targets.target_files(self._folder, [pair.name for pair in self._pairs]),
        ]

    def split(self, cache: PictureCache, aside: set[Path]) -> None:
        refuse_unequal_sizes(self._pairs, cache.shapes.__getitem__)
        self._cache = cache
        self._aside = [pair for pair in self._pairs if pair.clean in aside]
        self._pairs = [pair for pair in self._pairs if pair.clean not in aside]
        self._photos = [path for path in self._photos if path not in aside]
        self.examples: Sequence[Path] = [pair.rainy for pair in self._pairs]

    def draw(self, rng: Random, side: int, wide: bool) -> Scene:
        pair = pick(rng, self._pairs)
        scene = self._varied(rng, self._read(pair))
        if rng.random() < self._settings.remix:
            scene = self._remixed(rng, scene, side, wide)
        elif self.has_streaks:
            scene = targets.with_targets(scene, self._folder, pair.name, self._cache.read)
        if rng.random() < self._settings.jpeg:
            scene = replace(scene, rainy=camera.compress(rng, scene.rainy))
        return replace(scene, streakless=scene.clean) if self.knows_mist else scene

    def validation_scenes(self, plan: Validation) -> list[Scene]:
        return [
            self._read(pair).map(lambda picture: middle(picture, plan.side, plan.side))
            for pair in spread(self._aside, plan.pictures)
        ]

    def _find_pairs(self) -> list[Pair]:
        return find_pairs(self._folder, check_sizes=False)  # unreadable files are named first

    def _read(self, pair: Pair) -> Scene:
        return Scene(self._cache.read(pair.rainy), self._cache.read(pair.clean))

    def _varied(self, rng: Random, scene: Scene) -> Scene:
        return scene

    def _rain(self, rng: Random, scene: Scene) -> Array:
        return rain_between(scene.rainy, scene.clean)

    def _remixed(self, rng: Random, scene: Scene, side: int, wide: bool) -> Scene:
        if rng.integers(len(self._pairs) + len(self._photos)) < len(self._photos):
            photo = self._cache.read(pick(rng, self._photos))
        else:
            photo = self._read(pick(rng, self._pairs)).clean
        if wide:
            rain = cv2.resize(self._rain(rng, scene), (side, side))
            clean = backgrounds.wide_view(rng, photo, side)
        else:
            side = min(side, *scene.clean.shape[:2])
            rain = self._rain(rng, scene.random_crop(rng, side))
            if rng.random() < 0.5:  # a streak upside down is still a streak
                rain = cv2.flip(rain, 0)
            clean = backgrounds.close_view(rng, photo, side, sharp=True)
        if rng.random() < 0.3:
            clean = backgrounds.regrade(rng, clean)
        return Scene(cv2.add(clean, self._against(rng, rain, clean)), clean)

    def _against(self, rng: Random, rain: Array, background: Array) -> Array:
        return rain
