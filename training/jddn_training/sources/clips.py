"""Sources for temporal networks. Their scenes are luma, with the frames as channels."""

from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from jddn.arrays import Array, to_bytes, to_eight_bits
from jddn.errors import JddnError
from jddn_evaluation.clips import Clip, as_clips, read_clip
from jddn_evaluation.pairs import find_pairs
from jddn_evaluation.selection import middle, spread
from jddn_training.recipe import SourceSettings, Validation
from jddn_training.sources.cache import PictureCache
from jddn_training.sources.photos import PhotoSource
from jddn_training.sources.twins import twin_scene
from jddn_training.synthesis import clips, footage, library
from jddn_training.synthesis.sampling import Random, pick
from jddn_training.synthesis.scene import Scene

FRAMES = 6
_FOOTAGE_SHARE = 0.2
_MOST_FOOTAGE_PIXELS = 2**28
"""Of each video."""
_VALIDATION_SIDE = 192


class RenderedClipSource(PhotoSource):
    """Rain rendered on photos with made-up motion, and on dry footage."""

    def __init__(self, root: Path, settings: SourceSettings) -> None:
        super().__init__(root, settings)
        self._twins = library.pictures_in(root / settings.real_rain) if settings.real_rain else []
        self.files = [*self.files, *self._twins]
        self._videos = [_read_footage(root / name) for name in settings.footage]

    def split(self, cache: PictureCache, aside: set[Path]) -> None:
        super().split(cache, aside)
        twins = (twin_scene(_grey(cache.read(p)), n) for p in self._twins for n in (0, 1))
        self._showers = clips.Showers(
            [_grey(cache.read(path)) for path in self._layer_files],
            [cv2.subtract(twin.rainy, twin.clean) for twin in twins],
        )

    def draw(self, rng: Random, side: int, wide: bool) -> Scene:
        return self._clip(rng, side, self.examples, self._videos)

    def validation_scenes(self, plan: Validation) -> list[Scene]:
        rng, side = np.random.default_rng(0), min(plan.side, _VALIDATION_SIDE)
        return [self._clip(rng, side, self._aside, []) for _ in range(plan.pictures)]

    def _clip(
        self, rng: Random, side: int, photos: Sequence[Path], videos: Sequence[list[Array]]
    ) -> Scene:
        def photo() -> Array:
            picture = self._cache.read(pick(rng, photos))
            return _grey(Scene(picture, picture).random_crop(rng, 3 * side).clean)

        def shot() -> footage.Frames:
            if videos and rng.random() < _FOOTAGE_SHARE:
                return footage.excerpt(rng, pick(rng, videos), side, FRAMES)
            return footage.filmed(rng, photo(), side, FRAMES)

        frames = shot()
        clips.furnish(rng, frames, photo)
        if rng.random() < 0.15:  # a cut
            length = int(rng.integers(1, FRAMES))
            frames[:length] = footage.filmed(rng, photo(), side, length)
        return clips.rain_on(rng, frames, self._showers, self._preset)


class PairedClipSource:
    """Folders of rainy and clean frames. The end of each is kept aside."""

    has_streaks = knows_mist = False

    def __init__(self, root: Path, settings: SourceSettings) -> None:
        self._folder = root / settings.folder
        pairs = find_pairs(self._folder)
        self._clips = as_clips(pairs)
        self.backgrounds: Sequence[Path] = [pair.clean for pair in pairs]
        self.files: Sequence[Path] = [*self.backgrounds, *(pair.rainy for pair in pairs)]

    def split(self, cache: PictureCache, aside: set[Path]) -> None:
        """Frames near each other are one scene, so `aside` counts only if it has them all."""
        self._cache, self._runs, self._aside = cache, [], []
        trained_on = not aside.issuperset(self.backgrounds)
        for clip in self._clips:
            end = max(0, len(clip) - max(FRAMES, len(clip) // 10)) * trained_on
            self._runs += _runs_of(clip[:end])
            self._aside += _runs_of(clip[end:])
            if len({cache.read(pair.rainy).shape for pair in clip}) > 1:
                raise JddnError(f"{clip[0].rainy.parent} is no clip: its pictures differ in size")
        if not (self._runs if trained_on else self._aside):
            raise JddnError(f"{self._folder} needs a clip of {2 * FRAMES} frames or more")
        self.examples: Sequence[Path] = [run[0].rainy for run in self._runs]

    def draw(self, rng: Random, side: int, wide: bool) -> Scene:
        run = pick(rng, self._runs)[:: rng.choice((1, -1))]
        size = self._cache.read(run[0].rainy).shape[:2]
        top, left = (rng.integers(max(n - side, 0) + 1) for n in size)
        scene = self._read(run, lambda picture: picture[top : top + side, left : left + side])
        if scene.clean.shape[:2] != (side, side):
            return scene
        # Without things that move and repeat, fine-tuning would forget to leave them alone.
        views = [list(np.moveaxis(v, 2, 0) / np.float32(255)) for v in (scene.rainy, scene.clean)]
        seed, paint = rng.integers(2**32), scene.clean[..., 0].T.copy()
        for frames in views:
            clips.furnish(np.random.default_rng(seed), frames, lambda: paint)
        order = clips.frame_order(rng, FRAMES)
        rainy, clean = (np.dstack([to_bytes(frames[n]) for n in order]) for frames in views)
        return Scene(rainy if rng.random() < 0.9 else clean, clean)

    def validation_scenes(self, plan: Validation) -> list[Scene]:
        runs = spread(self._aside[:: FRAMES - 2], plan.pictures)
        return [self._read(run, lambda p: middle(p, plan.side, plan.side)) for run in runs]

    def _read(self, run: Clip, crop: Callable[[Array], Array]) -> Scene:
        sides = ([pair.rainy for pair in run], [pair.clean for pair in run])
        rainy, clean = (np.dstack([_grey(crop(self._cache.read(p))) for p in s]) for s in sides)
        return Scene(rainy, clean)


def _runs_of(clip: Clip) -> list[Clip]:
    return [clip[first : first + FRAMES] for first in range(len(clip) - FRAMES + 1)]


def _grey(rgb: Array) -> Array:
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def _read_footage(path: Path) -> list[Array]:
    frames = (_grey(to_eight_bits(frame)) for frame in read_clip([path]))
    if (first := next(frames, None)) is None:
        raise JddnError(f"{path} has no frames")
    return [first, *islice(frames, _MOST_FOOTAGE_PIXELS // first.size)]
