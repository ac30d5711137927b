"""Where training scenes come from: pairs on disk, or weather rendered on clean photos."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

import cv2
import numpy as np

from jddn.arrays import Array
from jddn.errors import JddnError
from jddn_evaluation.pairs import Pair, find_pairs
from jddn_evaluation.selection import middle, spread
from jddn_training.recipe import Recipe, Source, Validation
from jddn_training.synthesis import backgrounds, camera, library, targets
from jddn_training.synthesis.chance import Random, pick
from jddn_training.synthesis.presets import PRESETS, render
from jddn_training.synthesis.scene import Scene

KEEP_ASIDE_EVERY = 10


def _middle(path: Path, side: int) -> Array:
    return middle(library.read_bytes_rgb(path), side, side)


def split_photos(folder: Path) -> tuple[list[Path], list[Path]]:
    """Those to train on, and those kept aside."""
    photos = library.pictures_in(folder)
    if len(photos) < 2:
        raise JddnError(f"{folder} needs two photos or more, since one is kept aside")
    return [p for n, p in enumerate(photos) if n % KEEP_ASIDE_EVERY], photos[::KEEP_ASIDE_EVERY]


def rain_between(rainy: Array, clean: Array) -> Array:
    """The light that rain added. A clipped channel hides some, and so takes the largest seen."""
    rain = cv2.subtract(rainy, clean)
    largest = reduce(cv2.max, cv2.split(rain))
    return cv2.max(rain, cv2.merge([largest] * 3) * (rainy == 255))


def _validation_scenes(pairs: Sequence[Pair], plan: Validation) -> list[Scene]:
    return [
        Scene(_middle(pair.rainy, plan.side), _middle(pair.clean, plan.side))
        for pair in spread(pairs, plan.pictures)
    ]


class PhotoSource:
    def __init__(self, root: Path, source: Source, cache: library.PictureCache) -> None:
        self._cache = cache
        self._preset = PRESETS[str(source.preset)]
        self._layers = library.read_streak_layers(root / source.streaks if source.streaks else None)
        self.files, self._aside = split_photos(root / source.folder)
        self.has_layers = self._preset.layered

    def draw(self, rng: Random, side: int, wide: bool) -> Scene:
        view = backgrounds.wide_view if wide else backgrounds.close_view
        clean = view(rng, self._cache.read(pick(rng, self.files)), side)
        preset = self._preset
        if rng.random() < (0.2 if wide else preset.lookalikes):
            clean = backgrounds.furnish(rng, clean, broad=wide)
            if not wide:  # a lookalike teaches most when there is no rain beside it
                preset = replace(preset, rain=preset.rain * 0.6)
        clean = backgrounds.regrade(rng, clean)
        if wide and rng.random() < 0.2:
            clean = backgrounds.overcast(rng, clean)
        return render(rng, clean, preset, self._layers)

    def validation_scenes(self, plan: Validation) -> list[Scene]:
        rng = np.random.default_rng(0)
        return [
            render(rng, _middle(path, plan.side), self._preset, self._layers)
            for path in spread(self._aside, plan.pictures)
        ]


class PairSource:
    def __init__(
        self,
        root: Path,
        source: Source,
        cache: library.PictureCache,
        pairs: list[Pair],
        aside: set[Path],
    ) -> None:
        self._source, self._cache, self._folder = source, cache, root / source.folder
        self._pairs = [pair for pair in pairs if pair.clean not in aside]
        self._aside = [pair for pair in pairs if pair.clean in aside]
        if not self._pairs:
            raise JddnError(f"{self._folder} needs two backgrounds or more, as one is kept aside")
        self._backgrounds = [pair.clean for pair in self._pairs]
        if source.backgrounds:
            self._backgrounds += split_photos(root / source.backgrounds)[0]
        self.files = [pair.rainy for pair in self._pairs]
        self.has_layers = targets.has_targets(self._folder)

    def draw(self, rng: Random, side: int, wide: bool) -> Scene:
        pair = pick(rng, self._pairs)
        scene = Scene(self._cache.read(pair.rainy), self._cache.read(pair.clean))
        if rng.random() < self._source.remix:
            scene = self._remixed(rng, scene, side, wide)
        elif self.has_layers:
            scene = targets.with_targets(scene, self._folder, pair.name, self._cache)
        if rng.random() < self._source.jpeg:
            scene = replace(scene, rainy=camera.compress(rng, scene.rainy))
        return replace(scene, streakless=scene.clean) if self._source.clear_air else scene

    def _remixed(self, rng: Random, scene: Scene, side: int, wide: bool) -> Scene:
        photo = self._cache.read(pick(rng, self._backgrounds))
        if wide:
            rain = cv2.resize(rain_between(scene.rainy, scene.clean), (side, side))
            clean = backgrounds.wide_view(rng, photo, side)
        else:
            side = min(side, *scene.clean.shape[:2])
            top, left = (rng.integers(n - side + 1) for n in scene.clean.shape[:2])
            area = np.s_[top : top + side, left : left + side]
            rain = rain_between(scene.rainy[area], scene.clean[area])
            if rng.random() < 0.5:  # a streak upside down is still a streak
                rain = cv2.flip(rain, 0)
            clean = backgrounds.close_view(rng, photo, side, sharp=True)
        if rng.random() < 0.3:
            clean = backgrounds.regrade(rng, clean)
        return Scene(cv2.add(clean, rain), clean)

    def validation_scenes(self, plan: Validation) -> list[Scene]:
        return _validation_scenes(self._aside, plan)


class TrainingData:
    """A recipe's sources under one folder, with every tenth background kept aside."""

    def __init__(self, recipe: Recipe, root: Path) -> None:
        self._root, self._plan = root, recipe.validation
        pairs = {
            name: find_pairs(root / source.folder)
            for name, source in recipe.sources.items()
            if source.preset is None
        }
        aside = _kept_aside({pair.clean for found in pairs.values() for pair in found})
        cache = library.PictureCache()
        self.sources = {
            name: PairSource(root, source, cache, pairs[name], aside)
            if name in pairs
            else PhotoSource(root, source, cache)
            for name, source in recipe.sources.items()
        }
        self.files = sorted({file for source in self.sources.values() for file in source.files})

    def fingerprint(self) -> str:
        """The same wherever the folder is mounted."""
        listing = [(file.name, file.stat().st_size) for file in self.files]
        return hashlib.sha256(ascii(listing).encode()).hexdigest()

    def validation_sets(self) -> dict[str, list[Scene]]:
        sets = {name: source.validation_scenes(self._plan) for name, source in self.sources.items()}
        for folder in self._plan.folders:
            sets[folder] = _validation_scenes(find_pairs(self._root / folder), self._plan)
        return {name: scenes for name, scenes in sets.items() if scenes}


def _kept_aside(clean_files: set[Path]) -> set[Path]:
    """Goes by content, since the public sets repeat one background under many names."""
    checksums = {path: zlib.crc32(path.read_bytes()) for path in clean_files}
    chosen = set(sorted(set(checksums.values()))[::KEEP_ASIDE_EVERY])
    return {path for path, checksum in checksums.items() if checksum in chosen}
