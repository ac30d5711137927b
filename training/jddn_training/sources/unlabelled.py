"""Rainy pictures and videos with no ground truth, for which a teacher gives the targets."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from jddn.arrays import to_eight_bits
from jddn.errors import JddnError
from jddn.media.video.containers import is_video
from jddn_evaluation.clips import read_clip
from jddn_evaluation.pairs import list_pictures
from jddn_training.recipe import SourceSettings, Validation
from jddn_training.sources.cache import PictureCache
from jddn_training.synthesis import backgrounds
from jddn_training.synthesis.sampling import Random, pick
from jddn_training.synthesis.scene import Scene

_MOST_FRAMES = 32
"""Of each video."""


class UnlabelledSource:
    has_streaks = knows_mist = False
    backgrounds: Sequence[Path] = ()

    def __init__(self, root: Path, settings: SourceSettings) -> None:
        folder = root / settings.folder
        self.files: Sequence[Path] = list_pictures(folder)
        self._videos = {
            path: _some_frames(path) for path in sorted(folder.rglob("*")) if is_video(path)
        }
        self.examples: Sequence[Path] = [*self.files, *self._videos]
        if not self.examples:
            raise JddnError(f"there are no pictures or videos in {folder}")

    def split(self, cache: PictureCache, aside: set[Path]) -> None:
        self._cache = cache

    def draw(self, rng: Random, side: int, wide: bool) -> Scene:
        if (path := pick(rng, self.examples)) in self._videos:
            picture = pick(rng, list(self._videos[path].numpy()))
        else:
            picture = self._cache.read(path)
        view = backgrounds.regrade(rng, Scene(picture, picture).random_crop(rng, side).rainy)
        return Scene(view, view, labelled=False)

    def validation_scenes(self, plan: Validation) -> list[Scene]:
        return []


def _some_frames(path: Path) -> torch.Tensor:
    """Spread over a video of unknown length. Loader processes share a tensor."""
    frames, stride = [], 1
    for number, frame in enumerate(read_clip([path])):
        if number % stride == 0:
            frames.append(to_eight_bits(frame))
        if len(frames) > _MOST_FRAMES:
            frames, stride = frames[::2], 2 * stride
    if not frames:
        raise JddnError(f"{path} has no frames")
    return torch.from_numpy(np.stack([cv2.resize(f, frames[0].shape[1::-1]) for f in frames]))
