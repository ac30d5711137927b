"""Render the rain of samples/photos, and the README's before-and-after picture and clip."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from jddn import Derainer
from jddn.arrays import side_by_side, to_bytes
from jddn_training.synthesis import streaks
from jddn_training.synthesis.presets import Preset, render

ROOT = Path(__file__).parent.parent
WEATHER = {
    "coffee": (Preset(rain=1, mist=0, strength=1.3), 1),
    "rocket": (Preset(rain=1, mist=0), 1),
    "chelsea": (Preset(rain=1, mist=1), 5),
}


def main() -> None:
    derainer = Derainer()
    for name, (preset, seed) in WEATHER.items():
        rainy = render(np.random.default_rng(seed), getattr(data, name)(), preset).rainy
        Image.fromarray(rainy).save(ROOT / "samples" / "photos" / f"{name}.jpg", quality=92)
    shown = np.asarray(Image.open(ROOT / "samples" / "photos" / "rocket.jpg"))
    Image.fromarray(derainer.compare(shown)).save(ROOT / "docs" / "before-after.jpg", quality=90)
    _write_clip(ROOT / "docs" / "before-after.webp", derainer)


def _write_clip(path: Path, derainer: Derainer) -> None:
    """A slow pan there and back, with the same kind of rain falling afresh in each frame."""
    rng, scene, size = np.random.default_rng(0), data.coffee(), (240, 320)
    frames = []
    for left in (*range(0, 36, 3), *range(36, 0, -3)):
        view = scene[60 : 60 + size[0], 120 + left : 120 + left + size[1]]
        rain = sum(streaks.bars(rng, size, 0.15, width, 14 * width, 0.06) for width in (1.5, 3))
        frames.append(to_bytes(view / 255 + (1 - view / 255) * 0.5 * np.atleast_3d(rain)))
    first, *rest = (
        Image.fromarray(side_by_side(*pair))
        for pair in zip(frames, derainer.frames(frames), strict=True)
    )
    first.save(path, save_all=True, append_images=rest, duration=60, loop=0, quality=75)


if __name__ == "__main__":
    main()
