"""Real rain with no ground truth: two rainy frames of one still scene, side by side in a file."""

from pathlib import Path

import cv2
import numpy as np

from jddn.arrays import Array
from jddn_evaluation.pairs import Pair
from jddn_training.recipe import SourceSettings
from jddn_training.sources.pairs import PairSource
from jddn_training.synthesis import library
from jddn_training.synthesis.sampling import Random, log_uniform
from jddn_training.synthesis.scene import Scene

_NOISE_LEVEL = 1


def twin_scene(picture: Array, frame: int = 0) -> Scene:
    """Rain only brightens, so the minimum of the two frames is nearly clean."""
    width = picture.shape[1] // 2
    frames = picture[:, :width], picture[:, picture.shape[1] - width :]
    return Scene(frames[frame], np.minimum(*frames))


class TwinSource(PairSource):
    def __init__(self, root: Path, settings: SourceSettings) -> None:
        super().__init__(root, settings)
        self.knows_mist = False  # both frames have the same

    def _find_pairs(self) -> list[Pair]:
        """One for each of a file's two frames, named by the frame's number."""
        files = library.pictures_in(self._folder)
        return [Pair(frame, path, path) for path in files for frame in "01"]

    def _read(self, pair: Pair) -> Scene:
        return twin_scene(self._cache.read(pair.rainy), int(pair.name))

    def _varied(self, rng: Random, scene: Scene) -> Scene:
        """Twins are few, so each is shown in other sizes and colours too."""
        zoom = log_uniform(rng, 0.6, 1) if rng.random() < 0.3 else 1
        colours = np.eye(3)[rng.permutation(3) if rng.random() < 0.3 else range(3)]
        colours *= rng.uniform(0.75, 1.3)
        size = [max(1, round(zoom * n)) for n in scene.clean.shape[1::-1]]
        flip = -1 if rng.random() < 0.3 else 1
        return scene.map(lambda picture: cv2.transform(cv2.resize(picture[::flip], size), colours))

    def _rain(self, rng: Random, scene: Scene) -> Array:
        """At other strengths and densities, and without the sensor's noise, which is to stay."""
        gain = log_uniform(rng, 0.8, 3)
        rain = total = cv2.addWeighted(scene.rainy, gain, scene.clean, -gain, -gain * _NOISE_LEVEL)
        for _ in range(rng.choice((0, 0, 1, 2, 3))):
            total = cv2.add(total, np.roll(rain, rng.integers(rain.shape[:2]), (0, 1)))
        return total

    def _against(self, rng: Random, rain: Array, background: Array) -> Array:
        """Drops also hide what is behind them, so they add less where it is bright."""
        return cv2.multiply(rain, 255 - background, scale=1.5 / 255) if rng.random() < 0.5 else rain
