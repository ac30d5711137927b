"""A rainy picture together with all that is known about it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from jddn.arrays import Array
from jddn_training.synthesis.sampling import Random


@dataclass(frozen=True)
class Scene:
    """Pictures are H×W×3 uint8. What is not known is None."""

    rainy: Array
    clean: Array
    streakless: Array | None = None
    """The picture without streaks but with its mist."""
    misty: bool = False
    labelled: bool = True
    """If not, `clean` only stands in for what a teacher will make of `rainy`."""
    streaks: Array | None = None
    """Small, middle and large streaks, as the three channels."""
    transmission: Array | None = None
    """H×W uint8."""
    light: Array | None = None
    """The atmospheric light: three floats in [0, 1]."""

    def map(self, change: Callable[[Array], Array]) -> Self:
        """With the same change to each picture."""
        pictures = {name: v for name, v in vars(self).items() if getattr(v, "ndim", 0) > 1}
        return replace(self, **{name: change(picture) for name, picture in pictures.items()})  # type: ignore[arg-type]

    def random_crop(self, rng: Random, side: int) -> Self:
        top, left = (rng.integers(max(n - side, 0) + 1) for n in self.clean.shape[:2])
        return self.map(lambda picture: picture[top : top + side, left : left + side])
