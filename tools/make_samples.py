"""Render the rain of samples/photos, and the README's before-and-after picture."""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

from jddn import Derainer
from jddn_training.synthesis.presets import Preset, render

ROOT = Path(__file__).parent.parent
WEATHER = {
    "coffee": (Preset(rain=1, mist=0, strength=1.3), 7),
    "rocket": (Preset(rain=1, mist=0), 7),
    "chelsea": (Preset(rain=1, mist=1), 5),
}


def main() -> None:
    derainer = Derainer()
    for name, (preset, seed) in WEATHER.items():
        rainy = render(np.random.default_rng(seed), getattr(data, name)(), preset).rainy
        Image.fromarray(rainy).save(ROOT / "samples" / "photos" / f"{name}.jpg", quality=92)
    shown = np.asarray(Image.open(ROOT / "samples" / "photos" / "rocket.jpg"))
    Image.fromarray(derainer.compare(shown)).save(ROOT / "docs" / "before-after.jpg", quality=90)


if __name__ == "__main__":
    main()
